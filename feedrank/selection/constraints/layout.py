"""Builds a `ConstraintState` from the limits and from which candidates count under each."""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.jit.keys import empty_slots, mix, number_keys, slot_of
from feedrank.selection.constraints.state import (
    CLASS,
    CONSTRAINT,
    EMPTY,
    GROUP,
    NO_PARTNER,
    PROGRESS,
    SCRATCH_ROWS,
    ConstraintState,
)

MAX_CELLS = 20_000_000

_TALLY = np.dtype([(name, np.int32) for name in ("limit", "supply", "carried", "last_candidate", "group")])


class Memberships(NamedTuple):
    """Candidate i counts under `limits[m]` in the group `keys[m]`, for m in `starts[i]:starts[i + 1]`."""

    starts: Array
    limits: Array
    keys: Array  # distinct across limits


class Carried(NamedTuple):
    """What earlier slates have counted against caps."""

    keys: Array
    distances: Array  # 1 for the previous page's last position; only a window reads it


@nonallocating
def _tally_members(memberships: Memberships, numbers: Array, tallies: Array) -> None:
    for candidate in range(len(memberships.starts) - 1):
        for member in range(memberships.starts[candidate], memberships.starts[candidate + 1]):
            tally = tallies[numbers[member]]
            if tally.supply and tally.last_candidate == candidate:
                numbers[member] = -1  # a list that names a value twice
                continue
            tally.limit, tally.last_candidate = memberships.limits[member], candidate
            tally.supply += 1


@allocating
def _number_carried(memberships: Memberships, numbers: Array, carried: Carried) -> Array:
    """Each carried entry's tally, or -1 if no candidate is in its group."""
    found = np.full(len(carried.keys), -1, np.int32)
    if len(found):
        slots = empty_slots(len(numbers))
        slot_numbers = np.full(len(slots), -1, np.int32)
        for member in range(len(numbers)):
            slot = slot_of(slots, memberships.keys[member])
            slots[slot], slot_numbers[slot] = memberships.keys[member], numbers[member]
        for entry in range(len(found)):
            found[entry] = slot_numbers[slot_of(slots, carried.keys[entry])]
    return found


@inline
def _can_bind(limits: Array, tallies: Array, number: int) -> bool:
    tally = tallies[number]
    limit = limits[tally.limit]
    if limit.is_floor:
        return bool(limit.bound > 0)
    return bool(min(tally.supply, limit.window or limit.stop - limit.start) + tally.carried > limit.bound)


@inline
def _add_group(limits: Array, limit: int, groups: Array, group: int, cell: int) -> int:
    source, target = limits[limit], groups[group]
    target.limit, target.constraint, target.is_floor = limit, source.constraint, source.is_floor
    target.bound, target.start, target.stop = source.bound, source.start, source.stop
    target.window, target.cell, target.partner, target.reach = source.window, cell, NO_PARTNER, source.reach
    target.is_grouped = source.is_grouped
    return int(cell + (source.stop if source.window else 1))


@allocating
def _make_groups(limits: Array, tallies: Array, size: int) -> tuple[Array, Array, int, int]:
    """(groups, their supply, how many are floors, cells). Groups whose cap cannot be reached are left out."""
    groups, supply = (
        np.zeros(len(tallies) + len(limits), GROUP),
        np.zeros(len(tallies) + len(limits), np.int64),
    )
    has_members, count, floors, cell = np.zeros(len(limits), np.bool_), 0, 0, 0
    for number in range(len(tallies)):
        tallies[number].group, has_members[tallies[number].limit] = -1, True
    for limit in range(len(limits)):
        if limits[limit].is_floor and not limits[limit].is_grouped and not has_members[limit]:
            cell, count = _add_group(limits, limit, groups, count, cell), count + 1
    for is_floor in (1, 0):
        for number in range(len(tallies)):
            tally = tallies[number]
            source = limits[tally.limit]
            if (
                source.is_floor == is_floor
                and source.partner == NO_PARTNER
                and _can_bind(limits, tallies, number)
            ):
                tally.group, supply[count] = count, tally.supply
                cell, count = _add_group(limits, tally.limit, groups, count, cell), count + 1
        floors = count if is_floor else floors
    for limit in range(len(limits)):  # also without members, since the previous page may have had one
        if limits[limit].partner != NO_PARTNER:
            cell = _add_group(limits, limit, groups, count, cell) + size + 1
            groups[count].partner = count + limits[limit].partner - limit  # partners are neighbours
            for number in range(len(tallies)):
                tallies[number].group = count if tallies[number].limit == limit else tallies[number].group
            count += 1
    return groups[:count], supply, floors, cell


