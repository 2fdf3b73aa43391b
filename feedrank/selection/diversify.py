"""Diversity alone, on arrays."""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from feedrank.jit import Array, allocating, inline, kernel
from feedrank.jit.arrays import counting
from feedrank.selection.greedy import UNUSABLE, greedy_for, named_for, new_scan, take
from feedrank.selection.linalg.lengths import UNMEASURED, measure
from feedrank.selection.methods import METHODS, spec_of
from feedrank.selection.pool import BATCH, Pool, TopicWeights, Vectors, inverse_length

_CLUSTERS = 5


def diversify(
    embeddings: ArrayLike,
    relevance: ArrayLike,
    k: int,
    method: str = "mmr",
    strength: float = 0.3,
    *,
    window: int | None = None,
    topics: ArrayLike | None = None,
    intents: ArrayLike | None = None,
) -> NDArray[np.int64]:
    """The indices of up to `k` rows of `embeddings`, in the order picked. No argument is changed.

    Relevance is taken as given; a candidate whose relevance is not finite is never picked. `xquad`,
    `proportional`, `calibrated` and `coverage` need `topics`, a matrix of weights in 0..1 with a row for each
    candidate, and take `intents`, a weight for each of its columns. Raises ValueError.
    """
    matrix, scores, k = np.asarray(embeddings), np.asarray(relevance, np.float64, "C"), operator.index(k)
    method, count = method.lower(), scores.size
    _check(matrix, scores, k, method, strength, window)
    if k == 0 or count == 0:
        return np.zeros(0, np.int64)
    if matrix.itemsize > 4:
        matrix = _unit_rows(np.ascontiguousarray(matrix, np.float64))  # its lengths may not fit float32
    pick_all, reads_topics = _picker(method if strength else "none")
    wanted = _topics(topics, intents, count) if reads_topics else None
    picks = np.empty(k if k < count else count, np.int64)
    span = operator.index(window) if window is not None and window <= len(picks) else 0
    made = pick_all(np.ascontiguousarray(matrix, np.float32), scores, wanted, float(strength), span, picks)
    return picks if made == len(picks) else picks[:made]


def _check(matrix: Array, scores: Array, k: int, method: str, strength: float, window: int | None) -> None:
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
    if not 0 <= strength <= 1:
        raise ValueError(f"strength must be from 0 to 1, not {strength}")
    if k < 0:
        raise ValueError(f"k must be 0 or more, not {k}")
    if window is not None and window < 2:
        raise ValueError(f"window must be 2 or more, not {window}")
    if scores.ndim != 1 or (
        (matrix.size or scores.size) and (matrix.ndim != 2 or len(matrix) != len(scores))
    ):
        raise ValueError(
            f"need a row of embeddings for each relevance, not shapes {matrix.shape} and {scores.shape}"
        )


def _topics(topics: ArrayLike | None, intents: ArrayLike | None, count: int) -> tuple[Array, Array]:
    weights = np.array(topics if topics is not None else (), np.float64, order="C")
    if weights.ndim != 2 or len(weights) != count or not ((weights >= 0) & (weights <= 1)).all():
        raise ValueError("this method needs `topics`: a row of weights from 0 to 1 for each candidate")
    shares = weights.sum(axis=0) if intents is None else np.asarray(intents, np.float64)
    if shares.shape != weights.shape[1:] or not (np.isfinite(shares) & (shares >= 0)).all():
        raise ValueError("`intents` needs a weight of 0 or more for each column of `topics`")
    return weights, shares / (shares.sum() or 1)


@kernel
def _unit_rows(matrix: Array) -> Array:
    units = np.empty(matrix.shape, np.float32)
    for row in range(len(matrix)):
        scale = inverse_length(matrix[row])
        for column in range(matrix.shape[1]):
            units[row, column] = matrix[row, column] * scale
    return units


@inline
def _has_negative(scores: Array) -> bool:
    negatives = 0
    for score in scores:
        negatives += (score < 0) & (score > -np.inf)
    return negatives > 0


