"""Tries every way to fill the slate, cutting off what is hopeless. Only this can show that there is none."""

from feedrank.jit import nonallocating
from feedrank.selection.constraints.bounds import is_hopeless
from feedrank.selection.constraints.state import (
    ANY_AMOUNT,
    FOUND,
    IMPOSSIBLE,
    IS_PINNED,
    NEXT_AT_LEVEL,
    OUT_OF_STEPS,
    POSITION_AT_LEVEL,
    ConstraintState,
    fits,
    has_steps,
    is_acceptable,
    lift,
    place,
)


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
def backtrack(state: ConstraintState, depth: int, deadline: int) -> int:
    """Fill the positions from `depth` on. The state is left full if FOUND, part filled if OUT_OF_STEPS."""
    levels, level = _order_positions(state, depth), 0
    order, tried = state.scratch[POSITION_AT_LEVEL], state.scratch[NEXT_AT_LEVEL]
    tried[0] = 0
    while level >= 0:
        if not has_steps(state, deadline):
            return OUT_OF_STEPS
        position, candidate_class = order[level], tried[level]
        lift(state, position)
        tried[level] += 1
        state.progress[0].steps += 1
        if candidate_class == len(state.classes):
            level -= 1
        elif fits(state, candidate_class, position):
            place(state, candidate_class, position)
            if level + 1 == levels:
                if is_acceptable(state):
                    return FOUND
            elif not is_hopeless(state):
                level += 1
                tried[level] = 0
    return IMPOSSIBLE
