"""`where` and `when`, compiled to arrays that a kernel runs over all candidates, or over one context."""

from collections.abc import Iterable
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feedrank.jit import Array
from feedrank.jit.keys import key_set
from feedrank.messages.keys import BLANK, id_keys, value_keys, with_flag_spellings
from feedrank.messages.values import as_number
from feedrank.rules.where import COMPARISONS, ID_FIELDS, Condition


class Column(NamedTuple):
    """A field as rules read it: as keys to match, or as numbers and times to compare."""

    field: str
    is_numeric: bool = False
    is_exact: bool = False  # an id, which has one spelling


def key_column(field: str) -> Column:
    return Column(field, is_exact=field in ID_FIELDS)


class ItemFields(NamedTuple):
    """The columns of a table, and the time zone for dates and times in them that have none."""

    columns: tuple[Column, ...]
    zone: tzinfo | None


BUILT_IN_COLUMNS = (key_column("id"), key_column("creator"), Column("deleted"), Column("published_at", True))
ID, CREATOR, DELETED, PUBLISHED = range(4)
TOPICS_COLUMN = Column("topics")

# What a condition on items can test besides a column.
AGE, SCORE, IMPRESSIONS, FOLLOWED, SEEN = range(-1, -6, -1)
IMPRESSIONS_FIELD = "\0impressions"  # exploration's own, which no file can name
_DERIVED = {"age": AGE, "score": SCORE, IMPRESSIONS_FIELD: IMPRESSIONS, "followed": FOLLOWED, "seen": SEEN}

ANY_OF, NONE_OF, LT, LTE, GT, GTE, EXISTS, MISSING, ALWAYS, NEVER = range(10)
_OPS = {"any_of": ANY_OF, "none_of": NONE_OF, "lt": LT, "lte": LTE, "gt": GT, "gte": GTE}
_OPS |= {"exists": EXISTS, "missing": MISSING}

# What a value must be for a test to have a known outcome.
NEEDS_NOTHING, NEEDS_VALUE, NEEDS_FLAG = range(3)
BLANK_IN_A_SET = 1  # a set cannot hold the key BLANK

TEST = np.dtype(
    [(name, np.int64) for name in ("predicate", "subject", "op", "needs")]
    + [("first", np.int64), ("last", np.int64)]  # its set of values is slots[first:last]
    + [("bound", np.float64), ("bound_excess", np.int64)]  # their sum is exact for a whole number
    + [
        ("compares_times", np.bool_),
        ("from_request", np.bool_),  # its set is in `request_slots`
        ("sees_every_copy", np.bool_),  # also what inline fields hide, and a repeated id's other candidates
        ("passes_if_unknown", np.bool_),
        ("passes_if_missing", np.bool_),  # unless the item is in the catalogue, which would have said
    ],
    align=True,
)
_NO_SLOTS = np.zeros(0, np.int64)


class Program(NamedTuple):
    """A candidate matches a predicate if it passes all its tests."""

    predicates: int
    tests: Array
    slots: Array
    request_slots: Array


class Caution(NamedTuple):
    """How a predicate treats what it cannot be sure of. Only an exclusion needs any."""

    sees_every_copy: bool = False
    fails_closed: bool = False


NO_CAUTION = Caution()


class Matcher:
    """`contextual` are the tests whose values come from the request, by their index."""

    def __init__(self, program: Program, contextual: dict[int, Condition], fields: ItemFields) -> None:
        self.program, self.contextual, self.fields = program, contextual, fields


def column_of(condition: Condition) -> Column:
    return Column(condition.field, True) if condition.op in COMPARISONS else key_column(condition.field)


def item_columns(where: Iterable[Condition]) -> list[Column]:
    return [column_of(condition) for condition in where if condition.field not in _DERIVED]


def set_of(keys: Array, is_exact: bool) -> Array:
    """All the keys that match one of these."""
    if is_exact:
        return key_set(keys[keys != BLANK])
    return key_set(with_flag_spellings(np.where(keys == BLANK, BLANK_IN_A_SET, keys)))


@lru_cache(maxsize=4096)
def _typed_set(condition: Condition) -> Array:
    if condition.field == "score":
        return key_set(value_keys(n for n in map(as_number, condition.values) if n is not None))
    is_exact = column_of(condition).is_exact
    return set_of((id_keys if is_exact else value_keys)(condition.values), is_exact)


class Predicates:
    """Collects `where` clauses, or with `on_items` off, `when` clauses."""

    def __init__(self, fields: ItemFields, on_items: bool = True) -> None:
        self._fields, self._on_items = fields, on_items
        self._numbers: dict[tuple[tuple[Condition, ...], Caution], int] = {}

    def add(self, conditions: tuple[Condition, ...], caution: Caution = NO_CAUTION) -> int:
        return self._numbers.setdefault((conditions, caution), len(self._numbers))

    def compile(self) -> Matcher:
        entries = [(number, caution, c) for (where, caution), number in self._numbers.items() for c in where]
        entries.sort(key=lambda entry: self._subject_of(entry[2]))  # so that each is gathered once
        sets = [_typed_set(condition) for _, _, condition in entries]
        ends = np.cumsum([len(each) for each in sets]).tolist()
        tests = [
            self._test(*entry, end - len(s), end) for entry, s, end in zip(entries, sets, ends, strict=True)
        ]
        program = Program(
            len(self._numbers), np.array(tests, TEST), np.concatenate([_NO_SLOTS, *sets]), _NO_SLOTS
        )
        contextual = {index: c for index, (_, _, c) in enumerate(entries) if c.context is not None}
        return Matcher(program, contextual, self._fields)

    def _subject_of(self, condition: Condition) -> int:
        if self._on_items and condition.field in _DERIVED:
            return _DERIVED[condition.field]
        return self._fields.columns.index(column_of(condition))

    def _test(
        self, predicate: int, caution: Caution, condition: Condition, first: int, last: int
    ) -> tuple[object, ...]:
        subject, asks_presence = self._subject_of(condition), condition.op in ("exists", "missing")
        needs = NEEDS_FLAG if condition.is_flag_test else NEEDS_VALUE
        if asks_presence and self._on_items and subject != AGE:
            needs = NEEDS_NOTHING
        # A context is complete as far as `exists` goes. An item outside the catalogue may not be.
        passes_if_missing = caution.fails_closed and (self._on_items or not asks_presence)
        bound = np.nan if condition.bound is None else condition.bound, condition.bound_excess
        switches = condition.compares_times, False, caution.sees_every_copy, caution.fails_closed
        return (
            predicate,
            subject,
            _OPS[condition.op],
            needs,
            first,
            last,
            *bound,
            *switches,
            passes_if_missing,
        )
