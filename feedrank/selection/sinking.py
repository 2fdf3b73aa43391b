"""Moves picks that a goal has lifted down to where their own relevance puts them.

A showing counts wherever it stands, so the lift has done its work once the item is on the slate.
"""

from feedrank.jit import Array, inline, nonallocating
from feedrank.selection.constraints.state import ConstraintState, is_acceptable, lift, place
from feedrank.selection.pool import Pool
from feedrank.selection.search import Trace


@inline
def _swap_classes(state: ConstraintState, first: int, second: int) -> None:
    upper, lower = lift(state, first), lift(state, second)
    place(state, lower, first)
    place(state, upper, second)


@inline
def _swap_picks(picks: Array, trace: Trace, first: int, second: int) -> None:
    a, b = picks[first], picks[second]
    a.candidate, a.gain, b.candidate, b.gain = b.candidate, b.gain, a.candidate, a.gain
    for index in range(trace.gains.shape[1] * (len(trace.gains) > 0)):
        gains, caps = trace.gains, trace.full_caps
        gains[first, index], gains[second, index] = gains[second, index], gains[first, index]
        caps[first, index], caps[second, index] = caps[second, index], caps[first, index]


@inline
def _own_relevance(pool: Pool, lifts: Array, index: int) -> float:
    relevance = pool.relevance[index]
    for goal in range(len(lifts)):
        relevance -= lifts[goal, index]
    return float(relevance)


@nonallocating
def sink(pool: Pool, state: ConstraintState, lifts: Array, spans: Array, picks: Array, trace: Trace) -> None:
    """No pick leaves or enters the first positions that any of `spans` counts, or one that a rule gave it."""
    for start in range(len(picks) - 2, -1, -1):
        index, position, end = picks[start].candidate, start, len(picks)
        own = _own_relevance(pool, lifts, index)
        if own == pool.relevance[index] or picks[start].floor >= 0:
            continue
        for span in spans:
            end = min(end, span) if start < span else end
        for lower in range(start + 1, end):
            other = picks[lower].candidate
            if picks[lower].floor >= 0:
                continue
            if pool.is_buried[other] or _own_relevance(pool, lifts, other) <= own:
                break
            _swap_classes(state, position, lower)
            if not is_acceptable(state):
                _swap_classes(state, position, lower)
                break
            _swap_picks(picks, trace, position, lower)
            position = lower
