"""Looking ahead: counting arguments that show, without a search, that a part-built slate leads nowhere."""

from feedrank.jit import inline, nonallocating
from feedrank.selection.constraints.state import (
    ANY_AMOUNT,
    EMPTY,
    IS_PINNED,
    OPEN_BEFORE,
    WITH_BENEFIT,
    ConstraintState,
    all_cells,
    groups_of,
    span,
)
from feedrank.selection.constraints.supply import EVERYONE, has_budget, is_active, open_in, supply, tiled_gap


@nonallocating
def _cannot_fill(state: ConstraintState) -> bool:
    """Whether the caps leave too few candidates for the open positions."""
    length = state.progress[0].length
    checked = 0
    while checked < length and has_budget(state):
        stop = length
        for group in range(state.floors, len(state.groups)):
            if checked < state.groups[group].stop < stop and state.groups[group].start == 0:
                stop = state.groups[group].stop
        needed = open_in(state, 0, stop)
        if needed and supply(state, EVERYONE, 0, stop, needed) < needed:
            return True
        checked = stop
    return False


@nonallocating
def _least_shortfall(state: ConstraintState, group: int) -> int:
    rule, out_of_reach = state.groups[group], 0
    first, last = all_cells(state, group)
    for cell in range(first, last):
        start, stop = span(state, group, cell)
        out_of_reach += max(0, rule.bound - state.counts[cell] - open_in(state, start, stop))
    length = state.progress[0].length
    start, stop = min(rule.start, length), min(rule.stop, length)
    needed = tiled_gap(state, group, start, stop)
    state.progress[0].steps += 1 + max(0, last - first) // 4
    return max(out_of_reach, needed - supply(state, group, start, stop, needed)) if needed else out_of_reach


@nonallocating
def _floors_out_of_reach(state: ConstraintState) -> bool:
    for constraint in range(len(state.constraints)):
        state.constraints[constraint].gap = state.constraints[constraint].overflow
    for group in range(state.floors):
        if is_active(state, group) and has_budget(state):
            constraint = state.constraints[state.groups[group].constraint]
            constraint.gap += _least_shortfall(state, group)
            if constraint.gap > constraint.allowed:
                return True
    return False


@inline
def _due_gap(state: ConstraintState, group: int, horizon: int) -> int:
    """How many more members a floor needs before the horizon."""
    rule = state.groups[group]
    is_due = min(rule.stop, state.progress[0].length) <= horizon
    if not rule.is_floor or rule.window or not is_due or not is_active(state, group):
        return 0
    return int(max(0, rule.bound - state.counts[rule.cell]))


@inline
def _is_pin(state: ConstraintState, group: int) -> bool:
    rule = state.groups[group]
    return bool(rule.stop - rule.start == 1 and state.constraints[rule.constraint].allowed == 0)


@nonallocating
def _total_gap(state: ConstraintState, horizon: int) -> int:
    """What the floors need, less the shortfall allowed. A constraint's part, pins aside, is left in `gap`."""
    pinned, needed = state.scratch[IS_PINNED], 0
    pinned[:] = 0
    for constraint in range(len(state.constraints)):
        state.constraints[constraint].gap = (
            state.constraints[constraint].overflow - state.constraints[constraint].allowed
        )
    for group in range(state.floors):
        gap, start = _due_gap(state, group, horizon), state.groups[group].start
        if gap and _is_pin(state, group):
            needed, pinned[start] = needed + 1 - pinned[start], 1
        else:
            state.constraints[state.groups[group].constraint].gap += gap
    for constraint in range(len(state.constraints)):
        needed += max(0, state.constraints[constraint].gap)
    state.progress[0].steps += state.floors
    return needed


@inline
def _benefit(state: ConstraintState, candidate_class: int, horizon: int) -> int:
    """The most that one candidate can take off the total gap. It can stand on one pin only."""
    wide, pinned = 0, False
    for member in groups_of(state, candidate_class):
        group = state.members[member]
        if _due_gap(state, group, horizon):
            pinned |= _is_pin(state, group)
            wide += not _is_pin(state, group) and state.constraints[state.groups[group].constraint].gap > 0
    return wide + pinned


@nonallocating
def _floors_crowd(state: ConstraintState, horizon: int) -> bool:
    """Whether the floors due by the horizon together need more than its open positions can give."""
    needed, positions = _total_gap(state, horizon), open_in(state, 0, horizon)
    if needed <= positions or not has_budget(state):
        return False
    supply(state, EVERYONE, 0, horizon, ANY_AMOUNT)
    available = state.scratch[WITH_BENEFIT]  # the last entry takes all higher benefits
    available[:] = 0
    highest = 0
    for candidate_class in range(len(state.classes)):
        benefit = _benefit(state, candidate_class, horizon) if state.classes[candidate_class].room else 0
        available[min(benefit, len(available) - 1)] += state.classes[candidate_class].room
        highest = max(highest, benefit)
    state.progress[0].steps += len(state.members)
    for benefit in range(min(highest, len(available) - 1), 0, -1):
        taken = min(positions, available[benefit])
        needed -= taken * (highest if benefit == len(available) - 1 else benefit)
        positions -= taken
    return needed > 0


@nonallocating
def is_hopeless(state: ConstraintState) -> bool:
    """True only if no way to fill the open positions is acceptable."""
    for constraint in range(len(state.constraints)):
        if state.constraints[constraint].overflow > state.constraints[constraint].allowed:
            return True
    length, open_before = state.progress[0].length, state.scratch[OPEN_BEFORE]
    for position in range(length):
        open_before[position + 1] = open_before[position] + (state.slate[position] == EMPTY)
    state.progress[0].steps += 1 + length // 4
    checked = 0
    for group in range(state.floors):
        horizon = min(state.groups[group].stop, length)
        if (
            horizon != checked
            and has_budget(state)
            and not _is_pin(state, group)
            and _due_gap(state, group, horizon)
        ):
            checked = horizon
            if _floors_crowd(state, horizon):
                return True
    return _floors_out_of_reach(state) or _cannot_fill(state)
