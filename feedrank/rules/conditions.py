"""`where`, compiled to arrays that a kernel runs over all candidates; and `when`, tested on one request."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from feedrank.jit import Array, kernel
from feedrank.jit.keys import key_set, mix
from feedrank.messages.keys import id_keys, value_keys
from feedrank.messages.numbers import as_number
from feedrank.rules.where import Condition


class Column(NamedTuple):
    """An item field as rules read it: as keys to match, or as numbers to compare."""

    field: str
    is_numeric: bool = False

    @property
    def ignores_case(self) -> bool:
        return self.field not in ("id", "creator")


BUILT_IN_COLUMNS = (Column("id"), Column("creator"), Column("deleted"), Column("published_at", True))
ID, CREATOR, DELETED, PUBLISHED = range(4)
TOPICS_COLUMN = Column("topics")

# What a condition can test besides a column.
AGE, SCORE, IMPRESSIONS, FOLLOWED, SEEN = range(-1, -6, -1)
IMPRESSIONS_FIELD = "\0impressions"  # exploration's own, which no file can name
_DERIVED = {"age": AGE, "score": SCORE, IMPRESSIONS_FIELD: IMPRESSIONS, "followed": FOLLOWED, "seen": SEEN}

ANY_OF, NONE_OF, LT, LTE, GT, GTE, EXISTS, MISSING, ALWAYS, NEVER = range(10)
_OPS = {"any_of": ANY_OF, "none_of": NONE_OF, "lt": LT, "lte": LTE, "gt": GT, "gte": GTE}
_OPS |= {"exists": EXISTS, "missing": MISSING}
_COMPARE = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}

# How a predicate treats doubt. An exclusion also reads what inline values hide, and most fail closed.
PLAIN, EITHER_VALUE, FAIL_CLOSED = range(3)

TEST = np.dtype(
    [(name, np.int64) for name in ("predicate", "doubt", "subject", "op", "first", "last", "from_request")]
    + [("bound", np.float64)]
)
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)\.\d+")
_FLAGS = dict.fromkeys(("yes", "Yes", "YES", "on", "On"), True) | dict.fromkeys(
    ("no", "No", "off", "Off"), False
)
_NO_SLOTS = np.zeros(0, np.int64)


class Program(NamedTuple):
    """A candidate matches a predicate if it passes all its tests. Sets of values are `slots[first:last]`."""

    predicates: int
    tests: Array
    slots: Array
    request_slots: Array


def column_of(condition: Condition) -> Column | None:
    return None if condition.field in _DERIVED else Column(condition.field, condition.op in _COMPARE)


@kernel
def score_key(score: float) -> int:
    """Scores are equal as numbers, however they were written."""
    return mix(0, int(np.float64(score + 0.0).view(np.int64)))


def _keys(values: Iterable[Any], field: str) -> Array:
    if field == "score":
        return np.array([score_key(as_number(value)) for value in values], np.int64)
    keys = value_keys(values) if Column(field).ignores_case else id_keys(values)
    return keys.compress(keys != 0)


@lru_cache(maxsize=4096)
def _typed_set(condition: Condition) -> Array:
    """Values match as typed, and `4.50` also matches the number 4.5, and `yes` the boolean."""
    numbers = [float(text) for text in condition.values if "." in text and _DECIMAL.fullmatch(text)]
    flags = [
        _FLAGS[text] for text in _FLAGS.keys() & condition.values if Column(condition.field).ignores_case
    ]
    return key_set(_keys([*condition.values, *numbers, *flags], condition.field))


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [key for key, weight in value.items() if weight]
    return value if isinstance(value, list) else [value]


class Predicates:
    """Collects the `where` clauses of one plan."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._numbers: dict[tuple[tuple[Condition, ...], int], int] = {}

    def add(self, where: tuple[Condition, ...], doubt: int = PLAIN) -> int:
        return self._numbers.setdefault((where, doubt), len(self._numbers))

    def _subject_of(self, condition: Condition) -> int:
        column = column_of(condition)
        return _DERIVED[condition.field] if column is None else self._columns.index(column)

    def compile(self) -> Matcher:
        tests, sets, filled = [], [_NO_SLOTS], 0
        conditions = [(number, doubt, c) for (where, doubt), number in self._numbers.items() for c in where]
        conditions.sort(key=lambda each: self._subject_of(each[2]))  # so that each is gathered once
        for number, doubt, condition in conditions:
            subject, slots = self._subject_of(condition), _typed_set(condition)
            bound = np.nan if condition.bound is None else condition.bound
            tests.append((number, doubt, subject, _OPS[condition.op], filled, filled + len(slots), 0, bound))
            sets.append(slots)
            filled += len(slots)
        program = Program(len(self._numbers), np.array(tests, TEST), np.concatenate(sets), _NO_SLOTS)
        return Matcher(program, {at: c for at, (_, _, c) in enumerate(conditions) if c.context is not None})


class Matcher(NamedTuple):
    program: Program
    contextual: dict[int, Condition]  # the tests whose values come from the request

    def bind(self, context: Mapping[str, Any]) -> Program:
        if not self.contextual:
            return self.program
        tests, sets, filled = self.program.tests.copy(), [], 0
        for index, condition in self.contextual.items():
            predicate, doubt, subject, op, *_ = tests.item(index)
            value = context.get(condition.context or "")
            if value is None and doubt != PLAIN:
                op = NEVER if doubt == EITHER_VALUE else ALWAYS if op == NONE_OF else EXISTS
            sets.append(key_set(_keys(_as_list(value), condition.field)))
            bound = as_number(value) if condition.op in _COMPARE else np.nan
            tests[index] = predicate, doubt, subject, op, filled, filled + len(sets[-1]), 1, bound
            filled += len(sets[-1])
        return Program(self.program.predicates, tests, self.program.slots, np.concatenate(sets))


def request_matches(when: tuple[Condition, ...], context: Mapping[str, Any], fails_closed: bool) -> bool:
    return all(_holds(condition, context, fails_closed) for condition in when)


def _holds(condition: Condition, context: Mapping[str, Any], fails_closed: bool) -> bool:
    value = context.get(condition.field)
    if condition.op in ("exists", "missing"):
        return (value is None) == (condition.op == "missing")
    other = condition.bound if condition.context is None else context.get(condition.context)
    if value is None or (condition.context is not None and other is None):
        return fails_closed or condition.op == "none_of"
    if condition.op in _COMPARE:
        return any(_COMPARE[condition.op](as_number(each), as_number(other)) for each in _as_list(value))
    wanted = _typed_keys(condition) if condition.context is None else _key_list(other, condition.field)
    return wanted.isdisjoint(_key_list(value, condition.field)) == (condition.op == "none_of")


@lru_cache(maxsize=4096)
def _typed_keys(condition: Condition) -> frozenset[int]:
    return frozenset(_typed_set(condition).tolist())


def _key_list(value: Any, field: str) -> frozenset[int]:
    if isinstance(value, str | int) and len(str(value)) < 100:
        return _one_key(value, field)
    return frozenset(_keys(_as_list(value), field).tolist())


@lru_cache(maxsize=4096, typed=True)
def _one_key(value: str | int, field: str) -> frozenset[int]:
    return frozenset(_keys([value], field).tolist())
