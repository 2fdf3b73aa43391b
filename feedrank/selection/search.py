"""The one search: each position takes the best gain among the candidates that the rules can afford."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating, view
from feedrank.selection.constraints.admission import admits, draw, floor_served, open_position
from feedrank.selection.constraints.settle import settle
from feedrank.selection.constraints.state import (
    NO_CAP,
    ConstraintState,
    breaking_cap,
    in_stock,
    is_acceptable,
    lift_from,
    place,
    set_length,
)
from feedrank.selection.greedy import Scan, gain_of, greedy_for, named_for, new_scan, take
from feedrank.selection.pool import BATCH, Pool

PICK = np.dtype(
    [
        ("candidate", np.int64),
        ("floor", np.int64),  # the constraint whose floor this pick counted toward, or -1
        ("was_forced", np.int64),  # whether a higher gain was passed over to keep a constraint within reach
        ("propensity", np.float64),  # 0 unless it was drawn
        ("gain", np.float64),
    ]
)


class Draws(NamedTuple):
    constraints: Array  # for each position, the constraint that makes it an exploration slot, or 0
    weights: Array  # for each candidate; empty if nothing can be drawn
    seed: int


class Trace(NamedTuple):
    """For explanations: every candidate's gain at each position. Without rows, nothing is traced."""

    gains: Array
    full_caps: Array  # the limit that kept it from that position, or NO_CAP


@inline
def _is_slot(state: ConstraintState, draws: Draws, position: int) -> bool:
    if not len(draws.weights) or not draws.constraints[position]:
        return False
    constraint = state.constraints[draws.constraints[position]]
    return bool(constraint.allowed == 0 and not constraint.lacking)


@nonallocating
def _bar_buried(pool: Pool, state: ConstraintState, class_of: Array) -> bool:
    """Copies the candidates' classes, giving the buried one that is always barred. True if any is buried."""
    buried, always_barred, own_classes, is_buried = 0, len(state.classes), state.class_of, pool.is_buried
    for index in range(len(class_of)):
        own = own_classes[index]
        class_of[index] = always_barred if is_buried[index] else own
        buried += is_buried[index]
    return buried > 0


@cache
def search_for(name: str) -> Callable[[Pool, ConstraintState, Draws, Trace], Array]:
    """It returns PICK records. Afterwards the state says what was missed, and can be used again."""
    start, refresh, advance, best = greedy_for(name)

    @nonallocating
    @named_for(name)
    def record(
        memory: Any, pool: Pool, scan: Scan, state: ConstraintState, trace: Trace, position: int
    ) -> None:
        for first in range(0, pool.candidates, BATCH):
            refresh(memory, pool, scan.gains, scan.proxies[first : first + BATCH], -np.inf)
        for index in range(pool.candidates):
            trace.gains[position, index] = np.nan if scan.taken[index] else gain_of(scan, index)
            candidate_class = state.class_of[index]
            is_capped = state.barred[candidate_class] and in_stock(state, candidate_class)
            trace.full_caps[position, index] = (
                breaking_cap(state, candidate_class, position) if is_capped else NO_CAP
            )

    @inline
    @named_for(name)
    def best_allowed(
        memory: Any, pool: Pool, scan: Scan, state: ConstraintState, unburied: Array, has_buried: bool
    ) -> int:
        """A buried candidate, only if the rules allow no other."""
        class_of = unburied
        while True:
            index = best(memory, pool, scan, class_of, state.barred)
            if index >= 0 or not has_buried:
                return index
            class_of, has_buried = state.class_of, False

    @allocating
    @named_for(name)
    def fill(pool: Pool, state: ConstraintState, careful: bool, draws: Draws, trace: Trace) -> Any:
        if not careful:
            set_length(state, min(pool.size, pool.candidates))
        memory, scan = start(pool), new_scan(pool)
        unburied = np.empty(pool.candidates, np.int32)
        has_buried = _bar_buried(pool, state, unburied)
        picks = np.zeros(state.progress[0].length, PICK)
        tells_why_short = len(trace.gains) > 0 and len(picks) < pool.size
        for position in range(len(picks) + tells_why_short):
            advance(memory, pool, scan, position)
            open_position(state, position)
            if position == len(picks):
                record(memory, pool, scan, state, trace, position)
                break
            pick, index, refusals = picks[position], -1, 0
            if _is_slot(state, draws, position):
                index, pick.propensity = draw(state, position, draws.weights, scan.taken, draws.seed)
            while index < 0:
                index = best_allowed(memory, pool, scan, state, unburied, has_buried)
                if index < 0:
                    return False, picks
                if not admits(state, state.class_of[index], position, careful, refusals):
                    index, refusals = -1, refusals + 1
            if len(trace.gains):
                record(memory, pool, scan, state, trace, position)
            pick.candidate, pick.was_forced, pick.gain = index, refusals > 0, gain_of(scan, index)
            pick.floor = floor_served(state, state.class_of[index], position)
            place(state, state.class_of[index], position)
            take(pool, scan, index, position)
        return is_acceptable(state), picks

    @view
    @named_for(name)
    def select(pool: Pool, state: ConstraintState, draws: Draws, trace: Trace) -> Any:
        lift_from(state, 0)
        # A hopeful pass may have to start again, which would bias a draw.
        careful = len(draws.weights) > 0 or state.progress[0].is_settled > 0
        while True:
            if careful:
                settle(state)
            is_met, picks = fill(pool, state, careful, draws, trace)
            if is_met or careful:
                return picks
            careful = not careful

    return select
