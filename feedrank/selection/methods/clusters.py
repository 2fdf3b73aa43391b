"""`proportional` over clusters of the candidates' vectors, each with its share of the total relevance.

The clusters come from spherical k-means. The first centre is the most relevant candidate, and each next one
is the candidate least like those chosen, so the result needs no random numbers.
"""

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.selection.methods import MethodSpec, none, proportional
from feedrank.selection.pool import (
    Gains,
    Pool,
    TopicWeights,
    add_unit,
    dot,
    inverse_length,
    similarity,
    vector,
)

SPEC = MethodSpec(
    reads_vectors=True,
    reads_every_vector=True,
    rescores=True,
    takes_negative_relevance=False,
    keys=("clusters",),
    work=lambda candidates, dimensions, size: candidates * dimensions * 50 * _ROUNDS,
)
_ROUNDS = 5
refresh = none.refresh


@nonallocating
def _seed(pool: Pool, centres: Array, nearness: Array) -> int:
    """Fill `centres`, and return how many distinct ones there are."""
    for cluster in range(len(centres)):
        seed = -1
        for index in range(pool.candidates):
            if pool.vectors.scales[index] > 0 and (
                seed < 0
                or (nearness[index], -pool.relevance[index]) < (nearness[seed], -pool.relevance[seed])
            ):
                seed = index
        if seed < 0 or nearness[seed] > 1 - 1e-6:
            return cluster
        add_unit(centres[cluster], pool.vectors, seed)
        for index in range(pool.candidates):
            nearness[index] = max(nearness[index], similarity(pool.vectors, index, seed))
    return len(centres)


@nonallocating
def _assign(pool: Pool, centres: Array, scales: Array, cluster_of: Array) -> None:
    for cluster in range(len(centres)):
        scales[cluster] = inverse_length(centres[cluster])
    for index in range(len(cluster_of)):
        if pool.vectors.scales[index] == 0:
            continue
        best = -np.inf
        for cluster in range(len(centres)):
            nearness = dot(vector(pool.vectors, index), centres[cluster]) * scales[cluster]
            if nearness > best:
                best, cluster_of[index] = nearness, cluster


@allocating
def clustered(pool: Pool) -> TopicWeights:
    entries = len(pool.relevance)
    centres = np.zeros((pool.clusters, pool.vectors.dimensions))
    centres = centres[: _seed(pool, centres, np.full(pool.candidates, -1.0))]
    cluster_of, scales = np.zeros(entries, np.int32), np.empty(len(centres))
    for _ in range(_ROUNDS):
        _assign(pool, centres, scales, cluster_of)
        centres[:] = 0.0
        for index in range(pool.candidates):
            if pool.vectors.scales[index] > 0:
                add_unit(centres[cluster_of[index]], pool.vectors, index)
    starts, weights, shares = np.zeros(entries + 1, np.int32), np.zeros(entries), np.zeros(pool.clusters)
    for index in range(entries):
        starts[index + 1], weights[index] = index + 1, pool.vectors.scales[index] > 0
        if index < pool.candidates:
            shares[cluster_of[index]] += weights[index] * max(pool.relevance[index], 1e-300)
    return TopicWeights(starts, cluster_of, weights, shares)


@allocating
def start(pool: Pool) -> proportional.Seats:
    return proportional.seats_for(pool, clustered(pool))


@inline
def _lend_terms(pool: Pool, gains: Gains) -> None:
    """The term comes from vectors, so it belongs in `spread`, where a candidate without one can borrow it."""
    for index in range(pool.candidates):
        relevance = (1 - pool.strength) * pool.relevance[index]
        gains.base[index], gains.spread[index] = relevance, gains.base[index] - relevance


@inline
def reset(state: proportional.Seats, pool: Pool, gains: Gains) -> None:
    proportional.reset(state, pool, gains)
    _lend_terms(pool, gains)


@inline
def pick(state: proportional.Seats, pool: Pool, gains: Gains, index: int) -> None:
    proportional.pick(state, pool, gains, index)
    _lend_terms(pool, gains)
