"""How diverse a slate is, beside the ranker's own top."""

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.jit import Array, allocating
from feedrank.selection.pool import Vectors, add_unit, dot


@allocating
def _mean_distance(vectors: Vectors, chosen: Array) -> float:
    """The squared length of a sum of unit vectors holds the sum of all their cosines."""
    total, count = np.zeros(vectors.dimensions), 0
    for index in chosen:
        if vectors.scales[index] > 0:
            add_unit(total, vectors, index)
            count += 1
    return 1 - (dot(total, total) - count) / (count * (count - 1)) if count > 1 else np.nan


@allocating
def mean_distances(vectors: Vectors, eligible: EligibleCandidates, picks: Array) -> tuple[float, float]:
    """The mean cosine distance within the eligible candidates of highest score, and within the slate.

    NaN where fewer than two have a vector.
    """
    facts, indices = eligible.facts, eligible.indices
    top, scores = np.zeros(len(picks), np.int64), np.full(len(picks), -np.inf)
    for index in range(len(indices)):
        score, rank = facts[indices[index]].score, len(picks)
        while rank and score > scores[rank - 1]:
            rank -= 1
            if rank + 1 < len(picks):
                top[rank + 1], scores[rank + 1] = top[rank], scores[rank]
        if rank < len(picks):
            top[rank], scores[rank] = index, score
    before = _mean_distance(vectors, top)
    for position in range(len(picks)):
        top[position] = picks[position].candidate
    return before, _mean_distance(vectors, top)
