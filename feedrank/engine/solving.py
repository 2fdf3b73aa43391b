"""The compiled engine. A request crosses from Python once, since each crossing costs as much as a stage."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from feedrank.engine.columns import Columns
from feedrank.engine.exploration import draw_weights
from feedrank.engine.facts import Listing, gather_facts
from feedrank.engine.matching import Field, exclude, list_eligible, match
from feedrank.engine.measures import mean_distances
from feedrank.engine.occasion import Occasion
from feedrank.engine.pooling import pool_of
from feedrank.engine.relevance import TERMS
from feedrank.engine.scaling import drop_masked, prefer_better_copies, scale
from feedrank.engine.tallies import carried_by, entries_for, memberships_of
from feedrank.jit import Array, kernel, stage, with_fixed_types
from feedrank.rules.conditions import Program
from feedrank.rules.plan import Compiled
from feedrank.selection.board import OUT_OF_STEPS, Board, cells, groups_of, in_stock
from feedrank.selection.greedy import named_for
from feedrank.selection.layout import Memberships, lay_out
from feedrank.selection.pool import Pool
from feedrank.selection.search import Draws, Trace, search_for

_TERM_COUNT = len(TERMS)

# (demand, whether no candidate matches its floor, members lacking, the search's verdict)
type Miss = tuple[int, bool, int, int]


# (its place in the listing, the demand whose floor it served, whether that forced it, its propensity)
type Choice = tuple[int, int, int, float]


class Workings(NamedTuple):
    """Costly to hand to Python, so only given when wanted."""

    field: Field
    pool: Pool  # its vectors are valid until the item table next changes
    picks: Array
    breakdown: Array  # this and the trace are empty unless the request is to be explained
    trace: Trace


type Counts = list[tuple[int, int]]  # (index, count), for the counts that are not 0

# (choices, drops by cause, unreadable values by column, misses, the caps that keep the slate short,
#  bytes for history, unembedded, mean distances, workings)
type Solution = tuple[
    list[Choice], Counts, Counts, list[Miss], list[int], Array, int, tuple[float, float], Workings | None
]


@stage
def _nonzero(counts: Array) -> Counts:
    return [(index, counts[index]) for index in range(len(counts)) if counts[index]]


@stage
def _summary(field: Field, pool: Pool, picks: Array) -> tuple[list[Choice], int]:
    choices = [
        (int(np.int64(field.eligible[p.candidate])), p.floor, p.was_forced, p.propensity) for p in picks
    ]
    unembedded = 0
    for inverse_length in pool.vectors.scales[: pool.candidates]:
        unembedded += inverse_length == 0
    return choices, unembedded


@stage
def _full_caps(board: Board, length: int) -> list[int]:
    """The limits that keep some candidate from extending a slate of this length. They may repeat."""
    limits = [0 for _ in range(0)]
    if length < len(board.slate):
        for kind in range(len(board.kinds)):
            for member in groups_of(board, kind):
                group = board.members[member]
                rule, (first, last) = board.groups[group], cells(board, group, length)
                is_full = False
                for cell in range(first, last):
                    is_full |= board.counts[cell] >= rule.bound
                if is_full and not rule.is_floor and in_stock(board, kind):
                    limits.append(int(np.int64(rule.limit)))
    return limits


@stage
def _screen(
    columns: Columns,
    listing: Listing,
    occasion: Occasion,
    program: Program,
    plan: Compiled,
    unreadable: Array,
) -> Field:
    """Who is eligible, with which scaled score."""
    facts = gather_facts(columns, listing, occasion.entries, occasion.oldest, plan.allows_repeats, unreadable)
    matches = match(columns, program, facts, occasion.now, unreadable)
    exclude(facts, matches, plan.exclusions)
    scale(columns, facts, plan.weights.scaling)
    if plan.weights.scaling.column >= 0 and prefer_better_copies(facts):
        matches = match(columns, program, facts, occasion.now, unreadable)
        exclude(facts, matches, plan.exclusions)
    drop_masked(facts, listing.candidates, occasion.drops_masked)
    return list_eligible(facts, matches, listing.candidates, len(plan.exclusions))


@stage
def _misses(board: Board, limits: Array, memberships: Memberships) -> list[Miss]:
    misses = [(0, False, 0, 0) for _ in range(0)]
    for number in range(len(board.demands)):
        demand = board.demands[number]
        is_cut_short = number == 0 and demand.verdict == OUT_OF_STEPS
        if demand.overflow or demand.shortfall or demand.lacking or is_cut_short:
            is_unmatched = not demand.overflow
            for limit in memberships.limits:
                is_unmatched &= not (limits[limit].demand == number and limits[limit].is_floor)
            misses.append((number, is_unmatched, demand.lacking, demand.verdict))
    return misses


@cache
def solver_for(method: str) -> Callable[[Columns, Listing, Occasion, Program, Compiled], Solution]:
    select = search_for(method)

    @kernel
    @named_for(method)
    def solve(
        columns: Columns, listing: Listing, occasion: Occasion, program: Program, plan: Compiled
    ) -> Any:
        now, entries, size = occasion.history_time, occasion.entries, plan.tuning.size
        unreadable = np.zeros(columns.spans.shape[1], np.int64)
        field = _screen(columns, listing, occasion, program, plan, unreadable)
        count, traced = len(field.eligible), (size + 1) * occasion.explains
        breakdown = np.full((_TERM_COUNT * occasion.explains, count), 1.0)
        trace = Trace(np.zeros((traced, count)), np.zeros((traced, count), np.int32))
        pool = pool_of(columns, field, occasion, plan.weights, plan.tuning, breakdown)

        memberships = memberships_of(columns, field, plan.sources)
        carried = carried_by(entries, now, occasion.session_length)
        board = lay_out(plan.limits, plan.demands, memberships, carried, size)
        draws = Draws(plan.draw_demands, draw_weights(columns, field, plan.new_predicate), occasion.seed)
        picks = select(pool, board, draws, trace)

        added = entries_for(columns, field, picks, memberships, plan.sources, now, occasion.session_length)
        choices, unembedded = _summary(field, pool, picks)
        is_measured = occasion.measures and pool.vectors.dimensions > 0
        distances = mean_distances(pool.vectors, field, picks) if is_measured else (np.nan, np.nan)
        workings = Workings(field, pool, picks, breakdown, trace) if occasion.shows_workings else None
        drops, unread = _nonzero(field.drops), _nonzero(unreadable)
        misses, full_caps = _misses(board, plan.limits, memberships), _full_caps(board, len(picks))
        return (
            choices,
            drops,
            unread,
            misses,
            full_caps,
            added.view(np.uint8),
            unembedded,
            distances,
            workings,
        )

    return with_fixed_types(solve)
