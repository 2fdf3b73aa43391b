"""Which classes of candidate may take the next position.

A hopeful pass checks only what must hold at once. If it ends with every constraint met, no pick was wrong,
and the request has paid for no search. Otherwise the constraints are settled, and a careful pass admits a
class only once it has a whole feasible slate to show for it.
"""

import numpy as np

from feedrank.jit import Array, inline, nonallocating
from feedrank.jit.keys import mix
from feedrank.selection.constraints.bounds import is_hopeless
from feedrank.selection.constraints.settle import STEPS_FOR_ONE_PICK, complete
from feedrank.selection.constraints.state import (
    ANY_AMOUNT,
    FOUND,
    SLATE_OF_DRAW,
    ConstraintState,
    cells,
    fits,
    groups_of,
    has_steps,
    is_member,
    lift,
    place,
    span,
)


@nonallocating
def open_position(state: ConstraintState, position: int) -> None:
    for candidate_class in range(len(state.classes)):
        state.barred[candidate_class] = not fits(state, candidate_class, position)


@inline
def _is_short(state: ConstraintState, group: int, position: int) -> bool:
    rule, short = state.groups[group], False
    if rule.is_floor and state.constraints[rule.constraint].allowed < ANY_AMOUNT:
        first, last = cells(state, group, position)
        for cell in range(first, last):
            short |= state.counts[cell] < rule.bound
    return short


@nonallocating
def floor_served(state: ConstraintState, candidate_class: int, position: int) -> int:
    """The constraint of highest priority that this class would bring closer to a floor here, or -1."""
    served = -1
    for member in groups_of(state, candidate_class):
        constraint = state.groups[state.members[member]].constraint
        if _is_short(state, state.members[member], position) and (served < 0 or constraint < served):
            served = constraint
    return served


@inline
def _is_due(state: ConstraintState, group: int, position: int) -> bool:
    """Whether a floor that must be met needs every position that it has left."""
    rule, is_due = state.groups[group], False
    if state.constraints[rule.constraint].allowed == 0:
        first, last = cells(state, group, position)
        for cell in range(first, last):
            is_due |= rule.bound - state.counts[cell] >= span(state, group, cell)[1] - position
    return is_due


@nonallocating
def _bar_all_but_the_due(state: ConstraintState, position: int) -> None:
    for group in range(state.floors):
        if _is_due(state, group, position):
            for candidate_class in range(len(state.classes)):
                state.barred[candidate_class] = state.barred[candidate_class] or not is_member(
                    state, candidate_class, group
                )


@nonallocating
def _can_follow(state: ConstraintState, candidate_class: int, position: int) -> bool:
    if candidate_class == state.feasible_slate[position]:
        return True
    place(state, candidate_class, position)
    verdict = complete(state, position + 1, STEPS_FOR_ONE_PICK)
    lift(state, position)
    return verdict == FOUND


@nonallocating
def _bar_fillers(state: ConstraintState, position: int) -> None:
    """If even a candidate that no cap counts would be hopeless here, so is any that serves no floor."""
    place(state, len(state.classes) - 1, position)
    state.classes[-1].used = 0
    hopeless = is_hopeless(state)
    state.classes[-1].used = 1
    lift(state, position)
    if hopeless:
        for candidate_class in range(len(state.classes)):
            state.barred[candidate_class] = (
                state.barred[candidate_class] or floor_served(state, candidate_class, position) < 0
            )


@nonallocating
def admits(state: ConstraintState, candidate_class: int, position: int, careful: bool, refusals: int) -> bool:
    """Whether the best candidate so far may be picked. If not, its class is barred, and maybe others."""
    _bar_all_but_the_due(state, position)
    if state.barred[candidate_class] or not careful:
        return not state.barred[candidate_class]
    if _can_follow(state, candidate_class, position):
        return True
    state.barred[candidate_class] = True
    state.progress[0].steps += len(state.class_of) // 4  # the candidates will be scanned again
    if refusals == 0:
        _bar_fillers(state, position)
    if refusals >= 8 and not has_steps(state, state.progress[0].budget):
        for other in range(len(state.classes)):
            state.barred[other] |= other != state.feasible_slate[position]
    return False


@inline
def _copy(source: Array, target: Array, length: int) -> None:
    for index in range(length):
        target[index] = source[index]


@nonallocating
def draw(state: ConstraintState, position: int, weights: Array, taken: Array, seed: int) -> tuple[int, float]:
    """Draw by weight among the candidates with which the slate can be completed: (candidate, its chance).

    The winner of a race of exponential clocks is drawn in proportion to its weight. Which classes are
    admitted never depends on who leads the race, so the chance is exact. With nothing to draw, the
    candidate is -1.
    """
    for candidate_class in range(len(state.classes)):
        state.classes[candidate_class].leader, state.classes[candidate_class].weight = -1, 0.0
    for candidate in range(len(state.class_of)):
        if weights[candidate] > 0 and not taken[candidate]:
            record = state.classes[state.class_of[candidate]]
            uniform = ((mix(mix(seed, position), candidate) >> 11) % 2**53 + 0.5) / 2**53
            clock = -np.log(uniform) / weights[candidate]
            if record.leader < 0 or clock < record.clock:
                record.leader, record.clock = candidate, clock
            record.weight += weights[candidate]
    winner, earliest, total = -1, np.inf, 0.0
    for candidate_class in range(len(state.classes)):
        record = state.classes[candidate_class]
        if (
            record.leader >= 0
            and not state.barred[candidate_class]
            and _can_follow(state, candidate_class, position)
        ):
            total += record.weight
            if record.clock < earliest:
                winner, earliest = record.leader, record.clock
                _copy(state.feasible_slate, state.scratch[SLATE_OF_DRAW], len(state.feasible_slate))
    if winner < 0:
        return -1, 0.0
    _copy(state.scratch[SLATE_OF_DRAW], state.feasible_slate, len(state.feasible_slate))
    return winner, weights[winner] / total
