"""What a diversity method sees: the candidates, and the gains that it keeps up to date."""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, inline, summation, view

BATCH = 256  # the most candidates that a method is asked to refresh at once


class Vectors(NamedTuple):
    """Vector i is `values[starts[i]:][:dimensions]`. They are float32, and only ever read."""

    values: Array
    starts: Array
    scales: Array  # 1 / length, or 0 for a candidate without a usable vector
    dimensions: int


class TopicWeights(NamedTuple):
    """Candidate i has the topics `ids[starts[i]:starts[i + 1]]`, each with a weight in 0..1."""

    starts: Array
    ids: Array
    weights: Array
    intents: Array  # P(topic), which sums to 1 or less


class Pool(NamedTuple):
    """The first `candidates` entries may be picked. Any others end the previous page, oldest first."""

    candidates: int
    relevance: Array
    tie_breakers: Array  # of two with equal gain and relevance, the higher goes first
    is_buried: Array  # picked only when the rules allow no other candidate, whatever its gain
    vectors: Vectors
    topics: TopicWeights
    size: int
    strength: float
    window: int  # 0 for none
    mmr: float  # the weight of MMR's penalty in an intent-aware method
    clusters: int


@view
def at_strength(pool: Pool, strength: float, mmr: float) -> Pool:
    candidates, relevance, tie_breakers, is_buried, vectors, topics, size, _, window, _, clusters = pool
    return Pool(
        candidates, relevance, tie_breakers, is_buried, vectors, topics, size, strength, window, mmr, clusters
    )


class Gains(NamedTuple):
    """A candidate's gain is at most `base + spread`, and exactly that once its method has refreshed it.

    `spread` is the part that comes from vectors, which a candidate without one borrows from another.
    """

    base: Array
    spread: Array


@summation
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for index in range(len(left)):
        total += np.float64(left[index]) * np.float64(right[index])
    return total


@view
def vector(vectors: Vectors, index: int) -> Array:
    start = vectors.starts[index]
    return vectors.values[start : start + vectors.dimensions]


@inline
def similarity(vectors: Vectors, first: int, second: int) -> float:
    """The cosine, or 0 if either has no vector."""
    scale = vectors.scales[first] * vectors.scales[second]
    return 0.0 if scale == 0 else float(dot(vector(vectors, first), vector(vectors, second)) * scale)


@inline
def add_unit(total: Array, vectors: Vectors, index: int) -> None:
    """The candidate must have a vector."""
    values, scale = vector(vectors, index), vectors.scales[index]
    for dimension in range(len(values)):
        total[dimension] += values[dimension] * scale


@inline
def inverse_length(values: Array) -> float:
    """0 for a vector that is zero or not finite."""
    squared = dot(values, values)
    return float(1 / np.sqrt(squared)) if 0 < squared < np.inf else 0.0


@inline
def start_from_relevance(pool: Pool, gains: Gains, spread: float) -> None:
    for index in range(pool.candidates):
        gains.base[index] = (1 - pool.strength) * pool.relevance[index]
        gains.spread[index] = spread


@inline
def pick_capacity(pool: Pool) -> int:
    """The most picks that count at one time."""
    return pool.window if pool.window else pool.size
