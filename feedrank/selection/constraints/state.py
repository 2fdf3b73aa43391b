"""Every rule as counters, and a slate being built against them.

A *limit* is a cap or a floor on how many of a group's members stand in a range of positions, or in every run
of `window` positions in it. A pin is a floor of 1 on one position. Limits that are kept or given up together
share a *constraint*; constraint 0 holds the hard caps, and the others follow in order of priority. Candidates
in the same groups are of one *class*: the rules cannot tell them apart, so the state deals in classes.

Two limits can also be *partners*, whose members must stand over `reach` positions apart. Such a group has
no range, and so counts nothing itself. After its own cell it has one for each position, which counts the
partner's members within reach of it.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, inline, nonallocating

LIMIT = np.dtype(
    [
        (name, np.int64)
        for name in ("constraint", "is_floor", "is_grouped", "bound", "start", "stop", "window")
    ]
    + [(name, np.int64) for name in ("partner", "reach", "key")]  # `key` is that of a partner's one group
)
GROUP = np.dtype(
    [
        (name, np.int32)
        for name in ("limit", "constraint", "is_floor", "bound", "start", "stop", "window", "cell")
    ]
    + [("partner", np.int32), ("reach", np.int32), ("is_grouped", np.int32)]
    + [("room", np.int32), ("visit", np.int32)]  # scratch for `supply`
)
CLASS = np.dtype(
    [(name, np.int32) for name in ("first", "last", "stock", "used")]  # its groups are members[first:last]
    + [("room", np.int32)]  # scratch for `supply`
    + [("leader", np.int32), ("clock", np.float64), ("weight", np.float64)]  # scratch for a draw
    + [("signature", np.int64), ("twin", np.int32), ("latest", np.int32)]  # scratch for `backtrack`
)
CONSTRAINT = np.dtype(
    [
        ("overflow", np.int64),  # how far its caps are exceeded
        ("shortfall", np.int64),  # how far its floors are from being met
        ("allowed", np.int64),  # how much of the two together is accepted
        ("lacking", np.int64),  # how many members its floors lack among all the candidates
        ("verdict", np.int64),  # of the search for a slate that meets it
        ("settled", np.int64),  # in `relaxation`: what `allowed` goes back to
        ("weight", np.int64),  # in `repair`: how much its excess costs
        ("gap", np.int64),  # in `bounds`: a count of what it still needs
    ]
)
PROGRESS = np.dtype(
    [(name, np.int64) for name in ("length", "steps", "budget", "visit", "random", "is_settled")]
)

EMPTY = -1
ANY_AMOUNT = 1 << 40
LIFTED = 1 << 30  # added to a cap's bound while it is left out. No rule's bound is as high
FOUND, IMPOSSIBLE, OUT_OF_STEPS = range(3)
NO_CAP = NO_PARTNER = -1

# The rows of `scratch`. They share one array because compiled code copies each array's header at every call.
SCRATCH_ROWS = 8
(
    OPEN_BEFORE,  # by position: how many of those before it are empty
    IS_PINNED,  # by position
    LOST_TO_LIMIT,  # by limit: candidates that its caps have no room for
    WITH_BENEFIT,  # by benefit (see `bounds`): how many candidates bring it
    POSITION_AT_LEVEL,  # by level of `backtrack`: the position that it fills...
    NEXT_AT_LEVEL,  # ...the class that it tries next...
    IS_LIKE_LEVEL_BEFORE,  # ...and whether the rules can tell the two positions apart
    SLATE_OF_DRAW,  # the feasible slate that follows from the leader of a draw
) = range(SCRATCH_ROWS)


class ConstraintState(NamedTuple):
    class_of: Array  # for each candidate
    classes: Array  # the last is a blank, in no group and with no stock, for asking "would any filler do?"
    members: Array
    groups: Array  # floors come first
    floors: int
    counts: Array  # a group has one cell, or with a window one for the run that ends at each position
    constraints: Array
    slate: Array  # a class or EMPTY at each position
    feasible_slate: Array  # a whole slate that meets every constraint as far as it is allowed
    barred: Array  # whether each class is kept from the position being filled; then one that always is
    scratch: Array
    progress: Array  # one record


@inline
def cells(state: ConstraintState, group: int, position: int) -> tuple[int, int]:
    """The range of the group's cells that count this position."""
    rule = state.groups[group]
    if not rule.start <= position < rule.stop:
        return 0, 0
    if rule.window == 0:
        return int(rule.cell), int(rule.cell + 1)
    if rule.is_floor:  # only whole runs can fall short
        last = min(position + rule.window, state.progress[0].length)
        return int(rule.cell + max(position, rule.window - 1)), int(rule.cell + last)
    return int(rule.cell + position), int(rule.cell + min(position + rule.window, rule.stop))


@inline
def all_cells(state: ConstraintState, group: int) -> tuple[int, int]:
    rule = state.groups[group]
    if rule.window == 0:
        return int(rule.cell), int(rule.cell + 1)
    if rule.is_floor:
        return int(rule.cell + rule.window - 1), int(rule.cell + state.progress[0].length)
    return int(rule.cell), int(rule.cell + rule.stop)


