"""What some rows have for one subject of a condition, gathered once for all the tests that read it."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.eligibility.facts import KEPT, age_of
from feedrank.engine.history import fingerprint, tally_events
from feedrank.engine.items.columns import ABSENT, IS_NUMBER, Columns
from feedrank.jit import Array, allocating, nonallocating
from feedrank.jit.keys import slot_of
from feedrank.jit.prefetch import prefetch
from feedrank.messages import wire
from feedrank.messages.event_types import FIRST_CODE
from feedrank.messages.keys import DIGITS, as_written, flag_key, scalar_value_key
from feedrank.rules.compile.columns import AGE, COUNTS, FOLLOWED, IMPRESSIONS, SCORE

SKIPPED = -1  # in place of a row


class Moment(NamedTuple):
    """The request's time, and its user's events since `oldest`."""

    now: float
    counted: Array
    oldest: float


class Readings(NamedTuple):
    """The first three have an entry for each value. Its owner is an index into the rows that were read."""

    owners: Array
    keys: Array
    numbers: Array
    is_present: Array  # for each row


@allocating
def own_rows(facts: Array) -> Array:
    """Candidates that are already dropped get no values, so a repeated id cannot multiply a long list."""
    rows = np.empty(len(facts), np.int32)
    for index in range(len(facts)):
        rows[index] = facts[index].row if facts[index].drop == KEPT else SKIPPED
    return rows


@nonallocating
def _find_values(columns: Columns, rows: Array, column: int, firsts: Array, counts: Array) -> int:
    total = 0
    for index in range(len(rows)):
        row = np.uint32(max(0, rows[index]))
        firsts[index] = columns.spans[row, column, 0]
        counts[index] = ABSENT if rows[index] == SKIPPED else columns.spans[row, column, 1]
        total += max(0, counts[index])
        prefetch(columns.values, firsts[index])
    return total


@nonallocating
def _copy_values(values: Array, firsts: Array, counts: Array, into: Readings) -> None:
    (owners, keys, numbers, is_present), filled = into, np.uint64(0)
    for index in range(len(counts)):
        is_present[index] = counts[index] != ABSENT
        for offset in range(counts[index]):
            value = values[np.uint64(firsts[index] + offset)]
            owners[filled], keys[filled], numbers[filled] = index, value.key, value.number
            filled += np.uint64(1)


@nonallocating
def _as_ages(columns: Columns, rows: Array, now: float, readings: Readings) -> None:
    for value in range(len(readings.keys)):
        readings.keys[value] = IS_NUMBER
        readings.numbers[value] = age_of(columns, rows[readings.owners[value]], now)


@allocating
def read_column(columns: Columns, rows: Array, column: int, subject: int, now: float) -> Readings:
    firsts, counts = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    total = _find_values(columns, rows, column, firsts, counts)
    readings = Readings(
        np.empty(total, np.uint32), np.empty(total, np.int64), np.empty(total), np.empty(len(rows), np.bool_)
    )
    _copy_values(columns.values, firsts, counts, readings)
    if subject == AGE:
        _as_ages(columns, rows, now, readings)
    return readings


@allocating
def read_derived(columns: Columns, facts: Array, subject: int, as_keys: bool, moment: Moment) -> Readings:
    """For a subject that is not one of the item's fields. A pinned item that is no candidate has no score."""
    count, filled, digits = len(facts), 0, np.empty(DIGITS, np.uint8)
    owners, keys, numbers = np.empty(count, np.uint32), np.full(count, IS_NUMBER), np.zeros(count)
    is_present, is_count = np.empty(count, np.bool_), subject >= COUNTS
    types = 1 << (subject - COUNTS - FIRST_CODE) if is_count else 0
    slots, events = tally_events(moment.counted[: len(moment.counted) * is_count], types, moment.oldest)
    for index in range(count):
        fact = facts[index]
        is_present[index] = subject != SCORE or fact.score == fact.score
        if not is_present[index]:
            continue
        if subject == SCORE and as_keys:
            keys[filled] = scalar_value_key(wire.FLOAT64, int(np.float64(fact.score).view(np.int64)), digits)
        elif subject == SCORE:
            numbers[filled] = as_written(fact.score)
        elif is_count:
            numbers[filled] = events[slot_of(slots, fingerprint(fact.key))]
        elif subject == IMPRESSIONS:
            numbers[filled] = max(columns.rows[fact.row].impressions, columns.rows[fact.row].clicks)
        else:
            keys[filled] = flag_key(fact.is_followed if subject == FOLLOWED else fact.seen_at > 0)
        owners[filled] = index
        filled += 1
    return Readings(owners[:filled], keys[:filled], numbers[:filled], is_present)