@allocating
def _finite(scores: Array) -> tuple[Array, Array]:
    """(the rows whose score is finite, their scores)"""
    rows, relevance, count = counting(len(scores)), np.empty(len(scores)), 0
    for row in range(len(scores)):
        relevance[row] = scores[row]
        count += np.isfinite(scores[row])
    if count < len(scores):
        count = 0
        for row in range(len(scores)):
            rows[count], relevance[count] = row, scores[row]
            count += np.isfinite(scores[row])
    return rows[:count], relevance[:count]


@allocating
def _unmeasured(matrix: Array, kept: Array) -> Vectors:
    starts, scales = np.empty(len(kept), np.int64), np.empty(len(kept))
    for index in range(len(kept)):
        starts[index], scales[index] = kept[index] * matrix.shape[1], UNMEASURED
    return Vectors(matrix.reshape(matrix.size), starts, scales, matrix.shape[1])


@allocating
def _measure_all(vectors: Vectors) -> None:
    everyone = counting(len(vectors.scales))
    new, squares = np.empty(BATCH, np.uint32), np.empty(BATCH, np.float32)
    for first in range(0, len(everyone), BATCH):
        measure(vectors, everyone[first : first + BATCH], new, squares)


@allocating
def _sparse(topics: tuple[Array, Array] | None, kept: Array) -> TopicWeights:
    if topics is None:
        return TopicWeights(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))
    matrix, intents = topics
    starts = np.zeros(len(kept) + 1, np.int32)
    ids, weights = np.empty(matrix.size, np.int32), np.empty(matrix.size)
    for index in range(len(kept)):
        filled = starts[index]
        for topic in range(len(intents)):
            ids[filled], weights[filled] = topic, matrix[kept[index], topic]
            filled += weights[filled] > 0
        starts[index + 1] = filled
    return TopicWeights(starts, ids, weights, intents)


@cache
def _picker(name: str) -> tuple[Callable[..., int], bool]:
    """(a compiled function that fills `picks` and says how many it made; whether it reads topics)"""
    spec, (start, _, advance, best) = spec_of(name), greedy_for(name, measures=True)
    reads_every_vector, takes_negative_relevance = spec.reads_every_vector, spec.takes_negative_relevance
    refusal = f"{name} needs relevance of 0 or more"

    @allocating
    @named_for(name)
    def pick_greedily(pool: Pool, rows: Array, picks: Array) -> bool:
        """False if it met a vector that is not usable."""
        state, scan = start(pool), new_scan(pool)
        class_of, barred = np.zeros(pool.candidates, np.int32), np.zeros(1, np.bool_)  # there are no rules
        for position in range(pool.size):
            advance(state, pool, scan, position)
            index = best(state, pool, scan, class_of, barred)
            if index == UNUSABLE:
                return False
            take(pool, scan, index, position)
            picks[position] = rows[index]
        return True

    @kernel
    @named_for(name)
    def pick(matrix: Array, scores: Array, topics: Any, strength: float, window: int, picks: Array) -> int:
        if not takes_negative_relevance and _has_negative(scores):
            raise ValueError(refusal)
        rows, relevance = _finite(scores)
        vectors, weights, size = _unmeasured(matrix, rows), _sparse(topics, rows), min(len(picks), len(rows))
        buried = np.empty(0, np.bool_)
        pool = Pool(
            len(rows), relevance, relevance, buried, vectors, weights, size, strength, window, 0.0, _CLUSTERS
        )
        # Lengths are measured as they are needed. A candidate without a vector needs all, to find its proxy.
        if reads_every_vector or not pick_greedily(pool, rows, picks):
            _measure_all(vectors)
            pick_greedily(pool, rows, picks)
        return size

    # The entry point takes its arguments' types on trust, which saves working them out on every call.
    matrix, vector = types.float32[:, ::1], types.float64[::1]
    topics = types.Tuple([types.float64[:, ::1], vector]) if spec.reads_topics else types.none
    signature = matrix, vector, topics, types.float64, types.int64, types.int64[::1]
    return cast(Any, pick).compile(signature), spec.reads_topics
