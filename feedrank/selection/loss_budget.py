"""Chooses one request's strength for `max_loss`: the one whose diversity is worth most, less what it costs.

All requests pay one price for the score that they lose. So the budget goes to those where it buys most.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.selection.constraints.state import ConstraintState
from feedrank.selection.greedy import named_for
from feedrank.selection.methods import spec_of
from feedrank.selection.pool import Pool, at_strength, similarity
from feedrank.selection.search import Draws, Trace, search_for

MOST_TRIALS = 16
MOST_BUDGETS_FOR_A_SLATE = 5

_FAINT = 1e-7  # changes no pick, but shows a method's own terms
_FIRST_ODDS, _ODDS_STEP, _HIGHEST_ODDS = 0.03, 2.0, 300  # of strength to its complement
_JUST_BEYOND, _THRESHOLD_STEP = 1e-4, 0.08


@inline
def discounted(values: Array, picks: Array) -> float:
    total = 0.0
    for position in range(len(picks)):
        total += values[picks[position].candidate] / np.log2(position + 2.0)
    return total


@nonallocating
def _least_distance(pool: Pool, picks: Array) -> float:
    nearest = -1.0
    for second in range(len(picks)):
        for first in range(max(0, second - pool.window + 1) if pool.window else 0, second):
            nearest = max(nearest, similarity(pool.vectors, picks[first].candidate, picks[second].candidate))
    return 1 - nearest


@nonallocating
def _mean_own_term(pool: Pool, picks: Array) -> float:
    total = 0.0
    for pick in picks:
        total += (pick.gain - (1 - pool.strength) * pool.relevance[pick.candidate]) / pool.strength
    return total / max(1, len(picks))


@cache
def strength_chooser(name: str) -> Callable[[Pool, ConstraintState, Array, float, float], Any]:
    """It returns (the strength, the share of `values` that is lost, their sum with no diversity)."""
    select, aim = search_for(name), spec_of(name).aims_at
    has_own_measure, steps_by_distance = aim == "own terms", aim == "thresholds"

    @allocating
    @named_for(name)
    def choose(pool: Pool, state: ConstraintState, values: Array, budget: float, price: float) -> Any:
        # Trials draw nothing, or the choice would depend on the draw and so bias it.
        no_draws, no_trace = (
            Draws(np.zeros(0, np.int64), values[:0], int(np.int64(0))),
            Trace(np.zeros((0, 0)), np.zeros((0, 0), np.int32)),
        )
        strength, odds, whole = _FAINT * has_own_measure, _FIRST_ODDS, 0.0
        best, best_loss, best_worth = strength, 0.0, -np.inf
        for trial in range(MOST_TRIALS):
            tried = at_strength(pool, strength, pool.mmr * strength)
            picks = select(tried, state, no_draws, no_trace)
            kept = discounted(values, picks)
            whole = whole if trial else kept
            loss = 1 - kept / whole if whole > 0 else 0.0
            if loss > MOST_BUDGETS_FOR_A_SLATE * budget:
                break
            diversity = _mean_own_term(tried, picks) if has_own_measure else _least_distance(tried, picks)
            if diversity - price * loss > best_worth + _FAINT:
                best, best_loss, best_worth = strength, loss, diversity - price * loss
            if steps_by_distance:
                strength = diversity + _JUST_BEYOND if diversity >= strength else strength + _THRESHOLD_STEP
            else:
                strength, odds = odds / (1 + odds), odds * _ODDS_STEP
            if strength >= 1 or odds > _HIGHEST_ODDS:
                break
        return best, best_loss, whole

    return choose
