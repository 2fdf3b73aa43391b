"""Seats for intents by Sainte-Laguë, after PM-2 (Dang and Croft 2012): (1 - s) r + s claim / highest claim.

A candidate's claim is Σ_a share(i, a) P(a) / (2 seats_a + 1), and the highest is among the unpicked.
A pick is one seat, shared among its intents by their weights.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.selection.methods import MethodSpec, mmr
from feedrank.selection.pool import Gains, Pool, TopicWeights

SPEC = MethodSpec(reads_topics=True, rescores=True, keys=("mmr",))


class Seats(NamedTuple):
    shares: TopicWeights
    seats: Array
    quotients: Array
    picked: Array
    penalty: mmr.Penalty


@allocating
def seats_for(pool: Pool, topics: TopicWeights) -> Seats:
    shares = np.zeros(len(topics.weights))
    for index in range(len(pool.relevance)):
        entries, total = range(topics.starts[index], topics.starts[index + 1]), 0.0
        for entry in entries:
            shares[entry] = topics.weights[entry] if topics.intents[topics.ids[entry]] > 0 else 0.0
            total += shares[entry]
        for entry in entries:
            shares[entry] /= total if total > 0 else 1.0
    return Seats(
        TopicWeights(topics.starts, topics.ids, shares, topics.intents),
        np.empty(len(topics.intents)),
        np.empty(len(topics.intents)),
        np.zeros(len(pool.relevance), np.bool_),
        mmr.penalty(pool, pool.mmr),
    )


@allocating
def start(pool: Pool) -> Seats:
    return seats_for(pool, pool.topics)


@nonallocating
def _score(state: Seats, pool: Pool, gains: Gains) -> None:
    shares, highest = state.shares, 0.0
    for index in range(pool.candidates):
        claim = 0.0
        for entry in range(shares.starts[index], shares.starts[index + 1]):
            claim += shares.weights[entry] * state.quotients[shares.ids[entry]]
        gains.base[index] = claim
        if not state.picked[index]:
            highest = max(highest, claim)
    for index in range(pool.candidates):
        term = gains.base[index] / highest if highest > 0 else 0.0
        gains.base[index] = (1 - pool.strength) * pool.relevance[index] + pool.strength * term


@inline
def reset(state: Seats, pool: Pool, gains: Gains) -> None:
    mmr.reset(state.penalty, pool, gains)
    for topic in range(len(state.seats)):
        state.seats[topic], state.quotients[topic] = 0.0, state.shares.intents[topic]
    _score(state, pool, gains)


@inline
def pick(state: Seats, pool: Pool, gains: Gains, index: int) -> None:
    mmr.pick(state.penalty, pool, gains, index)
    state.picked[index] = True
    for entry in range(state.shares.starts[index], state.shares.starts[index + 1]):
        topic = state.shares.ids[entry]
        state.seats[topic] += state.shares.weights[entry]
        state.quotients[topic] = state.shares.intents[topic] / (2 * state.seats[topic] + 1)
    _score(state, pool, gains)


@inline
def refresh(state: Seats, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    mmr.refresh(state.penalty, pool, gains, batch, floor)
