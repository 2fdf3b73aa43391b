"""A request's context, read as a table of one row, so that its values mean what an item's would."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from feedrank.engine.eligibility.facts import FACT
from feedrank.engine.eligibility.matching import match
from feedrank.engine.eligibility.readings import Moment
from feedrank.engine.history import ENTRY
from feedrank.engine.items.columns import ABSENT, BLANK_ROW, IS_NUMBER, IS_TIME, VALUES, Columns
from feedrank.engine.items.table import ItemTable
from feedrank.jit import Array, kernel, with_fixed_types
from feedrank.messages import Request, pack
from feedrank.messages.keys import BLANK
from feedrank.rules.compile.columns import Column, ItemFields, column_of
from feedrank.rules.compile.conditions import (
    FROM_REQUEST,
    NEEDS_NOTHING,
    NO_REGISTER,
    Clause,
    Matcher,
    Program,
    set_of,
)
from feedrank.rules.model.operators import OPERATORS, Operator
from feedrank.rules.model.terms import Condition, Term, conditions_in

_ROW = BLANK_ROW + 1
_NO_ID = Column("\0")  # a table's first column is the row's id, and a context may have a key named id
_MOST_BYTES_TO_REMEMBER = 256
_NO_EVENTS = np.frombuffer(b"", ENTRY)


class Bound(NamedTuple):
    program: Program
    unreadable: tuple[str, ...]  # context keys


class Verdicts(NamedTuple):
    holds: tuple[bool, ...]  # for each predicate
    unreadable: tuple[str, ...]
    numbers: list[float]  # for each formula


def context_of(request: Request) -> dict[str, Any]:
    return request.context if request.surface is None else {**request.context, "surface": request.surface}


def _context_fields(columns: Iterable[Column], like: ItemFields) -> ItemFields:
    return ItemFields((_NO_ID, *sorted(set(columns))), like.zone)


def when_matcher(clauses: Sequence[Clause], like: ItemFields, formulas: Sequence[Term] = ()) -> Matcher:
    """For `judge`, whose verdicts are then in the order of the clauses."""
    conditions = conditions_in([*formulas, *(term for clause in clauses for term in clause.conditions)])
    return Matcher(clauses, _context_fields(map(column_of, conditions), like), False, formulas)


def bind(matcher: Matcher, request: Request) -> Bound:
    """The matcher's program, with the request's values in the tests and the steps that read them."""
    if not (matcher.contextual or matcher.of_request):
        return Bound(matcher.program, ())
    packed = _packed(request, _keys_read(matcher, False))
    return (_remembered_bound if len(packed) <= _MOST_BYTES_TO_REMEMBER else _bound)(matcher, packed)


def judge(matcher: Matcher, request: Request) -> Verdicts:
    """Which of the matcher's `when` clauses hold."""
    packed = _packed(request, _keys_read(matcher, True))
    if matcher.reads_now or len(packed) > _MOST_BYTES_TO_REMEMBER:
        return _verdicts(matcher, packed, float(request.now))
    return _remembered_verdicts(matcher, packed)


@lru_cache(maxsize=1024)
def _request_part(matcher: Matcher) -> Matcher:
    """Works out what a `where` asks of the request alone."""
    return when_matcher([], matcher.fields, list(matcher.of_request.values()))


@lru_cache(maxsize=1024)
def _keys_read(matcher: Matcher, with_subjects: bool) -> tuple[str, ...]:
    """`a.b` may be the key `a.b`, or lie under `a`."""
    names = [condition.context or "" for condition in matcher.contextual.values()]
    names += [column.field for column in matcher.fields.columns if with_subjects]
    names += _keys_read(_request_part(matcher), True) if matcher.of_request else ()
    return tuple({key for name in names for key in accumulate(name.split("."), "{}.{}".format)})


def _packed(request: Request, keys: tuple[str, ...]) -> bytes:
    """Only what is read, so that requests which differ in other keys share a result."""
    context = {**context_of(request), **request.event_counts} if request.event_counts else context_of(request)
    return pack({key: context[key] for key in keys if key in context})


def _as_row(fields: ItemFields, packed: bytes) -> Columns:
    table = ItemTable(fields, 0)
    table.add_records([packed], np.ones(1, np.int64), np.zeros(1, np.int32))
    values = table.columns.values[: table.columns.used[VALUES]]
    is_blank = (values["key"] == BLANK) & (values["number"] != 0)  # a weight of 0 leaves a key out
    values["number"][is_blank] = np.nan  # a caller that does not know a value often sends ""
    return table.columns


