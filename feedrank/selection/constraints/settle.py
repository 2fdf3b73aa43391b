"""Decides how long the slate is and which constraints it keeps, before any gain is looked at.

The outcome is `allowed` for each constraint, and a feasible slate: one slate that achieves it.
"""

from feedrank.jit import allocating, inline, nonallocating
from feedrank.selection.constraints.backtrack import backtrack
from feedrank.selection.constraints.bounds import is_hopeless
from feedrank.selection.constraints.relaxation import is_impossible_in_part
from feedrank.selection.constraints.repair import lay_feasible_slate, repair
from feedrank.selection.constraints.state import (
    ANY_AMOUNT,
    FOUND,
    IMPOSSIBLE,
    OUT_OF_STEPS,
    ConstraintState,
    fits,
    has_steps,
    is_acceptable,
    lift_from,
    place,
    set_length,
)

# A step is one counter read or changed. Budgets are in steps, never in time, so a slate can be reproduced.
STEPS_FOR_ALL_CONSTRAINTS = 1_500_000
STEPS_FOR_ONE_CONSTRAINT = 300_000
STEPS_FOR_ONE_PICK = 40_000
STEPS_TO_SETTLE = 4_000_000
STEPS_TO_PICK = 1_500_000
_FIRST_ROUND = 2_000


@inline
def _keep_as_feasible_slate(state: ConstraintState) -> None:
    for position in range(len(state.slate)):
        state.feasible_slate[position] = state.slate[position]


@nonallocating
def _search(state: ConstraintState, depth: int, steps: int) -> int:
    """Alternate the two searches in growing rounds, so that neither wastes much where the other is quick."""
    progress = state.progress[0]
    deadline, effort = min(progress.steps + steps, progress.budget), _FIRST_ROUND + 4 * len(state.members)
    while has_steps(state, deadline):
        lay_feasible_slate(state, depth)
        if repair(state, depth, min(deadline, progress.steps + effort)):
            return FOUND
        lift_from(state, depth)
        verdict = backtrack(state, depth, min(deadline, progress.steps + effort))
        if verdict != OUT_OF_STEPS:
            return verdict
        lift_from(state, depth)
        effort *= 3
    return OUT_OF_STEPS


@nonallocating
def complete(state: ConstraintState, depth: int, steps: int) -> int:
    """Can the first `depth` positions begin an acceptable slate? If FOUND, it becomes `feasible_slate`."""
    lay_feasible_slate(state, depth)
    verdict = FOUND
    if not is_acceptable(state):
        lift_from(state, depth)
        is_closed = depth == state.progress[0].length or is_hopeless(state)
        verdict = IMPOSSIBLE if is_closed else _search(state, depth, steps)
    if verdict == FOUND:
        _keep_as_feasible_slate(state)
    lift_from(state, depth)
    return verdict


@nonallocating
def _extend_feasible_slate(state: ConstraintState, length: int, longest: int) -> int:
    """Add the first class that fits for as long as one does. Returns the new length."""
    for position in range(length):
        place(state, state.feasible_slate[position], position)
    candidate_class = 0
    while length < longest and candidate_class < len(state.classes):
        if fits(state, candidate_class, length):
            place(state, candidate_class, length)
            length, candidate_class = length + 1, 0
        else:
            candidate_class += 1
    _keep_as_feasible_slate(state)
    lift_from(state, 0)
    return length


@nonallocating
def _settle_length(state: ConstraintState) -> None:
    longest = min(len(state.slate), len(state.class_of))
    length = _extend_feasible_slate(state, 0, longest)
    while length < longest and state.constraints[0].verdict == FOUND:
        set_length(state, length + 1)
        state.constraints[0].verdict = complete(state, 0, STEPS_FOR_ALL_CONSTRAINTS)
        if state.constraints[0].verdict == FOUND:
            length = _extend_feasible_slate(state, length + 1, longest)
    set_length(state, length)


@nonallocating
def _keep_all(state: ConstraintState) -> bool:
    for constraint in range(1, len(state.constraints)):
        state.constraints[constraint].allowed = 0
    if complete(state, 0, STEPS_FOR_ALL_CONSTRAINTS) == FOUND:
        return True
    for constraint in range(1, len(state.constraints)):
        state.constraints[constraint].allowed = ANY_AMOUNT
    return False


@nonallocating
def _keep_if_possible(state: ConstraintState, constraint: int) -> None:
    record = state.constraints[constraint]
    record.allowed = 0
    record.verdict = complete(state, 0, STEPS_FOR_ONE_CONSTRAINT)
    if record.verdict == OUT_OF_STEPS and is_impossible_in_part(state, constraint):
        record.verdict = IMPOSSIBLE
    record.allowed = 0 if record.verdict == FOUND else ANY_AMOUNT


@nonallocating
def _approach(state: ConstraintState, constraint: int) -> None:
    """Allow the constraint the least excess that a search can reach."""
    record, stride = state.constraints[constraint], 1
    while stride:
        lay_feasible_slate(state, 0)
        reached = record.overflow + record.shortfall
        lift_from(state, 0)
        record.allowed = max(0, reached - stride)
        is_known = record.allowed == 0 and record.verdict == IMPOSSIBLE
        if reached and not is_known and complete(state, 0, STEPS_FOR_ONE_CONSTRAINT) == FOUND:
            stride *= 2
        else:
            record.allowed, stride = reached, 1 if stride > 1 else 0


@nonallocating
def _settle_constraints(state: ConstraintState) -> None:
    progress = state.progress[0]
    progress.budget = progress.steps + STEPS_TO_SETTLE
    for constraint in range(1, len(state.constraints)):
        state.constraints[constraint].allowed = ANY_AMOUNT
    _settle_length(state)
    if not _keep_all(state):
        for constraint in range(1, len(state.constraints)):
            if not state.constraints[constraint].lacking:
                _keep_if_possible(state, constraint)
        for constraint in range(1, len(state.constraints)):
            if state.constraints[constraint].allowed:
                _approach(state, constraint)


@allocating
def settle(state: ConstraintState) -> None:
    progress = state.progress[0]
    lift_from(state, 0)
    if not progress.is_settled:
        _settle_constraints(state)
        progress.is_settled = True
    # Checking a pick usually lays out the feasible slate once. That is no search, so it costs no budget.
    progress.budget = progress.steps + STEPS_TO_PICK + 8 * progress.length**2 * (1 + len(state.constraints))
