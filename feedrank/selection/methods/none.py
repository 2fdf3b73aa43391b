"""No diversity: the gain is r."""

from typing import Any

from feedrank.jit import Array, inline
from feedrank.selection.methods import MethodSpec
from feedrank.selection.pool import Gains, Pool

SPEC = MethodSpec(is_tuned_by_default=False, relevance_term=lambda relevance, strength: relevance)


@inline
def start(pool: Pool) -> int:
    return 0


@inline
def reset(state: int, pool: Pool, gains: Gains) -> None:
    for index in range(pool.candidates):
        gains.base[index], gains.spread[index] = pool.relevance[index], 0.0


@inline
def pick(state: int, pool: Pool, gains: Gains, index: int) -> None:
    """A pick changes no gain."""


@inline
def refresh(state: Any, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    """Every gain is exact already."""
