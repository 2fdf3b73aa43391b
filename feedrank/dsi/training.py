"""From documents and pairs to an index, and adding documents to one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from feedrank.dsi.data import Document, Pair
from feedrank.dsi.encoder import Encoder
from feedrank.dsi.fitting import Examples, FineTuning, fit_rows, starting_rows
from feedrank.dsi.index import Index, best_rows
from feedrank.dsi.settings import TrainingSettings
from feedrank.ops.progress import Progress, silently

_REMEMBERED_PER_DOCUMENT = 4
_RIVALS_PER_NEW_DOCUMENT = 64


def train(
    encoder: Encoder,
    documents: list[Document],
    pairs: Sequence[Pair],
    settings: TrainingSettings,
    progress: Progress = silently,
) -> Index:
    """Fine-tuning changes `encoder` in place."""
    lessons = _lessons(documents, pairs)
    examples = _encoded(encoder, lessons, progress)
    start = starting_rows(examples.vectors[: len(documents)], settings)
    if settings.fine_tune:
        encoder.set_learning(True)
        fine_tuning = FineTuning(
            encoder.model.parameters(), lambda at: encoder.encode([lessons[i].query for i in at])
        )
        rows = fit_rows(start, examples, settings, progress, fine_tuning=fine_tuning)
        encoder.set_learning(False)
        examples = _encoded(encoder, lessons, progress)
    else:
        rows = fit_rows(start, examples, settings, progress)
    embeddings = examples.vectors[: len(documents)]
    return Index(encoder, documents, rows, embeddings, _remembered(examples, len(documents)), settings)


def extend(
    index: Index, documents: list[Document], pairs: Sequence[Pair], progress: Progress = silently
) -> Index:
    """The index with `documents` added. Only their rows are trained. The pairs' rows count within them."""
    own = _encoded(index.encoder, _lessons(documents, pairs), progress)
    embeddings = own.vectors[: len(documents)]
    own = own._replace(targets=own.targets + len(index.documents))
    examples = own.followed_by(_rivals(index, embeddings))
    start = starting_rows(embeddings, index.settings)
    rows = fit_rows(start, examples, index.settings, progress, fixed=index.rows)
    return replace(
        index,
        documents=index.documents + documents,
        rows=torch.cat((index.rows, rows)),
        embeddings=torch.cat((index.embeddings, embeddings)),
        remembered=index.remembered.followed_by(_remembered(own, len(documents))),
    )


def _lessons(documents: Sequence[Document], pairs: Sequence[Pair]) -> list[Pair]:
    """Each document's text is a query for itself, so that one without pairs is found too."""
    return [*(Pair(document.text, row) for row, document in enumerate(documents)), *pairs]


def _encoded(encoder: Encoder, lessons: Sequence[Pair], progress: Progress) -> Examples:
    vectors = encoder.encode([lesson.query for lesson in lessons], progress)
    return Examples(vectors, torch.tensor([lesson.row for lesson in lessons], device=vectors.device))


def _remembered(examples: Examples, documents: int) -> Examples:
    """The first few queries for each row. They follow the documents' own texts."""
    counts, kept = Counter[int](), []
    for place, row in enumerate(examples.targets[documents:].tolist(), documents):
        counts[row] += 1
        if counts[row] <= _REMEMBERED_PER_DOCUMENT:
            kept.append(place)
    return examples.at(torch.tensor(kept, dtype=torch.int64))


def _rivals(index: Index, newcomers: Tensor) -> Examples:
    """The old examples most like the new documents. Without them, new rows would grow to win every query."""
    texts = Examples(index.embeddings, torch.arange(len(index.documents), device=index.rows.device))
    old = texts.followed_by(index.remembered)
    nearest = best_rows(newcomers, old.vectors, _RIVALS_PER_NEW_DOCUMENT).rows
    return old.at(torch.from_numpy(nearest).unique())
