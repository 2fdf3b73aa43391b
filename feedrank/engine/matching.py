"""Runs the compiled `where` clauses over the candidates, and drops those that are excluded."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.columns import Columns
from feedrank.engine.facts import EXCLUDED, KEPT
from feedrank.engine.readings import Readings, read
from feedrank.jit import Array, inline, routine, stage
from feedrank.jit.keys import contains
from feedrank.rules.conditions import (
    ALWAYS,
    EXISTS,
    FAIL_CLOSED,
    GT,
    LT,
    LTE,
    MISSING,
    NONE_OF,
    PLAIN,
    Program,
)


class Field(NamedTuple):
    """`facts` and `matches` cover the candidates, then the pinned items. Later stages number the eligible."""

    facts: Array
    matches: Array
    eligible: Array
    drops: Array  # how many candidates were dropped for each cause


@inline
def _is_within(op: int, number: float, bound: float) -> bool:
    if op <= LTE:
        return number < bound if op == LT else number <= bound
    return number > bound if op == GT else number >= bound


@routine
def _run(readings: Readings, op: int, slots: Array, bound: float, holds: Array) -> None:
    """A list passes if any of its values does. NONE_OF is ANY_OF, turned around."""
    owners, keys, numbers, is_present, _ = readings
    if op >= EXISTS:
        for index in range(len(holds)):
            holds[index] = is_present[index] == (op == EXISTS) if op <= MISSING else op == ALWAYS
        return
    holds[:] = op == NONE_OF
    for value in range(len(owners) if op <= NONE_OF else 0):
        if contains(slots, keys[value]):
            holds[owners[value]] = op != NONE_OF
    for value in range(len(owners) if op > NONE_OF else 0):
        holds[owners[value]] |= _is_within(op, numbers[value], bound)


@stage
def _catalogued(columns: Columns, facts: Array) -> tuple[Array, bool]:
    """(whether each candidate is in the catalogue, whether inline fields lie over any that is)"""
    is_catalogued, hides_stored = np.empty(len(facts), np.bool_), False
    for index in range(len(facts)):
        is_catalogued[index] = columns.rows[facts[index].stored_row].is_catalogued
        hides_stored |= is_catalogued[index] & (facts[index].stored_row != facts[index].row)
    return is_catalogued, hides_stored


@inline
def _same_subject(tests: Array, first: int) -> tuple[int, bool]:
    """(where the tests that share the first one's subject end, whether any of them is an exclusion's)"""
    end, excludes = first, False
    while end < len(tests) and tests[end].subject == tests[first].subject:
        end, excludes = end + 1, excludes | (tests[end].doubt != PLAIN)
    return end, excludes


@stage
def match(columns: Columns, program: Program, facts: Array, now: float) -> Array:
    """[predicate, candidate], which means nothing for a candidate that is already dropped."""
    count, tests, first = len(facts), program.tests, 0
    matches = np.full((program.predicates, count), True)
    if not len(tests):
        return matches
    is_catalogued, hides_stored = _catalogued(columns, facts)
    holds, stored_holds = np.empty(count, np.bool_), np.empty(count, np.bool_)
    while first < len(tests):
        subject, (end, excludes) = tests[first].subject, _same_subject(tests, first)
        readings = read(columns, facts, subject, now, False)
        stored = read(columns, facts, subject, now, True) if excludes and hides_stored else readings
        is_readable = readings.is_readable
        for test in tests[first:end]:
            slots = (program.request_slots if test.from_request else program.slots)[test.first : test.last]
            _run(readings, test.op, slots, test.bound, holds)
            if test.doubt != PLAIN and hides_stored:
                _run(stored, test.op, slots, test.bound, stored_holds)
                for index in range(count):
                    holds[index] |= is_catalogued[index] & stored_holds[index] & stored.is_readable[index]
            fails_closed, matched = test.doubt == FAIL_CLOSED, matches[test.predicate]
            for index in range(count):
                matched[index] &= holds[index] | (fails_closed & ~is_catalogued[index] & ~is_readable[index])
        first = end
    return matches


@stage
def screen(facts: Array, matches: Array, exclusions: Array, candidates: int) -> Field:
    for number in range(len(exclusions)):
        for index in range(len(facts)):
            if matches[exclusions[number], index] and facts[index].drop == KEPT:
                facts[index].drop = EXCLUDED + number
    eligible, count, drops = np.empty(len(facts), np.int32), 0, np.zeros(EXCLUDED + 1, np.int64)
    for index in range(len(facts)):
        if facts[index].drop == KEPT:
            eligible[count] = index
            count += 1
        elif index < candidates:
            drops[min(facts[index].drop, EXCLUDED)] += 1
    return Field(facts, matches, eligible[:count], drops)
