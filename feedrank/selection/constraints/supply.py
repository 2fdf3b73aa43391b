"""How many more candidates the caps have room for, in a part-built slate."""

from feedrank.jit import inline, nonallocating
from feedrank.selection.constraints.state import (
    ANY_AMOUNT,
    EMPTY,
    LIFTED,
    LOST_TO_LIMIT,
    NO_PARTNER,
    OPEN_BEFORE,
    ConstraintState,
    groups_of,
    has_steps,
    is_member,
    partners_near,
)

EVERYONE = -1


@inline
def has_budget(state: ConstraintState) -> bool:
    """Looking ahead is work too. Without it, nothing is found hopeless, which is always safe."""
    return has_steps(state, state.progress[0].budget)


@inline
def open_in(state: ConstraintState, start: int, stop: int) -> int:
    return int(state.scratch[OPEN_BEFORE, stop] - state.scratch[OPEN_BEFORE, start]) if stop > start else 0


@inline
def _slack(state: ConstraintState, group: int) -> int:
    constraint = state.constraints[state.groups[group].constraint]
    return int(constraint.allowed - constraint.overflow)


@inline
def is_active(state: ConstraintState, group: int) -> bool:
    rule = state.groups[group]
    return bool(state.constraints[rule.constraint].allowed < ANY_AMOUNT and rule.bound < LIFTED)


@inline
def _is_binding_cap(state: ConstraintState, group: int, start: int, stop: int) -> bool:
    rule = state.groups[group]
    is_cap = not rule.is_floor and rule.partner == NO_PARTNER
    return bool(is_cap and rule.start <= start and stop <= rule.stop and is_active(state, group))


@inline
def tiled_gap(state: ConstraintState, group: int, start: int, stop: int) -> int:
    """How far the group is under its bound, summed over runs that cover the range without overlapping."""
    rule = state.groups[group]
    if rule.window == 0:
        return int(max(0, rule.bound - state.counts[rule.cell]))
    gap = 0
    for end in range(stop - 1, max(start, rule.window - 1 if rule.is_floor else 0) - 1, -rule.window):
        gap += max(0, rule.bound - state.counts[rule.cell + end])
    return gap


@inline
def _clear_of_partner(state: ConstraintState, group: int, start: int, stop: int) -> int:
    """How many open positions of the range are out of the reach of the group's partner."""
    clear = 0
    for position in range(start, stop):
        clear += state.slate[position] == EMPTY and partners_near(state, group, position) == 0
    state.progress[0].steps += (stop - start) // 4
    return clear


@inline
def _room_alone(state: ConstraintState, candidate_class: int, start: int, stop: int) -> int:
    """How many more of a class would fit in the range, if no other class took any of its caps' room."""
    room = state.classes[candidate_class].stock - state.classes[candidate_class].used
    for member in groups_of(state, candidate_class):
        group = state.members[member]
        if room > 0 and _is_binding_cap(state, group, start, stop):
            room = min(room, tiled_gap(state, group, start, stop) + _slack(state, group))
        elif room > 0 and state.groups[group].partner != NO_PARTNER and is_active(state, group):
            room = min(room, _clear_of_partner(state, group, start, stop) + _slack(state, group))
    return int(max(0, room))


@inline
def _worst_loss(state: ConstraintState) -> int:
    """The most candidates that any one limit turns away, less the overflow that it is allowed."""
    worst = 0
    for group in range(state.floors, len(state.groups)):
        if state.groups[group].visit == state.progress[0].visit:
            worst = max(worst, state.scratch[LOST_TO_LIMIT, state.groups[group].limit] - _slack(state, group))
    return worst


@nonallocating
def supply(state: ConstraintState, among: int, start: int, stop: int, enough: int) -> int:
    """At most how many more members of the group `among` fit in a range, counted only up to `enough`.

    That is the sum of each class's room alone, less what the tightest limit turns away because classes share
    its caps. A count that ends short of `enough` leaves each class's part of it in `room`.
    """
    while start < stop and state.slate[start] != EMPTY:
        start += 1
    state.progress[0].visit += 1
    state.scratch[LOST_TO_LIMIT][:] = 0
    total = loss_so_far = 0
    for candidate_class in range(len(state.classes)):
        state.progress[0].steps += 1
        if among == EVERYONE or is_member(state, candidate_class, among):
            state.progress[0].steps += len(groups_of(state, candidate_class))
            room = state.classes[candidate_class].room = _room_alone(state, candidate_class, start, stop)
            if room:
                total += room
                loss_so_far = max(loss_so_far, _charge_caps(state, candidate_class, start, stop))
            if total - loss_so_far >= enough:
                return enough
    return total - _worst_loss(state)


@inline
def _charge_caps(state: ConstraintState, candidate_class: int, start: int, stop: int) -> int:
    """Classes share a cap's room. Charge this one to its fullest group of each limit, and note the loss.

    Returns the highest loss so far among those limits.
    """
    room, last = state.classes[candidate_class].room, state.classes[candidate_class].last
    fullest, worst_loss = -1, 0
    for member in groups_of(state, candidate_class):
        group = state.members[member]
        rule = state.groups[group]
        if not _is_binding_cap(state, group, start, stop):
            continue
        if rule.visit != state.progress[0].visit:
            rule.visit, rule.room = state.progress[0].visit, tiled_gap(state, group, start, stop)
        if fullest < 0 or rule.room < state.groups[fullest].room:
            fullest = group
        if member + 1 == last or state.groups[state.members[member + 1]].limit != rule.limit:
            taken = min(room, state.groups[fullest].room)
            state.groups[fullest].room -= taken
            state.scratch[LOST_TO_LIMIT, rule.limit] += room - taken
            fullest, worst_loss = -1, max(worst_loss, state.scratch[LOST_TO_LIMIT, rule.limit])
    return worst_loss
