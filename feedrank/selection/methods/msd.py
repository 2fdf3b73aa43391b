"""Max-sum dispersion (Borodin, Lee and Ye 2012): (1 - s) r + s mean(1 - sim) over the picks."""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline
from feedrank.jit.dots import dot32
from feedrank.selection.linalg import rounded
from feedrank.selection.methods import MethodSpec
from feedrank.selection.pool import Gains, Pool, add_unit, dot, start_from_relevance, vector

SPEC = MethodSpec(reads_vectors=True, rescores=True)


class Centre(NamedTuple):
    total: Array  # the sum of the picks' unit vectors, so that a mean distance is one dot product
    pick_count: Array
    rough: rounded.Rounded


@allocating
def start(pool: Pool) -> Centre:
    rough = rounded.new_rounded(pool.vectors.dimensions, pool.candidates)
    return Centre(np.zeros(pool.vectors.dimensions, np.float32), np.zeros(1, np.int64), rough)


@inline
def reset(state: Centre, pool: Pool, gains: Gains) -> None:
    state.total[:] = 0.0
    state.pick_count[0] = 0
    start_from_relevance(pool, gains, 0.0)


@inline
def _spread_at_most(state: Centre, strength: float, slot: int, index: int) -> float:
    share = 1 / state.pick_count[0]
    return float(strength * (1 - rounded.least_product(state.rough, slot, index) * share))


@inline
def pick(state: Centre, pool: Pool, gains: Gains, index: int) -> None:
    if pool.vectors.scales[index] == 0:
        return
    add_unit(state.total, pool.vectors, index)
    state.pick_count[0] += 1
    rounded.aim(state.rough, state.total)
    (base, spread), steps = gains, state.rough.steps
    strength, share = pool.strength, 1 / state.pick_count[0]
    # No mean distance exceeds 1 + |centre|, and the new distance is at most 2. The margin covers rounding.
    farthest = strength * (1 + np.sqrt(dot(state.total, state.total)) * share)
    likely_best, contenders = (1 - strength) * pool.relevance[index] + strength, 0
    for other in range(pool.candidates):
        spread[other] = min(farthest, spread[other] * (1 - share) + 2 * strength * share) + 1e-5
        contenders += (base[other] + spread[other] >= likely_best) & (steps[other] >= 0)
    # Where most would need a refresh, one sweep costs less. A window's replay needs it only at its end.
    if 2 * contenders > pool.candidates and state.pick_count[0] >= pool.window - 1:
        rounded.multiply_all(state.rough)
        for other in range(pool.candidates):
            tighter = _spread_at_most(state, strength, other, other)
            spread[other] = tighter if steps[other] >= 0 else spread[other]


@inline
def refresh(state: Centre, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    if state.pick_count[0] == 0:
        return
    rounded.multiply(state.rough, pool.vectors, batch)
    share = 1 / state.pick_count[0]
    for slot in range(len(batch)):
        index = batch[slot]
        spread = _spread_at_most(state, pool.strength, slot, index)
        if gains.base[index] + spread >= floor and pool.vectors.scales[index] > 0:
            summed = dot32(vector(pool.vectors, index), state.total) * pool.vectors.scales[index]
            spread = pool.strength * (1 - summed * share)
        gains.spread[index] = spread
