"""Topic coverage: (1 - s) r + s ([i has a new topic] + mean over i's topics of 1 / (1 + picks)) / 2."""

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.selection.methods import MethodSpec, none
from feedrank.selection.pool import Gains, Pool

SPEC = MethodSpec(reads_topics=True, rescores=True)
refresh = none.refresh


@allocating
def start(pool: Pool) -> Array:
    return np.zeros(len(pool.topics.intents), np.int64)


@nonallocating
def _score(picks: Array, pool: Pool, gains: Gains) -> None:
    topics = pool.topics
    for index in range(pool.candidates):
        first, last = topics.starts[index], topics.starts[index + 1]
        has_new, rarity = False, 0.0
        for entry in range(first, last):
            has_new |= picks[topics.ids[entry]] == 0
            rarity += 1 / (1 + picks[topics.ids[entry]])
        term = (has_new + rarity / max(1, last - first)) / 2
        gains.base[index] = (1 - pool.strength) * pool.relevance[index] + pool.strength * term


@inline
def reset(picks: Array, pool: Pool, gains: Gains) -> None:
    picks[:] = 0
    gains.spread[:] = 0.0
    _score(picks, pool, gains)


@inline
def pick(picks: Array, pool: Pool, gains: Gains, index: int) -> None:
    for entry in range(pool.topics.starts[index], pool.topics.starts[index + 1]):
        picks[pool.topics.ids[entry]] += 1
    _score(picks, pool, gains)
