"""`where` and `when`, compiled to arrays that a kernel runs over all candidates, or over one context."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feedrank.jit import Array
from feedrank.jit.keys import key_set
from feedrank.messages.keys import BLANK, id_keys, value_keys, with_flag_spellings
from feedrank.messages.values import as_number
from feedrank.rules.model.where import ID_FIELDS, IMPRESSIONS_FIELD, Condition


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


# Always read, since any user may mute a creator or a topic, and any item may be withdrawn or expire.
BUILT_IN_COLUMNS = (
    key_column("id"),
    key_column("creator"),
    key_column("deleted"),
    key_column("topics"),
    Column("published_at", is_numeric=True),
    Column("expires_at", is_numeric=True),
)
ID, CREATOR, DELETED, TOPICS, PUBLISHED, EXPIRES = range(6)

NO_COLUMN = -1

# What a condition tests. Only the first two are read from a column.
FIELD, AGE, SCORE, IMPRESSIONS, FOLLOWED, SEEN = range(6)
_DERIVED = {"age": AGE, "score": SCORE, IMPRESSIONS_FIELD: IMPRESSIONS, "followed": FOLLOWED, "seen": SEEN}
_OPERATOR_FLAGS = ("looks_up", "if_below", "if_equal", "if_above", "negates", "holds_without_value")

# What a value must be for a test to have a known outcome.
NEEDS_NOTHING, NEEDS_VALUE, NEEDS_FLAG = range(3)
BLANK_IN_A_SET = 1  # a set cannot hold the key BLANK

TEST = np.dtype(
    [(name, np.int64) for name in ("predicate", "subject", "column", "needs")]
    + [(name, np.bool_) for name in _OPERATOR_FLAGS]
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


class Clause(NamedTuple):
    """A `where` or a `when`, and how it treats what it cannot be sure of. Only an exclusion is cautious."""

    conditions: tuple[Condition, ...]
    sees_every_copy: bool = False
    fails_closed: bool = False


def column_of(condition: Condition) -> Column:
    return Column(condition.field, True) if condition.operator.compares else key_column(condition.field)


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


class Matcher:
    """Each clause becomes one predicate. `contextual` are the tests that read the request, by index."""

    def __init__(self, clauses: Sequence[Clause], fields: ItemFields, on_items: bool = True) -> None:
        self.fields, self._on_items = fields, on_items
        entries = [(number, clause, c) for number, clause in enumerate(clauses) for c in clause.conditions]
        entries.sort(key=lambda entry: self._subject_of(entry[2]))  # so that each is gathered once
        tests, sets = np.zeros(len(entries), TEST), [_typed_set(condition) for _, _, condition in entries]
        for test, (number, clause, condition) in zip(tests, entries, strict=True):
            test["predicate"] = number
            self._fill(test, clause, condition)
        lengths = np.array([len(each) for each in sets], np.int64)
        tests["first"], tests["last"] = lengths.cumsum() - lengths, lengths.cumsum()
        self.program = Program(len(clauses), tests, np.concatenate([_NO_SLOTS, *sets]), _NO_SLOTS)
        self.contextual = {index: c for index, (_, _, c) in enumerate(entries) if c.context is not None}

    def _subject_of(self, condition: Condition) -> tuple[int, int]:
        """With its column."""
        if self._on_items and (subject := _DERIVED.get(condition.field)):
            return subject, PUBLISHED if subject == AGE else NO_COLUMN
        return FIELD, self.fields.columns.index(column_of(condition))

    def _fill(self, test: np.void, clause: Clause, condition: Condition) -> None:
        operator = condition.operator
        test["subject"], test["column"] = self._subject_of(condition)
        test["needs"] = NEEDS_FLAG if condition.is_flag_test else NEEDS_VALUE
        if not operator.reads_values and self._on_items and test["subject"] != AGE:
            test["needs"] = NEEDS_NOTHING
        for flag in _OPERATOR_FLAGS:
            test[flag] = getattr(operator, flag)
        test["bound"] = np.nan if condition.bound is None else condition.bound
        test["bound_excess"], test["compares_times"] = condition.bound_excess, condition.compares_times
        test["sees_every_copy"], test["passes_if_unknown"] = clause.sees_every_copy, clause.fails_closed
        # A context is complete as far as `exists` goes. An item outside the catalogue may not be.
        test["passes_if_missing"] = clause.fails_closed and (self._on_items or operator.reads_values)
