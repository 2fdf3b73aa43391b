"""Before the search: which candidates are lifted, and which may take no more positions."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.engine.found_members import Found
from feedrank.engine.goals.accounts import (
    NEARLY_ALL,
    Accounts,
    ceiling_at,
    group_key,
    list_for_sync,
    positions_expected,
    pressure_of,
    price_at,
    slot_for,
    state_of,
    step_for,
)
from feedrank.engine.items.columns import Columns, values_of
from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.jit.arrays import falling_order, joined
from feedrank.jit.keys import contains, empty_slots, mix, slot_of
from feedrank.jit.prefetch import prefetch
from feedrank.rules.compile.columns import NO_COLUMN
from feedrank.rules.compile.plan import NO_ROW
from feedrank.selection.constraints.layout import Carried

_POSITIONS_FOR_A_RESTRAINED_LIFT = 10
_BENEFIT_OF_THE_DOUBT = 3  # sightings, so that a rare group is not given up on too soon
_FAR_FROM_ROUNDING = 1e-9


class Members(NamedTuple):
    """An entry for each candidate in each of its groups."""

    candidates: Array
    slots: Array  # at first the groups' keys. -1 for a group past the limit, and -2 for a second mention


@nonallocating
def _list_members(
    columns: Columns, eligible: EligibleCandidates, goals: Array, goal: int, into: Members
) -> int:
    """Writes as many as `into` has room for, and returns how many there are."""
    matched, column, salt = eligible.matches[goals[goal].predicate], goals[goal].column, goals[goal].salt
    count, room = 0, len(into.slots)
    for index in range(len(eligible.indices)):
        source = eligible.indices[index]
        if matched[source] and column == NO_COLUMN:
            into.candidates[count], into.slots[count], count = index, salt, count + 1
        elif matched[source]:
            for value in values_of(columns, eligible.facts[source].row, column):
                if count < room:
                    into.candidates[count], into.slots[count] = index, group_key(salt, value.key)
                count += value.key != 0
    return count


@inline
def _bound(eligible: EligibleCandidates, row: int, fixed: float, source: int, if_unknown: float) -> float:
    number = fixed if row == NO_ROW else eligible.numbers[row, source]
    return if_unknown if row != NO_ROW and number != number else 0.0 if number < 0 else number


@nonallocating
def _visit(
    accounts: Accounts, eligible: EligibleCandidates, goals: Array, goal: int, members: Members, is_real: bool
) -> None:
    """Where a group's items disagree about its bounds, the highest min and the lowest max stand."""
    rule, rows = goals[goal], accounts.rows
    state = accounts.states[state_of(accounts, rule.salt)]
    first, state.visit = state.visit + 1, state.visit + 1 + len(eligible.indices)
    state.sightings += is_real
    for key in members.slots:
        prefetch(rows, key & (len(rows) - 1))
    for member in range(len(members.slots)):
        index = members.candidates[member]
        slot = members.slots[member] = slot_for(accounts, members.slots[member], rule.salt)
        if slot < 0:
            continue
        row, source = rows[slot], eligible.indices[index]
        if row.visit == first + index:
            members.slots[member] = -2
            continue
        least = _bound(eligible, rule.least_row, rule.least, source, 0.0)
        most = _bound(eligible, rule.most_row, rule.most, source, np.inf)
        if row.visit < first:
            row.members, row.least, row.example = 0, least, eligible.facts[source].key
            row.most = row.most if most == np.inf and row.is_known and row.most == row.most else most
        row.least, row.most = least if least > row.least else row.least, most if most < row.most else row.most
        row.visit, row.offered = first + index, row.offered + (is_real and row.members < rule.span)
        row.members = min(rule.span, row.members + 1)
        if is_real and not row.is_known:
            row.is_known, row.first_request = True, state.sightings - 1
            list_for_sync(accounts, slot)


@nonallocating
def _price(
    accounts: Accounts, goals: Array, goal: int, members: Members, lifts: Array, restrained: Array
) -> int:
    """A group that cannot be given what it is owed is marked in `restrained`. Returns how many are."""
    rule, number, count = goals[goal], state_of(accounts, goals[goal].salt), 0
    state, last_owed, step = accounts.states[number], -1.0, 0.0
    scale = positions_expected(accounts.states, number, rule.span) if state.min_is_share else 1.0
    for member in range(len(members.slots)):
        slot = members.slots[member]
        if slot < 0 or not accounts.rows[slot].least * scale > accounts.rows[slot].delivered:
            continue
        row, owed = accounts.rows[slot], accounts.rows[slot].least * scale
        sightings = state.sightings - row.first_request if row.is_known else 0
        supply = (row.offered + _BENEFIT_OF_THE_DOUBT) * state.remaining
        row.is_restrained = state.is_overbooked or (owed * NEARLY_ALL - row.delivered) * sightings > supply
        if row.is_restrained:
            restrained[members.candidates[member]], count = True, count + 1
            continue
        if owed != last_owed:
            last_owed, step = owed, step_for(owed)
        index, price = (
            members.candidates[member],
            price_at(pressure_of(accounts, number, slot), step, rule.max_lift),
        )
        lifts[index] = min(rule.max_lift, lifts[index] + price)
    return count


