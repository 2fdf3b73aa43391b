"""xQuAD (Santos, Macdonald and Ounis 2010): (1 - s) r + s Σ_a P(a) P(i|a) Π_picks (1 - P(j|a)).

P(i|a) is r times i's weight for topic a, at most 1.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.selection.methods import MethodSpec, mmr
from feedrank.selection.pool import Gains, Pool

SPEC = MethodSpec(reads_topics=True, rescores=True, takes_negative_relevance=False, keys=("mmr",))


class Unserved(NamedTuple):
    intents: Array  # P(a) Π (1 - P(j|a))
    penalty: mmr.Penalty


@allocating
def start(pool: Pool) -> Unserved:
    return Unserved(np.empty(len(pool.topics.intents)), mmr.penalty(pool, pool.mmr))


@inline
def _serves(pool: Pool, index: int, entry: int) -> float:
    return float(min(1.0, pool.relevance[index] * pool.topics.weights[entry]))


@nonallocating
def _score(state: Unserved, pool: Pool, gains: Gains) -> None:
    topics = pool.topics
    for index in range(pool.candidates):
        term = 0.0
        for entry in range(topics.starts[index], topics.starts[index + 1]):
            term += state.intents[topics.ids[entry]] * _serves(pool, index, entry)
        gains.base[index] = (1 - pool.strength) * pool.relevance[index] + pool.strength * term


@inline
def reset(state: Unserved, pool: Pool, gains: Gains) -> None:
    mmr.reset(state.penalty, pool, gains)
    for topic in range(len(state.intents)):
        state.intents[topic] = pool.topics.intents[topic]
    _score(state, pool, gains)


@inline
def pick(state: Unserved, pool: Pool, gains: Gains, index: int) -> None:
    mmr.pick(state.penalty, pool, gains, index)
    for entry in range(pool.topics.starts[index], pool.topics.starts[index + 1]):
        state.intents[pool.topics.ids[entry]] *= 1 - _serves(pool, index, entry)
    _score(state, pool, gains)


@inline
def refresh(state: Unserved, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    mmr.refresh(state.penalty, pool, gains, batch, floor)
