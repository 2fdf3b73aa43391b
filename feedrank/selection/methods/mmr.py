"""Maximal marginal relevance (Carbonell and Goldstein 1998): (1 - s) r - s max(0, highest sim to a pick)."""

from typing import NamedTuple

from feedrank.jit import Array, allocating, inline
from feedrank.selection.linalg.directions import append
from feedrank.selection.linalg.nearest import Nearest, catch_up, forget, new_nearest
from feedrank.selection.methods import MethodSpec
from feedrank.selection.pool import Gains, Pool, pick_capacity, start_from_relevance

SPEC = MethodSpec(reads_vectors=True, aims_at="least distance")


class Penalty(NamedTuple):
    weight: float
    nearest: Nearest


@allocating
def penalty(pool: Pool, weight: float) -> Penalty:
    return Penalty(weight, new_nearest(pick_capacity(pool), pool.vectors.dimensions, pool.candidates))


@allocating
def start(pool: Pool) -> Penalty:
    return penalty(pool, pool.strength)


@inline
def reset(state: Penalty, pool: Pool, gains: Gains) -> None:
    forget(state.nearest)
    start_from_relevance(pool, gains, 0.0)


@inline
def pick(state: Penalty, pool: Pool, gains: Gains, index: int) -> None:
    if state.weight > 0:
        append(state.nearest.others, pool.vectors, index)


@inline
def refresh(state: Penalty, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    catch_up(state.nearest, pool.vectors, batch, gains.base, state.weight, floor)
    for index in batch:
        gains.spread[index] = -state.weight * state.nearest.cosines[index]
