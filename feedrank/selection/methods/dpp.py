"""Greedy MAP inference for a determinantal point process: (1 - s) log r² + s log d²."""

from math import log

import numpy as np

from feedrank.jit import Array, inline
from feedrank.selection.linalg import span
from feedrank.selection.linalg.span import EXHAUSTED, Span
from feedrank.selection.methods import MethodSpec
from feedrank.selection.pool import Gains, Pool

SPEC = MethodSpec(
    reads_vectors=True,
    aims_at="least distance",
    takes_negative_relevance=False,
    relevance_term=lambda relevance, strength: (1 - strength) * 2 * np.log(np.maximum(relevance, _TINIEST)),
)
start = span.start

# Stands for s log 0. It is finite so that relevance still orders the rest once the rank has run out.
_IN_THE_SPAN = -1e5
_TINIEST = 5e-324


@inline
def reset(state: Span, pool: Pool, gains: Gains) -> None:
    span.reset(state)
    for index in range(pool.candidates):
        gains.base[index] = (1 - pool.strength) * 2 * log(max(pool.relevance[index], _TINIEST))
        gains.spread[index] = 0.0


@inline
def pick(state: Span, pool: Pool, gains: Gains, index: int) -> None:
    span.add(state, pool, index)


@inline
def refresh(state: Span, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    count, residuals = span.catch_up(state, pool, batch), state.residuals
    for slot in range(count):
        term = pool.strength * log(residuals[slot])
        residuals[slot] = term if residuals[slot] >= EXHAUSTED else _IN_THE_SPAN * (pool.strength > 0)
    for slot in range(count):
        gains.spread[state.basis.active[slot]] = residuals[slot]
