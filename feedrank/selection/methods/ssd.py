"""Sliding spectrum decomposition (Huang et al. 2021), in its stabilised form SSD*: (1 - s) r + s d."""

import numpy as np

from feedrank.jit import Array, inline
from feedrank.selection.linalg import span
from feedrank.selection.linalg.span import EXHAUSTED, Span
from feedrank.selection.methods import MethodSpec
from feedrank.selection.pool import Gains, Pool, start_from_relevance

SPEC = MethodSpec(reads_vectors=True, aims_at="least distance")
start = span.start


@inline
def reset(state: Span, pool: Pool, gains: Gains) -> None:
    span.reset(state)
    start_from_relevance(pool, gains, pool.strength)


@inline
def pick(state: Span, pool: Pool, gains: Gains, index: int) -> None:
    span.add(state, pool, index)


@inline
def refresh(state: Span, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    for slot in range(span.catch_up(state, pool, batch)):
        squared = state.residuals[slot]
        gains.spread[state.basis.active[slot]] = pool.strength * np.sqrt(
            squared if squared >= EXHAUSTED else 0.0
        )
