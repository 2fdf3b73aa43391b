"""One test's outcome for each row that was read. A list passes if any of its values does."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.eligibility.readings import Readings
from feedrank.engine.items.columns import IS_NUMBER, IS_TIME, unix_seconds
from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.jit.keys import contains
from feedrank.jit.prefetch import prefetch
from feedrank.messages.keys import means
from feedrank.rules.compile.conditions import (
    BLANK_IN_A_SET,
    FROM_REQUEST,
    LISTED,
    NEEDS_FLAG,
    NEEDS_NOTHING,
    NEEDS_VALUE,
    Program,
)

# In an order that makes "or" the maximum.
NO_VALUE, FAILS, UNKNOWN, HOLDS = range(4)

_LOOKUPS_WORTH_AN_INDEX = 3
_BUCKETS = 1024
_SLOTS_OF_A_SHORT_SET, _SLOTS_IN_THE_CACHE = 256, 16384


class Side(NamedTuple):
    """The candidates' own rows, or their other copies, as one subject's tests see them.

    Where many tests look the same values up, those are indexed by key, and a test visits only its matches.
    """

    readings: Readings
    outcomes: Array
    is_unreadable: Array
    unmatched: Array  # each row's outcome if none of its values matches; empty without an index
    earlier: Array  # each bucket's last value, and then for each value the one before it in its bucket


@inline
def _is_plain_lookup(tests: Array, number: int) -> bool:
    return bool(tests[number].looks_up and tests[number].needs == NEEDS_VALUE and not tests[number].loads)


@allocating
def side_of(readings: Readings, tests: Array, outcomes: Array) -> Side:
    owners, keys, numbers, is_present = readings
    lookups = 0
    for number in range(len(tests)):
        lookups += _is_plain_lookup(tests, number)
    is_indexed, is_unreadable = lookups >= _LOOKUPS_WORTH_AN_INDEX, np.zeros(len(is_present), np.bool_)
    unmatched = np.empty(len(is_present) * is_indexed, np.int8)
    earlier = np.full((_BUCKETS + len(keys)) * is_indexed, -1, np.int32)
    for index in range(len(unmatched)):
        unmatched[index] = FAILS if is_present[index] else NO_VALUE
    for value in range(len(keys) * is_indexed):
        if numbers[value] != numbers[value]:
            unmatched[owners[value]], is_unreadable[owners[value]] = UNKNOWN, True
        else:
            bucket = (keys[value] or BLANK_IN_A_SET) & (_BUCKETS - 1)
            earlier[_BUCKETS + value], earlier[bucket] = earlier[bucket], value
    return Side(readings, outcomes[: len(is_present)], is_unreadable, unmatched, earlier)


@inline
def _is_within(tests: Array, number: int, tag: int, quantity: float, now: float) -> bool:
    test = tests[number]
    bound, excess = test.bound + now * test.is_from_now, tag - IS_NUMBER - test.bound_excess
    if tag >= IS_TIME:
        bound, excess = unix_seconds(bound), 0
    elif test.compares_times:
        quantity, excess = unix_seconds(quantity), 0
    lead = float(excess) if quantity == bound else quantity - bound
    return bool((test.if_below & (lead < 0)) | (test.if_equal & (lead == 0)) | (test.if_above & (lead > 0)))


@inline
def _visit_matches(slots: Array, side: Side) -> None:
    (owners, keys, _, _), outcomes, _, unmatched, earlier = side
    for index in range(len(outcomes)):
        outcomes[index] = unmatched[index]
    for key in slots:
        value = earlier[key & (_BUCKETS - 1)] if key else -1
        while value >= 0:
            if (keys[value] or BLANK_IN_A_SET) == key:
                outcomes[owners[value]] = HOLDS
            value = earlier[_BUCKETS + value]


@inline
def _visit_values(tests: Array, number: int, slots: Array, side: Side, now: float) -> None:
    (owners, keys, numbers, is_present), outcomes, is_unreadable, _, _ = side
    needs, looks_up = tests[number].needs, tests[number].looks_up
    for index in range(len(outcomes)):
        outcomes[index] = FAILS if is_present[index] else NO_VALUE
    for value in range(len(keys) * (len(slots) > _SLOTS_IN_THE_CACHE)):
        prefetch(slots, keys[value] & (len(slots) - 1))
    for value in range(len(owners) * (needs != NEEDS_NOTHING)):
        key, owner = keys[value], owners[value]
        is_known = numbers[value] == numbers[value]
        if needs == NEEDS_FLAG:
            is_known = means(key, True) or means(key, False)
        if not is_known:
            outcomes[owner], is_unreadable[owner] = max(outcomes[owner], UNKNOWN), True
        elif looks_up:
            outcomes[owner] |= HOLDS * contains(slots, key or BLANK_IN_A_SET)
        else:
            outcomes[owner] |= HOLDS * _is_within(tests, number, key, numbers[value], now)


@nonallocating
def run_test(program: Program, number: int, side: Side, now: float) -> None:
    test, outcomes = program.tests[number], side.outcomes
    shared = program.request_slots if test.set == FROM_REQUEST else program.list_slots
    slots = (shared if test.set in (FROM_REQUEST, LISTED) else program.slots)[test.first : test.last]
    if test.is_open:
        outcomes[:] = UNKNOWN
        return
    if len(side.earlier) and _is_plain_lookup(program.tests, number) and len(slots) <= _SLOTS_OF_A_SHORT_SET:
        _visit_matches(slots, side)
    else:
        _visit_values(program.tests, number, slots, side, now)
    for index in range(len(outcomes) * test.negates):
        outcome = outcomes[index]
        outcomes[index] = HOLDS if outcome == FAILS else FAILS if outcome == HOLDS else outcome
