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
_RIVALS_PER_VECTOR = 64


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
    embeddings, queries = _split(examples, len(documents))
    return Index(encoder, documents, rows, embeddings, _remembered(queries), settings)


def extend(
    index: Index, documents: list[Document], pairs: Sequence[Pair], progress: Progress = silently
) -> Index:
    """The index with `documents` added. The pairs' rows count through the old documents and then these.

    The new rows are trained, and an old one only if a pair names it and does not find it first yet.
    """
    first = len(index.documents)
    given = _encoded(index.encoder, _lessons(documents, pairs, first), progress)
    embeddings, queries = _split(given, len(documents))
    missed = _missed(index, queries.at(queries.targets < first))
    retrained, added = missed.targets.unique(), given.targets[: len(documents)]
    # A retrained row moves toward its missed queries, so it threatens the examples near those too.
    rivals = _rivals(index, torch.cat((embeddings, index.embeddings[retrained], missed.vectors)), retrained)
    start = torch.cat((index.rows, starting_rows(embeddings, index.settings)))
    trained = torch.cat((retrained, added))
    return replace(
        index,
        documents=index.documents + documents,
        rows=fit_rows(start, given.followed_by(rivals), index.settings, progress, trained),
        embeddings=torch.cat((index.embeddings, embeddings)),
        remembered=_remembered(queries.followed_by(index.remembered)),
    )


def _lessons(documents: Sequence[Document], pairs: Sequence[Pair], first_row: int = 0) -> list[Pair]:
    """Each document's text is a query for itself, so that one without pairs is found too."""
    return [*(Pair(document.text, row) for row, document in enumerate(documents, first_row)), *pairs]


def _encoded(encoder: Encoder, lessons: Sequence[Pair], progress: Progress) -> Examples:
    vectors = encoder.encode([lesson.query for lesson in lessons], progress)
    return Examples(vectors, torch.tensor([lesson.row for lesson in lessons], device=vectors.device))


def _split(lessons: Examples, documents: int) -> tuple[Tensor, Examples]:
    """(the documents' own vectors, the queries that follow them)"""
    return lessons.vectors[:documents], Examples(lessons.vectors[documents:], lessons.targets[documents:])


def _remembered(queries: Examples) -> Examples:
    """The first few for each row."""
    counts, kept = Counter[int](), []
    for place, row in enumerate(queries.targets.tolist()):
        counts[row] += 1
        if counts[row] <= _REMEMBERED_PER_DOCUMENT:
            kept.append(place)
    return queries.at(torch.tensor(kept, dtype=torch.int64))


def _missed(index: Index, queries: Examples) -> Examples:
    """Those for which the index puts another document first."""
    found = torch.from_numpy(best_rows(queries.vectors, index.rows, 1).rows[:, 0])
    return queries.at(found != queries.targets.cpu())


def _rivals(index: Index, vectors: Tensor, retrained: Tensor) -> Examples:
    """The old examples most like the vectors, and those of the retrained rows.

    Without them, the trained rows would grow to win every query.
    """
    texts = Examples(index.embeddings, torch.arange(len(index.documents), device=index.rows.device))
    old = texts.followed_by(index.remembered)
    is_kept = torch.isin(old.targets, retrained).cpu()
    is_kept[torch.from_numpy(best_rows(vectors, old.vectors, _RIVALS_PER_VECTOR).rows).flatten()] = True
    return old.at(is_kept)
