"""Relevance and variety of the top ten, and whether the rows' cosines follow the texts."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

from feedrank.dsi.data import Pair
from feedrank.dsi.index import Hits
from feedrank.dsi.variety import Texts
from feedrank.lab.metrics.formulas import reciprocal_rank
lazy from feedrank.engine.scoring.scaling import scaled_by_ratio
lazy from feedrank.selection.diversify import diversify

CUTOFF = 10
_MOST_CORRELATED = 2500  # documents, whose pairs number three million


def labels(cutoff: int = CUTOFF) -> dict[str, str]:
    """The measures of lists that are cut at this length."""
    return {
        **{f"hits_at_{depth}": f"Hits@{depth}" for depth in _depths(cutoff)},
        f"mrr_at_{cutoff}": f"MRR@{cutoff}",
        "rouge_l": "ROUGE-L",
        "ngram_diversity": "n-gram diversity",
        "compression_ratio": "compression ratio",
    }


def _depths(cutoff: int) -> list[int]:
    return sorted({1, min(5, cutoff), cutoff})


def answers_by_query(pairs: Iterable[Pair]) -> dict[str, set[int]]:
    answers: dict[str, set[int]] = {}
    for query, row in pairs:
        answers.setdefault(query, set()).add(row)
    return answers


def top_lists(
    hits: Hits, embeddings: NDArray[np.float32], method: str = "none", strength: float = 0
) -> list[list[int]]:
    """Each query's top ten, as rules with only this `diversity` block would serve them."""
    if method == "none":
        return [rows[:CUTOFF].tolist() for rows in hits.rows]
    return [
        rows[diversify(embeddings[rows], scaled_by_ratio(scores), CUTOFF, method, strength)].tolist()
        for rows, scores in zip(hits.rows, hits.scores, strict=True)
    ]


def measure(
    rows: Sequence[int], answers: Collection[int], texts: Texts, cutoff: int = CUTOFF
) -> dict[str, float | None]:
    """One list's value for each of `labels`."""
    reciprocal = reciprocal_rank(list(map(str, rows)), dict.fromkeys(map(str, answers), 1), cutoff) or 0
    return {
        **{f"hits_at_{depth}": float(reciprocal >= 1 / depth) for depth in _depths(cutoff)},
        f"mrr_at_{cutoff}": reciprocal,
        "rouge_l": texts.homogenisation(rows),
        "ngram_diversity": texts.ngram_diversity(rows),
        "compression_ratio": texts.compression_ratio(rows),
    }


class Likeness:
    """ROUGE-L between all documents, or a fixed sample of many, to hold any vectors' cosines against."""

    def __init__(self, texts: Texts, documents: int) -> None:
        self._sample = np.random.default_rng(0).permutation(documents)[:_MOST_CORRELATED]
        self._rouge_l = texts.rouge_l(self._sample.tolist())

    def correlation(self, vectors: NDArray[np.float32]) -> float | None:
        """Spearman's, over the pairs. None if either side never varies."""
        units = vectors[self._sample] / np.linalg.norm(vectors[self._sample], axis=1, keepdims=True)
        cosines = (units @ units.T)[np.triu_indices(len(units), 1)]
        if not len(cosines) or not np.ptp(cosines) or not np.ptp(self._rouge_l):
            return None
        return float(spearmanr(cosines, self._rouge_l).statistic)