def _source_column(condition: Condition) -> Column:
    """A context key is read in the way of the field that it is held against."""
    return column_of(condition)._replace(field=condition.context or "")


@lru_cache(maxsize=1024)
def _source_fields(matcher: Matcher) -> ItemFields:
    return _context_fields(map(_source_column, matcher.contextual.values()), matcher.fields)


def _bound(matcher: Matcher, packed: bytes) -> Bound:
    program, unreadable = _with_tests_bound(matcher, packed) if matcher.contextual else (matcher.program, ())
    if matcher.of_request:
        verdicts, steps = _verdicts(_request_part(matcher), packed), program.steps.copy()
        steps["constant"][list(matcher.of_request)] = verdicts.numbers
        program, unreadable = program._replace(steps=steps), (*unreadable, *verdicts.unreadable)
    return Bound(program, unreadable)


def _with_tests_bound(matcher: Matcher, packed: bytes) -> Bound:
    fields, tests = _source_fields(matcher), matcher.program.tests.copy()
    row, sets, filled, unreadable = _as_row(fields, packed), [matcher.program.request_slots], 0, []
    for index, condition in matcher.contextual.items():
        test, column = tests[index], _source_column(condition)
        first, count = row.spans[_ROW, fields.columns.index(column)].tolist()
        values = row.values[first : first + max(0, count)]
        is_unreadable = bool(np.isnan(values["number"]).any()) or (
            column.is_numeric and count not in (ABSENT, 1)
        )
        if is_unreadable:
            unreadable.append(column.field)
        if is_unreadable or count == ABSENT:
            _leave_open(test, is_unreadable)
        elif column.is_numeric:
            _set_bound(test, condition.operator, *values.item(0))
        else:
            sets.append(set_of(values["key"], column.is_exact))
            test["first"], test["last"], test["set"] = filled, filled + len(sets[-1]), FROM_REQUEST
            filled += len(sets[-1])
    program = matcher.program._replace(tests=tests, request_slots=np.concatenate(sets))
    return Bound(program, tuple(dict.fromkeys(unreadable)))


def _leave_open(test: np.void, is_unreadable: bool) -> None:
    """For a test whose other side is not known. An exclusion then applies wherever some value would match."""
    if test["is_strict"] or (
        test["register"] != NO_REGISTER and (is_unreadable or test["passes_if_unknown"])
    ):
        test["is_open"] = True
        return
    is_negation = test["negates"]
    is_plain_negation = is_negation and not (is_unreadable or test["sees_every_copy"])
    holds_with_value = test["passes_if_unknown"] or is_plain_negation
    # No value is read, so none matches, and the test holds exactly if it negates that.
    test["needs"], test["negates"] = NEEDS_NOTHING, holds_with_value
    test["holds_without_value"] = holds_with_value and is_negation


def _set_bound(test: np.void, operator: Operator, tag: int, number: float) -> None:
    test["bound"] = number
    if tag < IS_TIME:
        test["bound_excess"] = tag - IS_NUMBER
        return
    test["compares_times"] = True
    if (day_length := tag - IS_TIME) and operator.at_end_of_day:  # a date alone is the whole day
        test["bound"], test["if_equal"] = number + day_length, OPERATORS[operator.at_end_of_day].if_equal


@with_fixed_types
@kernel
def _match_row(
    columns: Columns, program: Program, now: float, no_events: Array
) -> tuple[Array, Array, Array]:
    facts, unreadable = np.zeros(1, FACT), np.zeros(columns.spans.shape[1], np.int64)
    facts[0].row = facts[0].stored_row = _ROW
    holds, numbers = match(columns, program, facts, Moment(now, no_events, 0.0), unreadable)
    return holds, numbers, unreadable


def _verdicts(matcher: Matcher, packed: bytes, now: float = 0.0) -> Verdicts:
    program, unreadable = _bound(matcher, packed)
    holds, numbers, counts = _match_row(_as_row(matcher.fields, packed), program, now, _NO_EVENTS)
    subjects = (matcher.fields.columns[column].field for column in np.flatnonzero(counts).tolist())
    keys = tuple(dict.fromkeys((*subjects, *unreadable)))
    return Verdicts(tuple(holds[:, 0].tolist()), keys, numbers[:, 0].tolist())


_remembered_bound = lru_cache(maxsize=1024)(_bound)
_remembered_verdicts = lru_cache(maxsize=8192)(_verdicts)
