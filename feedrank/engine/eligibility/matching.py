"""Runs compiled conditions over the candidates."""

import numpy as np

from feedrank.engine.eligibility.facts import KEPT
from feedrank.engine.eligibility.formulas import run_steps
from feedrank.engine.eligibility.outcomes import HOLDS, NO_VALUE, UNKNOWN, Side, run_test, side_of
from feedrank.engine.eligibility.readings import Moment, Readings, own_rows, read_column, read_derived
from feedrank.engine.items.columns import IS_FALSE, IS_TRUE, Columns
from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.rules.compile.columns import NO_COLUMN, SCORE
from feedrank.rules.compile.conditions import NO_REGISTER, Program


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
    holds_without_value = test.passes_if_unknown if test.is_strict else test.holds_without_value
    fails_closed = test.passes_if_missing
    for index in range(len(matched)):
        passes_if_missing = holds_without_value | (fails_closed & ~is_catalogued[index])
        matched[index] &= (outcomes[index] >= least) | ((outcomes[index] == NO_VALUE) & passes_if_missing)


@nonallocating
def _load(readings: Readings, as_keys: bool, values: Array, is_unreadable: Array) -> None:
    """Of a list, the first value stands."""
    owners, keys, numbers, _ = readings
    values[:] = np.nan
    for value in range(len(owners) - 1, -1, -1):
        key, number = keys[value], numbers[value]
        if as_keys:
            number = float(key >> 11) + 0 * number  # as many bits as a float holds
        elif key in (IS_FALSE, IS_TRUE):
            number = 1.0 * (key == IS_TRUE)
        values[owners[value]] = number
        is_unreadable[owners[value]] |= number != number


@nonallocating
def _as_numbers(program: Program, number: int, outcomes: Array, is_catalogued: Array, values: Array) -> None:
    test = program.tests[number]
    if_missing = np.nan if test.is_strict else 1.0 * test.holds_without_value
    if_uncatalogued = np.nan if test.passes_if_missing else if_missing
    for index in range(len(values)):
        missing = if_missing if is_catalogued[index] else if_uncatalogued
        outcome = outcomes[index]
        values[index] = (
            missing if outcome == NO_VALUE else np.nan if outcome == UNKNOWN else 1.0 * (outcome == HOLDS)
        )


@nonallocating
def _fill_register(
    program: Program, number: int, side: Side, now: float, is_catalogued: Array, values: Array
) -> None:
    if program.tests[number].loads:
        _load(side.readings, program.tests[number].looks_up, values, side.is_unreadable)
    else:
        run_test(program, number, side, now)
        _as_numbers(program, number, side.outcomes, is_catalogued, values)


@nonallocating
def _fill_second_half(register: Array, copy_of: Array, copies: Readings, values: Array) -> None:
    """What another copy says, wherever it says something else."""
    count = len(register) // 2
    for index in range(count):
        register[count + index] = register[index]
    for copy in range(len(copy_of)):
        if copies.is_present[copy] and values[copy] != register[copy_of[copy]]:
            register[count + copy_of[copy]] = values[copy]


@inline
def _same_subject(tests: Array, first: int) -> tuple[int, bool]:
    """(where the tests that share the first one's readings end, whether any of them sees every copy)"""
    end, sees_copies, lead = first, False, tests[first]
    while end < len(tests) and tests[end].subject == lead.subject and tests[end].column == lead.column:
        if tests[end].subject == SCORE and end > first:  # one test reads it as a key, another as a number
            break
        end, sees_copies = end + 1, sees_copies | tests[end].sees_every_copy
    return end, sees_copies


@inline
def _has_other_copies(program: Program, facts: Array) -> bool:
    """That a formula must see."""
    is_cautious = has_inline = False
    for test in program.tests:
        is_cautious |= test.sees_every_copy and test.register != NO_REGISTER
    for index in range(len(facts) * is_cautious):
        has_inline |= facts[index].row != facts[index].stored_row
    return has_inline


@allocating
def match(
    columns: Columns, program: Program, facts: Array, moment: Moment, unreadable: Array
) -> tuple[Array, Array]:
    """([predicate, candidate], [formula, candidate]), which mean nothing for one that is already dropped.

    `unreadable` gets the number of candidates with a value that a test could not read, for each column.
    """
    count = len(facts)
    matches, numbers = np.full((program.predicates, count), True), np.empty((program.outputs, count))
    registers = np.empty((program.registers, count * (1 + _has_other_copies(program, facts))))
    if len(program.tests):
        _run_tests(columns, program, facts, moment, unreadable, matches, registers)
    run_steps(program.steps, registers, moment.now, matches, numbers)
    return matches, numbers


@allocating
def _run_tests(
    columns: Columns,
    program: Program,
    facts: Array,
    moment: Moment,
    unreadable: Array,
    matches: Array,
    registers: Array,
) -> None:
    count, tests, first, now = len(facts), program.tests, 0, moment.now
    rows, is_catalogued = own_rows(facts), np.empty(count, np.bool_)
    has_inline = False
    for index in range(count):
        is_catalogued[index] = columns.rows[facts[index].stored_row].is_catalogued
        has_inline |= facts[index].row != facts[index].stored_row
    outcomes, copy_outcomes, copy_values = np.empty(count, np.int8), np.empty(count, np.int8), np.empty(count)
    while first < len(tests):
        subject, column = tests[first].subject, tests[first].column
        (end, sees_copies), copy_of, copy_rows = _same_subject(tests, first), rows[:0], rows[:0]
        if column == NO_COLUMN:
            readings = copies = read_derived(columns, facts, subject, tests[first].looks_up, moment)
        else:
            if sees_copies and has_inline:
                copy_of, copy_rows = _other_copies(columns, facts, column)
            readings = read_column(columns, rows, column, subject, now)
            copies = read_column(columns, copy_rows, column, subject, now) if len(copy_rows) else readings
        own = side_of(readings, tests[first:end], outcomes)
        other = side_of(copies, tests[first:end], copy_outcomes) if len(copy_of) else own
        for number in range(first, end):
            seen_copies = copy_of[: len(copy_of) * tests[number].sees_every_copy]
            register = tests[number].register
            if register == NO_REGISTER:
                _test(program, number, own, other, seen_copies, now)
                _decide(program, number, outcomes, is_catalogued, matches[tests[number].predicate])
                continue
            _fill_register(program, number, own, now, is_catalogued, registers[register][:count])
            if len(seen_copies):
                _fill_register(program, number, other, now, is_catalogued, copy_values[: len(copy_of)])
            if registers.shape[1] > count:
                _fill_second_half(registers[register], seen_copies, copies, copy_values)
        for copy in range(len(copy_of)):
            own.is_unreadable[copy_of[copy]] |= other.is_unreadable[copy]
        if column != NO_COLUMN:
            unreadable[column] = max(unreadable[column], _count(own.is_unreadable))
        first = end


@inline
def _test(program: Program, number: int, own: Side, other: Side, copy_of: Array, now: float) -> None:
    run_test(program, number, own, now)
    if len(copy_of):
        run_test(program, number, other, now)
        for copy in range(len(copy_of)):
            own.outcomes[copy_of[copy]] = max(own.outcomes[copy_of[copy]], other.outcomes[copy])


@inline
def _count(flags: Array) -> int:
    total = 0
    for index in range(len(flags)):
        total += flags[index]
    return total
