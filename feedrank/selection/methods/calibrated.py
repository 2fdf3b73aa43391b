"""Calibration, after Steck (2018): (1 - s) r + s (KL(picks) - KL(picks and i)).

KL = Σ_a P(a) log(P(a) / q_a), where q is 99% the picks' mix of topics and 1% P, which keeps KL finite. A pick
is one seat, shared among all its topics by their weights. A slate's terms add up to a constant less its KL,
so that is what `max_loss` buys.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.selection.methods import MethodSpec, none
from feedrank.selection.pool import Gains, Pool

SPEC = MethodSpec(reads_topics=True, rescores=True)
refresh = none.refresh

_SMOOTHING = 0.01
_LEAST_INTENT = 1e-12  # a smaller one counts as none, since dividing by it could overflow


class Mix(NamedTuple):
    shares: Array  # for each entry of the pool's topics: its part of its item's seat
    seats: Array
    lifts: Array  # for each topic: the relative rise in its q if it got the whole of the next seat
    picks: Array  # one number: how many picks count


@allocating
def start(pool: Pool) -> Mix:
    topics = pool.topics
    shares = np.zeros(len(topics.weights))
    for index in range(len(pool.relevance)):
        entries, total = range(topics.starts[index], topics.starts[index + 1]), 0.0
        for entry in entries:
            total += topics.weights[entry]
        for entry in entries:
            if topics.intents[topics.ids[entry]] >= _LEAST_INTENT and total > 0:
                shares[entry] = topics.weights[entry] / total
    return Mix(shares, np.empty(len(topics.intents)), np.empty(len(topics.intents)), np.zeros(1, np.int64))


@inline
def _smoothed(seats: float, picks: int, intent: float) -> float:
    return (1 - _SMOOTHING) * seats / picks + _SMOOTHING * intent


@nonallocating
def _score(state: Mix, pool: Pool, gains: Gains) -> None:
    """Any pick thins the topics that have seats, and then lifts its own."""
    topics, picks, thinning = pool.topics, state.picks[0], 0.0
    for topic in range(len(state.seats)):
        seats, intent = state.seats[topic], topics.intents[topic]
        thinned = _smoothed(seats, picks + 1, intent)
        state.lifts[topic] = (1 - _SMOOTHING) / (picks + 1) / thinned
        if seats > 0:
            thinning += intent * np.log(_smoothed(seats, picks, intent) / thinned)
    for index in range(pool.candidates):
        term = -thinning
        for entry in range(topics.starts[index], topics.starts[index + 1]):
            if state.shares[entry] > 0:
                topic = topics.ids[entry]
                term += topics.intents[topic] * np.log(1 + state.shares[entry] * state.lifts[topic])
        gains.base[index] = (1 - pool.strength) * pool.relevance[index] + pool.strength * term


@inline
def reset(state: Mix, pool: Pool, gains: Gains) -> None:
    state.seats[:], state.picks[0], gains.spread[:] = 0.0, 0, 0.0
    _score(state, pool, gains)


@inline
def pick(state: Mix, pool: Pool, gains: Gains, index: int) -> None:
    state.picks[0] += 1
    for entry in range(pool.topics.starts[index], pool.topics.starts[index + 1]):
        state.seats[pool.topics.ids[entry]] += state.shares[entry]
    _score(state, pool, gains)