@allocating
def _lift_a_few(relevance: Array, restrained: Array, span: int, max_lift: float, lifts: Array) -> None:
    """The best of those that would not be shown anyway. Lifting them all would fill the feed with them."""
    left = (span - 1) // _POSITIONS_FOR_A_RESTRAINED_LIFT + 1
    for index in falling_order(relevance[: len(lifts)])[span:]:
        if left and restrained[index]:
            lifts[index], left = max_lift, left - 1


@inline
def _allowance(accounts: Accounts, number: int, slot: int, span: int) -> tuple[float, float]:
    """(what this worker may give now, how much more the store may have for it)"""
    state, row = accounts.states[number], accounts.rows[slot]
    if state.max_is_share:
        return np.floor(row.most * (state.own_positions + span) + _FAR_FROM_ROUNDING) + row.lease, 0.0
    spare = ceiling_at(row.most, state.elapsed) - row.taken
    return row.lease + min(0.0, spare), max(0.0, spare)


@allocating
def _cap(
    accounts: Accounts,
    goals: Array,
    goal: int,
    members: Members,
    is_real: bool,
    found: Found,
    used: list[int],
) -> bool:
    """A group with little left is put under a cap of the whole span, of which `used` takes up the rest.

    Returns whether a lease is too small, where the store may have more.
    """
    rule, number, needs_lease = goals[goal], state_of(accounts, goals[goal].salt), False
    capped = empty_slots(len(members.slots))
    for member in range(len(members.slots)):
        index, slot, allowed, key = int(np.int64(members.candidates[member])), members.slots[member], 0.0, 0
        if slot >= 0:
            (allowed, spare), key = _allowance(accounts, number, slot, rule.span), accounts.rows[slot].key
            allowed += 0.0 if is_real else spare
            if allowed >= accounts.rows[slot].members:
                continue
            if is_real:
                needs_lease |= spare > 0
                list_for_sync(accounts, slot)
        if allowed >= 1:
            found.append((index, rule.limit, key))
            for _ in range((rule.span - int(allowed)) * (not contains(capped, key))):
                used.append(key)
            capped[slot_of(capped, key)] = key
        elif slot != -2:
            found.append((index, rule.limit + 1, mix(rule.salt, 0)))
    return needs_lease


class Offers(NamedTuple):
    lifts: Array  # [goal, candidate]
    members: Members  # of all the goals
    ends: Array  # where each goal's members end
    carried: Carried
    needs_lease: bool


@allocating
def make_offers(
    columns: Columns,
    eligible: EligibleCandidates,
    goals: Array,
    accounts: Accounts,
    is_real: bool,
    relevance: Array,
    carried: Carried,
    found: Found,
) -> Offers:
    """Adds the lifts to `relevance`. A request that is not real is not counted, and takes no lease."""
    count, needs_lease, used = len(eligible.indices), False, [0 for _ in range(0)]
    lifts, ends = np.zeros((len(goals), count)), np.zeros(len(goals), np.int64)
    everyone = Members(eligible.indices[:0], ends[:0])
    for goal in range(len(goals)):
        needed = count
        while True:
            room = needed
            members = Members(np.empty(room, np.int32), np.empty(room, np.int64))
            needed = _list_members(columns, eligible, goals, goal, members)
            if needed <= room:
                break
        members = Members(members.candidates[:needed], members.slots[:needed])
        _visit(accounts, eligible, goals, goal, members, is_real)
        rule, restrained = goals[goal], np.zeros(count, np.bool_)
        if rule.least == rule.least and _price(accounts, goals, goal, members, lifts[goal], restrained):
            _lift_a_few(relevance, restrained, rule.span, rule.max_lift, lifts[goal])
        if rule.most == rule.most:
            needs_lease |= _cap(accounts, goals, goal, members, is_real, found, used)
        if goal:
            members = Members(
                joined(everyone.candidates, members.candidates), joined(everyone.slots, members.slots)
            )
        everyone, ends[goal] = members, len(members.slots)
    for goal in range(len(goals)):
        for index in range(count):
            relevance[index] += lifts[goal, index]
    if len(used):
        carried = Carried(
            joined(carried.keys, np.array(used)), joined(carried.distances, np.zeros(len(used), np.int64))
        )
    return Offers(lifts, everyone, ends, carried, needs_lease)


@allocating
def showings_in(
    accounts: Accounts, eligible: EligibleCandidates, goals: Array, offers: Offers, picks: Array
) -> list[int]:
    """For each pick that counts toward a group: the goal, the group's key and the item's."""
    showings, (candidates, slots) = [0 for _ in range(0)], offers.members
    places = np.full(len(eligible.indices) * (len(goals) > 0), len(picks))
    for position in range(len(picks) * (len(goals) > 0)):
        places[picks[position].candidate] = position
    for goal in range(len(goals)):
        counted = min(len(picks), goals[goal].span)
        for member in range(offers.ends[goal - 1] if goal else 0, offers.ends[goal]):
            if places[candidates[member]] < counted and slots[member] >= 0:
                showings.append(goal)
                showings.append(accounts.rows[slots[member]].key)
                showings.append(eligible.facts[eligible.indices[candidates[member]]].key)
    return showings