@inline
def span(state: ConstraintState, group: int, cell: int) -> tuple[int, int]:
    """The positions of the slate that a cell counts."""
    rule = state.groups[group]
    start, stop = int(rule.start), int(rule.stop)
    if rule.window:
        stop = cell - rule.cell + 1
        start = max(0, stop - rule.window)
    length = state.progress[0].length
    return min(start, length), min(stop, length)


@inline
def groups_of(state: ConstraintState, candidate_class: int) -> range:
    """Indices into `state.members`."""
    return range(state.classes[candidate_class].first, state.classes[candidate_class].last)


@inline
def is_member(state: ConstraintState, candidate_class: int, group: int) -> bool:
    found = False
    for member in groups_of(state, candidate_class):
        found |= state.members[member] == group
    return found


@inline
def in_stock(state: ConstraintState, candidate_class: int) -> bool:
    return bool(state.classes[candidate_class].used < state.classes[candidate_class].stock)


@inline
def partners_near(state: ConstraintState, group: int, position: int) -> int:
    rule = state.groups[group]
    return 0 if rule.partner == NO_PARTNER else int(state.counts[rule.cell + 1 + position])


@nonallocating
def _count_for_partner(state: ConstraintState, group: int, position: int, change: int) -> int:
    """Returns the steps that it took."""
    rule = state.groups[group]
    state.constraints[rule.constraint].overflow += change * partners_near(state, group, position)
    first, last = max(0, position - rule.reach), min(len(state.slate), position + rule.reach + 1)
    cell = state.groups[rule.partner].cell + 1
    for other in range(first, last):
        state.counts[cell + other] += change * (other != position)
    return int(last - first) // 4


@nonallocating
def _count(state: ConstraintState, candidate_class: int, position: int, change: int) -> None:
    steps = 1
    for member in groups_of(state, candidate_class):
        group = state.members[member]
        rule = state.groups[group]
        first, last = cells(state, group, position)
        for cell in range(first, last):
            higher = max(state.counts[cell], state.counts[cell] + change)
            state.counts[cell] += change
            if rule.is_floor:
                state.constraints[rule.constraint].shortfall -= change * (higher <= rule.bound)
            else:
                state.constraints[rule.constraint].overflow += change * (higher > rule.bound)
        steps += 1 + max(0, last - first) // 4
        if rule.partner != NO_PARTNER:
            steps += _count_for_partner(state, group, position, change)
    state.classes[candidate_class].used += change
    state.progress[0].steps += steps


@inline
def place(state: ConstraintState, candidate_class: int, position: int) -> None:
    state.slate[position] = candidate_class
    _count(state, candidate_class, position, 1)


@inline
def lift(state: ConstraintState, position: int) -> int:
    candidate_class = int(state.slate[position])
    if candidate_class != EMPTY:
        state.slate[position] = EMPTY
        _count(state, candidate_class, position, -1)
    return candidate_class


@nonallocating
def lift_from(state: ConstraintState, depth: int) -> None:
    for position in range(depth, len(state.slate)):
        lift(state, position)


@inline
def excess(state: ConstraintState, constraint: int) -> int:
    """By how much the slate misses the constraint, beyond what is allowed."""
    record = state.constraints[constraint]
    return int(max(0, record.overflow + record.shortfall - record.allowed))


@inline
def is_acceptable(state: ConstraintState) -> bool:
    total = 0
    for constraint in range(len(state.constraints)):
        total += excess(state, constraint)
    return total == 0


@inline
def is_full(state: ConstraintState, group: int, position: int) -> bool:
    """Whether one more member here would break its cap, or stand too near its partner."""
    first, last = cells(state, group, position)
    for cell in range(first, last):
        if state.counts[cell] >= state.groups[group].bound:
            return True
    return partners_near(state, group, position) > 0


@inline
def breaking_cap(state: ConstraintState, candidate_class: int, position: int) -> int:
    """A limit whose cap has no room for this class here, or NO_CAP."""
    for member in groups_of(state, candidate_class):
        group = state.members[member]
        rule = state.groups[group]
        constraint = state.constraints[rule.constraint]
        if (
            not rule.is_floor
            and constraint.overflow >= constraint.allowed
            and is_full(state, group, position)
        ):
            return int(rule.limit)
    return NO_CAP


@inline
def fits(state: ConstraintState, candidate_class: int, position: int) -> bool:
    return in_stock(state, candidate_class) and breaking_cap(state, candidate_class, position) == NO_CAP


@nonallocating
def set_length(state: ConstraintState, length: int) -> None:
    """Aim for a slate of this length. The state must be empty."""
    state.progress[0].length = length
    for constraint in range(len(state.constraints)):
        state.constraints[constraint].shortfall = 0
    for group in range(state.floors):
        rule = state.groups[group]
        first, last = all_cells(state, group)
        for cell in range(first, last):
            state.constraints[rule.constraint].shortfall += max(0, rule.bound - state.counts[cell])


@inline
def has_steps(state: ConstraintState, deadline: int) -> bool:
    return bool(state.progress[0].steps < deadline)
