"""Shows that a constraint is impossible by leaving others out.

Most clashes are between two rules. With the rest left out, few classes differ, and all slates can be tried.
"""

from feedrank.jit import inline, nonallocating
from feedrank.selection.constraints.backtrack import backtrack
from feedrank.selection.constraints.bounds import is_hopeless
from feedrank.selection.constraints.state import (
    ANY_AMOUNT,
    IMPOSSIBLE,
    LIFTED,
    ConstraintState,
    lift_from,
)

STEPS_FOR_ONE_RELAXATION = 30_000


@inline
def _shift_hard_caps_per_group(state: ConstraintState, change: int) -> None:
    for group in range(state.floors, len(state.groups)):
        rule = state.groups[group]
        rule.bound += change * (rule.constraint == 0 and rule.is_grouped)


@nonallocating
def _has_no_slate(state: ConstraintState) -> bool:
    progress = state.progress[0]
    deadline = min(progress.budget, progress.steps + STEPS_FOR_ONE_RELAXATION)
    is_impossible = is_hopeless(state) or backtrack(state, 0, deadline) == IMPOSSIBLE
    lift_from(state, 0)
    return is_impossible


@nonallocating
def is_impossible_in_part(state: ConstraintState, constraint: int) -> bool:
    """Tries it alone, with each other constraint that is kept, and with them all. The state must be empty."""
    constraints, is_impossible = state.constraints, False
    for record in constraints:
        record.settled = record.allowed
    _shift_hard_caps_per_group(state, LIFTED)
    for partner in range(len(constraints)):
        if is_impossible or constraints[partner].settled == ANY_AMOUNT:
            continue
        for other in range(1, len(constraints)):
            is_kept = partner == constraint or other in (partner, constraint)
            constraints[other].allowed = constraints[other].settled if is_kept else ANY_AMOUNT
        is_impossible = _has_no_slate(state)
    _shift_hard_caps_per_group(state, -LIFTED)
    for record in constraints:
        record.allowed = record.settled
    return is_impossible
