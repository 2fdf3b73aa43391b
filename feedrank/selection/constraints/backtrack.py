"""Tries every way to fill the slate, cutting off what is hopeless. Only this can show that there is none."""

from feedrank.jit import inline, nonallocating
from feedrank.jit.keys import mix
from feedrank.selection.constraints.bounds import is_hopeless
from feedrank.selection.constraints.state import (
    ANY_AMOUNT,
    FOUND,
    IMPOSSIBLE,
    IS_LIKE_LEVEL_BEFORE,
    IS_PINNED,
    NEXT_AT_LEVEL,
    NO_PARTNER,
    OUT_OF_STEPS,
    POSITION_AT_LEVEL,
    ConstraintState,
    fits,
    groups_of,
    has_steps,
    in_stock,
    is_acceptable,
    lift,
    place,
)
from feedrank.selection.constraints.supply import is_active

_NO_TWIN = -1


@nonallocating
def _order_positions(state: ConstraintState, depth: int) -> int:
    """Pinned positions first, as they have the fewest choices. Returns how many positions are open."""
    is_pinned, order, count = state.scratch[IS_PINNED], state.scratch[POSITION_AT_LEVEL], 0
    is_pinned[:] = 0
    for group in range(state.floors):
        rule = state.groups[group]
        if rule.stop - rule.start == 1 and state.constraints[rule.constraint].allowed < ANY_AMOUNT:
            is_pinned[rule.start] = 1
    for wanted in (1, 0):
        for position in range(depth, state.progress[0].length):
            if is_pinned[position] == wanted:
                order[count] = position
                count += 1
    return count


@nonallocating
def _mark_like_levels(state: ConstraintState, levels: int) -> None:
    """Positions that count alike are filled in the order of the classes, and not in every other order too."""
    order, is_like = state.scratch[POSITION_AT_LEVEL], state.scratch[IS_LIKE_LEVEL_BEFORE]
    is_like[:] = 1
    for group in range(len(state.groups)):
        rule = state.groups[group]
        if not is_active(state, group):
            continue
        if rule.window or (rule.partner != NO_PARTNER and rule.reach < len(state.slate)):
            is_like[:] = 0
            return
        for level in range(1, levels * (rule.start > 0 or rule.stop < state.progress[0].length)):
            is_like[level] &= (rule.start <= order[level] < rule.stop) == (
                rule.start <= order[level - 1] < rule.stop
            )
    state.progress[0].steps += len(state.groups)


@nonallocating
def _find_twins(state: ConstraintState) -> None:
    """Gives a class an earlier one that differs only under rules that are left out, if it finds one."""
    classes = state.classes
    for candidate_class in range(len(classes)):
        classes[candidate_class].latest = _NO_TWIN
    for candidate_class in range(len(classes)):
        signature = 0
        for member in groups_of(state, candidate_class):
            signature ^= mix(0, state.members[member]) * is_active(state, state.members[member])
        bucket = classes[signature % len(classes)]
        is_twin = bucket.latest != _NO_TWIN and classes[bucket.latest].signature == signature
        classes[candidate_class].twin = bucket.latest if is_twin else _NO_TWIN
        classes[candidate_class].signature, bucket.latest = signature, candidate_class
    state.progress[0].steps += len(state.members)


@inline
def _has_twin_in_stock(state: ConstraintState, candidate_class: int) -> bool:
    twin = state.classes[candidate_class].twin
    return bool(twin != _NO_TWIN and in_stock(state, twin))


@nonallocating
def backtrack(state: ConstraintState, depth: int, deadline: int) -> int:
    """Fill the positions from `depth` on. The state is left full if FOUND, part filled if OUT_OF_STEPS."""
    levels, level = _order_positions(state, depth), 0
    order, tried = state.scratch[POSITION_AT_LEVEL], state.scratch[NEXT_AT_LEVEL]
    tried[0] = 0
    _mark_like_levels(state, levels)
    _find_twins(state)
    while level >= 0:
        if not has_steps(state, deadline):
            return OUT_OF_STEPS
        position, candidate_class = order[level], tried[level]
        lift(state, position)
        tried[level] += 1
        state.progress[0].steps += 1
        if candidate_class == len(state.classes):
            level -= 1
        elif not _has_twin_in_stock(state, candidate_class) and fits(state, candidate_class, position):
            place(state, candidate_class, position)
            if level + 1 == levels:
                if is_acceptable(state):
                    return FOUND
            elif not is_hopeless(state):
                level += 1
                tried[level] = candidate_class * state.scratch[IS_LIKE_LEVEL_BEFORE, level]
    return IMPOSSIBLE
