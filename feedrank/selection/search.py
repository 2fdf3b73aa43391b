"""The one search: each position takes the best gain among the candidates that the rules can afford."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from feedrank.jit import Array, inline, routine, stage, view
from feedrank.selection.admission import admits, draw, floor_served, open_position
from feedrank.selection.board import Board, is_acceptable, place, set_length
from feedrank.selection.greedy import Scan, gain_of, greedy_for, named_for, new_scan, take
from feedrank.selection.pool import BATCH, Pool
from feedrank.selection.settle import settle

PICK = np.dtype(
    [
        ("candidate", np.int64),
        ("floor", np.int64),  # the demand whose floor this pick counted toward, or -1
        ("was_forced", np.int64),  # whether a higher gain was passed over to keep a demand within reach
        ("propensity", np.float64),  # 0 unless it was drawn
    ]
)


class Draws(NamedTuple):
    demands: Array  # for each position, the demand that makes it an exploration slot, or 0
    weights: Array  # for each candidate; empty if nothing can be drawn
    seed: int


class Trace(NamedTuple):
    """For explanations: every candidate's gain and bar at each position. Without rows, nothing is traced."""

    gains: Array
    barred: Array


@inline
def _is_slot(board: Board, draws: Draws, position: int) -> bool:
    if not len(draws.weights) or not draws.demands[position]:
        return False
    demand = board.demands[draws.demands[position]]
    return bool(demand.allowed == 0 and not demand.lacking)


@routine
def _bar_buried(pool: Pool, board: Board, kind_of: Array) -> bool:
    """Copies the candidates' kinds, with one that is always barred for the buried. Says if there are any."""
    buried, always_barred, own_kinds, is_buried = 0, len(board.kinds), board.kind_of, pool.is_buried
    for index in range(len(kind_of)):
        own = own_kinds[index]
        kind_of[index] = always_barred if is_buried[index] else own
        buried += is_buried[index]
    return buried > 0


@cache
def search_for(name: str) -> Callable[[Pool, Board, Draws, Trace], Array]:
    """A stage that returns the picks, as PICK records. Afterwards the board's demands say what was missed."""
    method, advance, best = greedy_for(name)
    start, refresh = method.start, method.refresh

    @routine
    @named_for(name)
    def record(state: Any, pool: Pool, scan: Scan, board: Board, trace: Trace, position: int) -> None:
        for first in range(0, pool.candidates, BATCH):
            refresh(state, pool, scan.gains, scan.donors[first : first + BATCH], -np.inf)
        for index in range(pool.candidates):
            trace.gains[position, index] = np.nan if scan.taken[index] else gain_of(scan, index)
            trace.barred[position, index] = board.barred[board.kind_of[index]]

    @inline
    @named_for(name)
    def best_allowed(
        state: Any, pool: Pool, scan: Scan, board: Board, unburied: Array, has_buried: bool
    ) -> int:
        """A buried candidate, only if the rules allow no other."""
        kind_of = unburied
        while True:
            index = best(state, pool, scan, kind_of, board.barred)
            if index >= 0 or not has_buried:
                return index
            kind_of, has_buried = board.kind_of, False

    @stage
    @named_for(name)
    def fill(pool: Pool, board: Board, careful: bool, draws: Draws, trace: Trace) -> Any:
        if not careful:
            set_length(board, min(pool.size, pool.candidates))
        state, scan = start(pool), new_scan(pool)
        unburied = np.empty(pool.candidates, np.int32)
        has_buried = _bar_buried(pool, board, unburied)
        picks = np.zeros(board.progress[0].length, PICK)
        tells_why_short = len(trace.gains) > 0 and len(picks) < pool.size
        for position in range(len(picks) + tells_why_short):
            advance(state, pool, scan, position)
            open_position(board, position)
            if position == len(picks):
                record(state, pool, scan, board, trace, position)
                break
            pick, index, refusals = picks[position], -1, 0
            if _is_slot(board, draws, position):
                index, pick.propensity = draw(board, position, draws.weights, scan.taken, draws.seed)
            while index < 0:
                index = best_allowed(state, pool, scan, board, unburied, has_buried)
                if index < 0:
                    return False, picks
                if not admits(board, board.kind_of[index], position, careful, refusals):
                    index, refusals = -1, refusals + 1
            if len(trace.gains):
                record(state, pool, scan, board, trace, position)
            pick.candidate, pick.was_forced = index, refusals > 0
            pick.floor = floor_served(board, board.kind_of[index], position)
            place(board, board.kind_of[index], position)
            take(pool, scan, index, position)
        return is_acceptable(board), picks

    @view
    @named_for(name)
    def select(pool: Pool, board: Board, draws: Draws, trace: Trace) -> Any:
        careful = len(draws.weights) > 0  # a hopeful pass may have to start again, which would bias a draw
        while True:
            if careful:
                settle(board)
            is_met, picks = fill(pool, board, careful, draws, trace)
            if is_met or careful:
                return picks
            careful = not careful

    return select
