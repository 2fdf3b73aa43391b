"""Runs compiled conditions over the candidates, and drops those that are excluded."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.eligibility.facts import DROPS, EXCLUDED, KEPT
from feedrank.engine.eligibility.readings import Readings, own_rows, read_column, read_derived
from feedrank.engine.items.columns import IS_NUMBER, IS_TIME, Columns, unix_seconds
from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.jit.keys import contains
from feedrank.messages.keys import means
from feedrank.rules.compile.conditions import (
    BLANK_IN_A_SET,
    NEEDS_FLAG,
    NEEDS_NOTHING,
    NO_COLUMN,
    SCORE,
    Program,
)

# The outcomes of a test, in an order that makes "or" the maximum.
NO_VALUE, FAILS, UNKNOWN, HOLDS = range(4)


class EligibleCandidates(NamedTuple):
    """`facts` and `matches` cover the candidates, then the pinned items. Later steps number the eligible."""

    facts: Array
    matches: Array
    indices: Array  # of the eligible ones
    drops: Array  # how many candidates were dropped for each cause


@inline
def _is_within(tests: Array, number: int, tag: int, quantity: float) -> bool:
    test = tests[number]
    bound, excess = test.bound, tag - IS_NUMBER - test.bound_excess
    if tag >= IS_TIME:
        bound, excess = unix_seconds(bound), 0
    elif test.compares_times:
        quantity, excess = unix_seconds(quantity), 0
    lead = float(excess) if quantity == bound else quantity - bound
    return bool((test.if_below & (lead < 0)) | (test.if_equal & (lead == 0)) | (test.if_above & (lead > 0)))


@nonallocating
def _run(program: Program, number: int, readings: Readings, outcomes: Array, is_unreadable: Array) -> None:
    """One test's outcome for each row that was read. A list passes if any of its values does."""
    test, (owners, keys, numbers, is_present) = program.tests[number], readings
    needs, looks_up = test.needs, test.looks_up
    slots = (program.request_slots if test.from_request else program.slots)[test.first : test.last]
    for index in range(len(is_present)):
        outcomes[index] = FAILS if is_present[index] else NO_VALUE
    if needs != NEEDS_NOTHING:
        for value in range(len(owners)):
            key, owner = keys[value], owners[value]
            is_known = numbers[value] == numbers[value]
            if needs == NEEDS_FLAG:
                is_known = means(key, True) or means(key, False)
            if not is_known:
                outcomes[owner], is_unreadable[owner] = max(outcomes[owner], UNKNOWN), True
            elif looks_up:
                outcomes[owner] = HOLDS if contains(slots, key or BLANK_IN_A_SET) else outcomes[owner]
            elif _is_within(program.tests, number, key, numbers[value]):
                outcomes[owner] = HOLDS
    if test.negates:
        for index in range(len(is_present)):
            outcome = outcomes[index]
            outcomes[index] = HOLDS if outcome == FAILS else FAILS if outcome == HOLDS else outcome


@allocating
def _other_copies(columns: Columns, facts: Array, column: int) -> tuple[Array, Array]:
    """(candidates, rows) of what else is said about a field: by the catalogue, or under a repeated id."""
    candidates, rows, count = np.empty(len(facts), np.int32), np.empty(len(facts), np.int32), 0
    for index in range(len(facts)):
        fact, main = facts[index], facts[index].main
        if fact.row == fact.stored_row or facts[main].drop != KEPT:
            continue
        if columns.spans[fact.row, column, 0] > columns.rows[fact.row].first_value:  # it is given inline
            candidates[count], rows[count] = main, fact.stored_row if main == index else fact.row
            count += 1
    return candidates[:count], rows[:count]


@inline
def _decide(program: Program, number: int, outcomes: Array, is_catalogued: Array, matched: Array) -> None:
    test = program.tests[number]
    least = UNKNOWN if test.passes_if_unknown else HOLDS
    holds_without_value, fails_closed = test.holds_without_value, test.passes_if_missing
    for index in range(len(matched)):
        passes_if_missing = holds_without_value | (fails_closed & ~is_catalogued[index])
        matched[index] &= (outcomes[index] >= least) | ((outcomes[index] == NO_VALUE) & passes_if_missing)


@inline
def _same_subject(tests: Array, first: int) -> tuple[int, bool]:
    """(where the tests that share the first one's readings end, whether any of them sees every copy)"""
    end, sees_copies, lead = first, False, tests[first]
    while end < len(tests) and tests[end].subject == lead.subject and tests[end].column == lead.column:
        if tests[end].subject == SCORE and end > first:  # one test reads it as a key, another as a number
            break
        end, sees_copies = end + 1, sees_copies | tests[end].sees_every_copy
    return end, sees_copies


@allocating
def match(columns: Columns, program: Program, facts: Array, now: float, unreadable: Array) -> Array:
    """[predicate, candidate], which means nothing for a candidate that is already dropped.

    `unreadable` gets the number of candidates with a value that a test could not read, for each column.
    """
    count, tests, first = len(facts), program.tests, 0
    matches = np.full((program.predicates, count), True)
    if not len(tests):
        return matches
    rows, is_catalogued = own_rows(facts), np.empty(count, np.bool_)
    for index in range(count):
        is_catalogued[index] = columns.rows[facts[index].stored_row].is_catalogued
    outcomes, copy_outcomes = np.empty(count, np.int8), np.empty(count, np.int8)
    while first < len(tests):
        subject, column = tests[first].subject, tests[first].column
        (end, sees_copies), copy_of, copy_rows = _same_subject(tests, first), rows[:0], rows[:0]
        if column == NO_COLUMN:
            readings = copies = read_derived(columns, facts, subject, tests[first].looks_up)
        else:
            if sees_copies:
                copy_of, copy_rows = _other_copies(columns, facts, column)
            readings = read_column(columns, rows, column, subject, now)
            copies = read_column(columns, copy_rows, column, subject, now) if len(copy_rows) else readings
        is_unreadable, is_copy_unreadable = np.zeros(count, np.bool_), np.zeros(len(copy_of), np.bool_)
        for number in range(first, end):
            _run(program, number, readings, outcomes, is_unreadable)
            if tests[number].sees_every_copy and len(copy_of):
                _run(program, number, copies, copy_outcomes, is_copy_unreadable)
                for copy in range(len(copy_of)):
                    outcomes[copy_of[copy]] = max(outcomes[copy_of[copy]], copy_outcomes[copy])
                    is_unreadable[copy_of[copy]] |= is_copy_unreadable[copy]
            _decide(program, number, outcomes, is_catalogued, matches[tests[number].predicate])
        if column != NO_COLUMN:
            unreadable[column] = max(unreadable[column], _count(is_unreadable))
        first = end
    return matches


@inline
def _count(flags: Array) -> int:
    total = 0
    for index in range(len(flags)):
        total += flags[index]
    return total


@nonallocating
def exclude(facts: Array, matches: Array, exclusions: Array) -> None:
    for number in range(len(exclusions)):
        for index in range(len(facts)):
            if matches[exclusions[number], index] and facts[index].drop == KEPT:
                facts[index].drop, facts[index].exclusion = EXCLUDED, number


@allocating
def list_eligible(facts: Array, matches: Array, candidates: int) -> EligibleCandidates:
    indices, count = np.empty(len(facts), np.int32), 0
    drops = np.zeros(len(DROPS), np.int64)
    for index in range(len(facts)):
        if facts[index].drop == KEPT:
            indices[count] = index
            count += 1
        elif index < candidates:
            drops[facts[index].drop] += 1
    return EligibleCandidates(facts, matches, indices[:count], drops)
