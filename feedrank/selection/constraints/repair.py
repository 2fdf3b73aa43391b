"""Finds an acceptable slate by local search: quick where one exists, but it can never show that none does.

Each move mends one broken counter, by another class at one position or by a swap of two. A constraint that
stays broken gains weight (Morris's breakout method, 1993), which lifts the search out of dead ends.
"""

from feedrank.jit import inline, nonallocating
from feedrank.jit.keys import mix
from feedrank.selection.constraints.state import (
    EMPTY,
    NO_PARTNER,
    ConstraintState,
    all_cells,
    excess,
    has_steps,
    in_stock,
    is_member,
    lift,
    partners_near,
    place,
    span,
)


@inline
def _random_below(state: ConstraintState, stop: int) -> int:
    """The same sequence for every request, so that a slate can be reproduced."""
    state.progress[0].random += 1
    return int((((mix(0, state.progress[0].random) >> 8) & 0xFFFFFFFF) * stop) >> 32)


@inline
def _cost(state: ConstraintState) -> int:
    cost = 0
    for constraint in range(len(state.constraints)):
        cost += state.constraints[constraint].weight * excess(state, constraint)
    state.progress[0].steps += len(state.constraints) // 8
    return cost


@nonallocating
def _troubled_position(state: ConstraintState, depth: int) -> int:
    """A position where a change could mend some broken counter; now and then, any position."""
    anywhere = depth + _random_below(state, state.progress[0].length - depth)
    chosen_group, chosen_cell, broken = -1, -1, 0
    for group in range(len(state.groups)):
        rule = state.groups[group]
        first, last = all_cells(state, group) if excess(state, rule.constraint) else (0, 0)
        for cell in range(first, last):
            if state.counts[cell] < rule.bound if rule.is_floor else state.counts[cell] > rule.bound:
                broken += 1
                if _random_below(state, broken) == 0:
                    chosen_group, chosen_cell = group, cell
        if rule.partner != NO_PARTNER and excess(state, rule.constraint):
            broken += 1
            chosen_group = group if _random_below(state, broken) == 0 else chosen_group
        state.progress[0].steps += 1 + max(0, last - first) // 4
    if chosen_group < 0 or _random_below(state, 10) == 0:
        return anywhere
    rule, chosen, options = state.groups[chosen_group], anywhere, 0
    is_apart = rule.partner != NO_PARTNER
    start, stop = (0, state.progress[0].length) if is_apart else span(state, chosen_group, chosen_cell)
    for position in range(max(start, depth), stop):
        if is_apart and not partners_near(state, chosen_group, position):
            continue
        if is_member(state, state.slate[position], chosen_group) != rule.is_floor:
            options += 1
            if _random_below(state, options) == 0:
                chosen = position
    return chosen


@nonallocating
def _move(state: ConstraintState, depth: int, position: int, move: int) -> int:
    """Make a move, and return the move that undoes it. Moves are numbered: classes, then swaps."""
    held = lift(state, position)
    if move < len(state.classes):
        place(state, move, position)
        return held
    other = depth + move - len(state.classes)
    place(state, lift(state, other), position)
    place(state, held, other)
    return move


@nonallocating
def _improve(state: ConstraintState, depth: int, position: int, cost: int) -> int:
    """Make the first move that lowers the cost, or else the least harmful. Returns the new cost."""
    classes, held = len(state.classes), state.slate[position]
    moves = classes + state.progress[0].length - depth
    offset, best, best_cost, ties = _random_below(state, moves), -1, 0, 0
    for turn in range(moves):
        move = (turn + offset) % moves
        incoming = move if move < classes else state.slate[depth + move - classes]
        if incoming == held or (move < classes and not in_stock(state, move)):
            continue
        undo = _move(state, depth, position, move)
        new_cost = _cost(state)
        if new_cost < cost:
            return new_cost
        _move(state, depth, position, undo)
        ties = 1 if best < 0 or new_cost < best_cost else ties + (new_cost == best_cost)
        if best < 0 or new_cost < best_cost or (new_cost == best_cost and _random_below(state, ties) == 0):
            best, best_cost = move, new_cost
    if best >= 0 and (best_cost == cost or _random_below(state, 4) == 0):
        _move(state, depth, position, best)
    for constraint in range(len(state.constraints)):
        state.constraints[constraint].weight += excess(state, constraint) > 0
    return _cost(state)


@nonallocating
def repair(state: ConstraintState, depth: int, deadline: int) -> bool:
    """Change the full `state.slate`, from `depth` on, until it is acceptable."""
    for constraint in range(len(state.constraints)):
        state.constraints[constraint].weight = 2
    cost = _cost(state)
    while cost and has_steps(state, deadline):
        cost = _improve(state, depth, _troubled_position(state, depth), cost)
    return cost == 0


@nonallocating
def lay_feasible_slate(state: ConstraintState, depth: int) -> None:
    """Fill the slate from `depth` on with the feasible slate, and any gaps with whatever is in stock."""
    length, candidate_class = state.progress[0].length, 0
    for position in range(depth, length):
        if state.feasible_slate[position] != EMPTY and in_stock(state, state.feasible_slate[position]):
            place(state, state.feasible_slate[position], position)
    displaced = state.feasible_slate[depth - 1] if depth else EMPTY
    for position in range(depth, length):
        if state.slate[position] == EMPTY:
            while not in_stock(state, candidate_class):
                candidate_class += 1
            place(
                state,
                displaced if displaced != EMPTY and in_stock(state, displaced) else candidate_class,
                position,
            )