@allocating
def _make_classes(memberships: Memberships, member_groups: Array) -> tuple[Array, Array, Array]:
    """(each candidate's class, the classes, their groups)"""
    starts = memberships.starts
    signatures = np.empty(len(starts) - 1, np.int64)
    for candidate in range(len(signatures)):
        signature = 0
        for member in range(starts[candidate], starts[candidate + 1]):
            if member_groups[member] >= 0:
                signature ^= mix(0, member_groups[member])
        signatures[candidate] = signature or 1
    class_of, count = number_keys(signatures)
    classes, members, filled = np.zeros(count + 1, CLASS), np.empty(len(member_groups), np.int32), 0
    for candidate in range(len(signatures)):
        candidate_class = classes[class_of[candidate]]
        if candidate_class.stock == 0:
            candidate_class.first = filled
            for member in range(starts[candidate], starts[candidate + 1]):
                members[filled] = member_groups[member]
                filled += member_groups[member] >= 0
            candidate_class.last = filled
        candidate_class.stock += 1
    return class_of, classes, members[:filled]


@inline
def _carry(state: ConstraintState, group: int, distance: int) -> None:
    rule = state.groups[group]
    for cell in range(rule.cell, rule.cell + (min(rule.window - distance, rule.stop) if rule.window else 1)):
        state.counts[cell] = min(state.counts[cell] + 1, rule.bound)  # an earlier excess is not this slate's


@nonallocating
def _carry_to_partner(state: ConstraintState, group: int, key: int, carried: Carried) -> None:
    rule = state.groups[group]
    for entry in range(len(carried.keys)):
        if carried.keys[entry] == key:
            for position in range(min(rule.reach - carried.distances[entry] + 1, len(state.slate))):
                state.counts[state.groups[rule.partner].cell + 1 + position] += 1


@inline
def _credit_lack(state: ConstraintState, group: int, supply: int) -> None:
    """Count a floor's missing members as present, so that meeting the rest is meeting it as far as can be."""
    rule = state.groups[group]
    if rule.window == 0 and supply < rule.bound:
        state.counts[rule.cell] = rule.bound - supply
        state.constraints[rule.constraint].lacking += rule.bound - supply


@allocating
def lay_out(
    limits: Array, constraints: int, memberships: Memberships, carried: Carried, size: int
) -> ConstraintState:
    """An empty state. Raises MemoryError past MAX_CELLS."""
    numbers, distinct = number_keys(memberships.keys)
    carried_numbers, tallies = _number_carried(memberships, numbers, carried), np.zeros(distinct, _TALLY)
    _tally_members(memberships, numbers, tallies)
    for number in carried_numbers:
        if number >= 0:
            tallies[number].carried += 1
    groups, supply, floors, cell_count = _make_groups(limits, tallies, size)
    if cell_count > MAX_CELLS:
        raise MemoryError
    for member in range(len(numbers)):
        numbers[member] = tallies[numbers[member]].group if numbers[member] >= 0 else -1
    class_of, classes, members = _make_classes(memberships, numbers)
    state = ConstraintState(
        class_of,
        classes,
        members,
        groups,
        floors,
        np.zeros(cell_count, np.int32),
        np.zeros(constraints, CONSTRAINT),
        np.full(size, EMPTY, np.int32),
        np.full(size, EMPTY, np.int32),
        np.full(len(classes) + 1, True),
        np.zeros((SCRATCH_ROWS, max(size + 1, len(limits), 8)), np.int32),
        np.zeros(1, PROGRESS),
    )
    for entry in range(len(carried_numbers)):
        if carried_numbers[entry] >= 0 and tallies[carried_numbers[entry]].group >= 0:
            _carry(state, tallies[carried_numbers[entry]].group, carried.distances[entry])
    for group in range(floors, len(groups)):
        if groups[group].partner != NO_PARTNER:
            _carry_to_partner(state, group, limits[groups[group].limit].key, carried)
    for group in range(floors):
        _credit_lack(state, group, supply[group])
    return state
