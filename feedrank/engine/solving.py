"""The compiled engine. A request crosses from Python once, since a crossing costs as much as a step."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from feedrank.engine.copies import copy_search, finds_copies
from feedrank.engine.eligibility.eligible import EligibleCandidates, close_up, exclude, list_eligible
from feedrank.engine.eligibility.facts import EXCLUDED, CandidateList, gather_facts
from feedrank.engine.eligibility.matching import match
from feedrank.engine.eligibility.readings import Moment
from feedrank.engine.exploration import draw_weights
from feedrank.engine.found_members import with_found
from feedrank.engine.goals.offers import make_offers, showings_in
from feedrank.engine.impression_caps import with_impressions
from feedrank.engine.items.columns import Columns
from feedrank.engine.measures import mean_distances
from feedrank.engine.request_inputs import RequestInputs, Steering
from feedrank.engine.scoring.pooling import pool_of
from feedrank.engine.scoring.relevance import TERMS, as_if_by_ratio
from feedrank.engine.scoring.scaling import drop_masked, prefer_better_copies, scale
from feedrank.engine.tallies import Additions, carried_by, count_matches, entries_for, memberships_of
from feedrank.jit import Array, allocating, kernel, with_fixed_types
from feedrank.rules.compile.columns import NO_COLUMN
from feedrank.rules.compile.conditions import Program
from feedrank.rules.compile.plan import Compiled
from feedrank.selection.constraints.layout import Memberships, lay_out
from feedrank.selection.constraints.state import OUT_OF_STEPS, ConstraintState, groups_of, in_stock, is_full
from feedrank.selection.greedy import named_for
from feedrank.selection.loss_budget import strength_chooser
from feedrank.selection.pool import Pool, at_strength
from feedrank.selection.search import Draws, Trace, search_for
from feedrank.selection.sinking import sink

_TERM_COUNT = len(TERMS)

# (constraint, whether no candidate matches its floor, members lacking, the search's verdict)
type Miss = tuple[int, bool, int, int]


# (its place in the listing, the constraint whose floor it served, whether that forced it, its propensity)
type ChosenItem = tuple[int, int, int, float]


class SelectionDetails(NamedTuple):
    """Costly to hand to Python, so only given when wanted."""

    eligible: EligibleCandidates
    pool: Pool  # its vectors are valid until the item table next changes
    picks: Array
    breakdown: Array  # this and the trace are empty unless the request is to be explained
    trace: Trace
    lifts: Array  # [goal, candidate]; they are part of the pool's relevance


type Counts = list[tuple[int, int]]  # (index, count), for the counts that are not 0

# (the exclusions that dropped a candidate, the limits whose caps are full). Empty unless the slate is short.
type Shortage = tuple[list[int], list[int]]

# (the showings toward goals, as `showings_in` gives them; whether a lease was too small; for `max_loss`, the
#  share of the score that was lost, and of how much)
type Spending = tuple[list[int], bool, float, float]

# (choices, drops by cause, unreadable values by column, misses, the shortage, what it adds to history,
#  unembedded, mean distances, spending, details)
type Solution = tuple[
    list[ChosenItem],
    Counts,
    Counts,
    list[Miss],
    Shortage,
    Additions,
    int,
    tuple[float, float],
    Spending,
    SelectionDetails | None,
]


@allocating
def _nonzero(counts: Array) -> Counts:
    return [(index, counts[index]) for index in range(len(counts)) if counts[index]]


@allocating
def _summary(eligible: EligibleCandidates, pool: Pool, picks: Array) -> tuple[list[ChosenItem], int]:
    choices = [
        (int(np.int64(eligible.indices[p.candidate])), p.floor, p.was_forced, p.propensity) for p in picks
    ]
    unembedded = 0
    for inverse_length in pool.vectors.scales[: pool.candidates]:
        unembedded += inverse_length == 0
    return choices, unembedded


@allocating
def _shortage(facts: Array, state: ConstraintState, length: int) -> Shortage:
    """Both lists may hold repeats."""
    exclusions, limits = [0 for _ in range(0)], [0 for _ in range(0)]
    if length < len(state.slate):
        for fact in facts:
            if fact.drop == EXCLUDED:
                exclusions.append(int(np.int64(fact.exclusion)))
        for candidate_class in range(len(state.classes)):
            for member in groups_of(state, candidate_class):
                group = state.members[member]
                rule = state.groups[group]
                if not rule.is_floor and in_stock(state, candidate_class) and is_full(state, group, length):
                    limits.append(int(np.int64(rule.limit)))
    return exclusions, limits


@allocating
def _screen(
    columns: Columns,
    listing: CandidateList,
    inputs: RequestInputs,
    program: Program,
    plan: Compiled,
    unreadable: Array,
) -> EligibleCandidates:
    """Who is eligible, with which scaled score."""
    moment = Moment(inputs.now, inputs.counted, inputs.oldest)
    penalises_creators = plan.weights.creator[0] > 0
    facts = gather_facts(
        columns,
        listing,
        inputs.entries,
        inputs.shown,
        inputs.oldest,
        inputs.now,
        penalises_creators,
        unreadable,
    )
    matches, numbers = match(columns, program, facts, moment, unreadable)
    exclude(facts, matches, plan.exclusions)
    scale(columns, facts, plan.weights.scaling)
    if plan.weights.scaling.column != NO_COLUMN and prefer_better_copies(facts):
        matches, numbers = match(columns, program, facts, moment, unreadable)
        exclude(facts, matches, plan.exclusions)
    drop_masked(facts, listing.candidates, inputs.drops_masked)
    eligible = list_eligible(facts, matches, numbers, listing.candidates)
    close_up(eligible, plan.queues)
    return eligible


@allocating
def _misses(state: ConstraintState, limits: Array, memberships: Memberships) -> list[Miss]:
    misses = [(0, False, 0, 0) for _ in range(0)]
    for number in range(len(state.constraints)):
        constraint = state.constraints[number]
        is_cut_short = number == 0 and constraint.verdict == OUT_OF_STEPS
        if constraint.overflow or constraint.shortfall or constraint.lacking or is_cut_short:
            is_unmatched = not constraint.overflow
            for limit in memberships.limits:
                is_unmatched &= not (limits[limit].constraint == number and limits[limit].is_floor)
            misses.append((number, is_unmatched, constraint.lacking, constraint.verdict))
    return misses


@cache
def solver_for(
    method: str,
) -> Callable[[Columns, CandidateList, RequestInputs, Program, Compiled, Steering], Solution]:
    select, choose_strength = search_for(method), strength_chooser(method)

    @kernel
    @named_for(method)
    def solve(
        columns: Columns,
        listing: CandidateList,
        inputs: RequestInputs,
        program: Program,
        plan: Compiled,
        steering: Steering,
    ) -> Any:
        now, size = inputs.history_time, plan.settings.size
        unreadable = np.zeros(columns.spans.shape[1], np.int64)
        eligible = _screen(columns, listing, inputs, program, plan, unreadable)
        count, traced = len(eligible.indices), (size + 1) * inputs.explains
        breakdown = np.full(((_TERM_COUNT + len(plan.weights.boosts)) * inputs.explains, count), 1.0)
        trace = Trace(np.zeros((traced, count)), np.zeros((traced, count), np.int32))
        pool = pool_of(columns, eligible, inputs, plan.weights, plan.settings, breakdown)

        memberships = memberships_of(columns, eligible, plan.sources)
        carried = carried_by(inputs.tallies, now, inputs.session_length)
        if plan.impression_seconds:
            carried = with_impressions(carried, columns, eligible.facts, inputs, program, plan)
        draws = Draws(plan.draw_constraints, draw_weights(columns, eligible, plan.new_predicate), inputs.seed)
        copies, found = copy_search(columns, eligible, inputs, plan, pool), [(0, 0, 0) for _ in range(0)]
        accounts, is_real, loss_price = steering
        offers = make_offers(columns, eligible, plan.goals, accounts, is_real, pool.relevance, carried, found)
        attempt, loss, whole, budget, mmr = 0, 0.0, 0.0, plan.settings.max_loss, pool.mmr
        while True:
            members = with_found(memberships, found) if len(found) else memberships
            state = lay_out(plan.limits, plan.constraints, members, offers.carried, size)
            if budget:
                values = as_if_by_ratio(eligible, plan.weights.scaling, pool.relevance)
                strength, loss, whole = choose_strength(
                    at_strength(pool, 0.0, mmr), state, values, budget, loss_price
                )
                pool = at_strength(pool, strength, mmr * strength)
            picks = select(pool, state, draws, trace)
            if not finds_copies(copies, eligible, plan.copy_checks, picks, attempt, found):
                break
            attempt += 1
        if len(plan.goals) and not pool.window:
            sink(pool, state, offers.lifts, plan.goals["span"], picks, trace)
        spending = showings_in(accounts, eligible, plan.goals, offers, picks), offers.needs_lease, loss, whole
        count_matches(eligible, members, len(plan.limits), plan.watches)

        added = entries_for(columns, eligible, picks, memberships, plan.sources, now, inputs.session_length)
        choices, unembedded = _summary(eligible, pool, picks)
        is_measured = inputs.measures and pool.vectors.dimensions > 0
        distances = mean_distances(pool.vectors, eligible, picks) if is_measured else (np.nan, np.nan)
        details = (
            SelectionDetails(eligible, pool, picks, breakdown, trace, offers.lifts)
            if inputs.shows_details
            else None
        )
        drops, unread = _nonzero(eligible.drops), _nonzero(unreadable)
        misses = _misses(state, plan.limits, memberships)
        shortage = _shortage(eligible.facts[: listing.candidates], state, len(picks))
        return choices, drops, unread, misses, shortage, added, unembedded, distances, spending, details

    return with_fixed_types(solve)
