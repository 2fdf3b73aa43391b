"""`where`, `when` and formulas, as one program that a kernel runs over all candidates, or a context."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from feedrank.jit import Array
from feedrank.jit.keys import key_set
from feedrank.messages.keys import BLANK, id_keys, value_keys, with_flag_spellings
from feedrank.messages.values import as_number
from feedrank.rules.compile.columns import AGE, FIELD, NO_COLUMN, PUBLISHED, ItemFields, column_of, subject_of
from feedrank.rules.compile.steps import OUTPUT, REQUIRE, Steps, reads_now
from feedrank.rules.model.terms import Condition, Term, Terms

_OPERATOR_FLAGS = ("looks_up", "if_below", "if_equal", "if_above", "negates", "holds_without_value", "loads")

# What a value must be for a test to have a known outcome.
NEEDS_NOTHING, NEEDS_VALUE, NEEDS_FLAG = range(3)
BLANK_IN_A_SET = 1  # a set cannot hold the key BLANK

# Where a test's values are: typed in the rules, given by the request, or in a long list that plans share.
TYPED, FROM_REQUEST, LISTED = range(3)
NO_REGISTER = -1
_LONG_LIST = 1000

TEST = np.dtype(
    [(name, np.int64) for name in ("predicate", "register", "subject", "column", "needs", "set")]
    + [(name, np.bool_) for name in _OPERATOR_FLAGS]
    + [("first", np.int64), ("last", np.int64)]  # of its values, among the slots that `set` names
    + [("bound", np.float64), ("bound_excess", np.int64)]  # their sum is exact for a whole number
    + [
        ("compares_times", np.bool_),
        ("is_from_now", np.bool_),
        ("is_strict", np.bool_),  # a missing field makes the outcome unknown
        ("is_open", np.bool_),  # so does the request, for every candidate
        ("sees_every_copy", np.bool_),  # also what inline fields hide, and a repeated id's other candidates
        ("passes_if_unknown", np.bool_),
        ("passes_if_missing", np.bool_),  # unless the item is in the catalogue, which would have said
    ],
    align=True,
)
_NO_SLOTS = np.zeros(0, np.int64)


class Program(NamedTuple):
    """A candidate matches a predicate if it passes all its tests, and what the steps require of it.

    A test with a register has no predicate, and leaves its outcome there for the steps.
    """

    predicates: int
    tests: Array
    slots: Array
    request_slots: Array
    list_slots: Array
    steps: Array
    registers: int
    outputs: int


class Clause(NamedTuple):
    """A `where` or a `when`, and how it treats what it cannot be sure of. Only an exclusion is cautious."""

    conditions: Terms
    sees_every_copy: bool = False
    fails_closed: bool = False
    tag: object = None  # keeps it apart from equal clauses, whose predicate it must not share


def set_of(keys: Array, is_exact: bool) -> Array:
    """All the keys that match one of these."""
    if is_exact:
        return key_set(keys[keys != BLANK])
    return key_set(with_flag_spellings(np.where(keys == BLANK, BLANK_IN_A_SET, keys)))


_sets = WeakKeyDictionary[Condition, Array]()  # so that a long list goes when its rules do


def typed_set(condition: Condition) -> Array:
    if (found := _sets.get(condition)) is None:
        values, is_exact = (
            condition.values if condition.operator.looks_up else (),
            column_of(condition).is_exact,
        )
        if condition.field == "score":
            found = key_set(value_keys(n for n in map(as_number, values) if n is not None))
        else:
            found = set_of((id_keys if is_exact else value_keys)(values), is_exact)
        _sets[condition] = found
    return found


class _Entry(NamedTuple):
    condition: Condition
    clause: Clause
    predicate: int
    register: int = NO_REGISTER


class Matcher:
    """Each clause becomes one predicate, and each formula one row of numbers.

    `contextual` are the tests that read the request, and `of_request` the steps that do, by index.
    """

    def __init__(
        self,
        clauses: Sequence[Clause],
        fields: ItemFields,
        on_items: bool = True,
        formulas: Sequence[Term] = (),
    ) -> None:
        self.fields, self._on_items = fields, on_items
        self._entries, self._steps, self._loaded = list[_Entry](), Steps(on_items), dict[object, int]()
        for number, clause in enumerate(clauses):
            self._add_clause(number, clause)
        for number, formula in enumerate(formulas):
            self._steps.finish(OUTPUT, number, formula, partial(self._load, Clause(())))
        entries = sorted(
            self._entries, key=lambda entry: self._subject_of(entry.condition)
        )  # each is gathered once
        tests = np.zeros(len(entries), TEST)
        for test, entry in zip(tests, entries, strict=True):
            self._fill(test, entry)
        slots, list_slots = _place_sets(tests, [entry.condition for entry in entries])
        steps, registers = self._steps.array(), self._steps.registers
        self.program = Program(
            len(clauses), tests, slots, _NO_SLOTS, list_slots, steps, registers, len(formulas)
        )
        self.contextual = {
            at: each.condition for at, each in enumerate(entries) if each.condition.context is not None
        }
        self.of_request = self._steps.of_request
        self.reads_now = any(reads_now(term) for clause in clauses for term in clause.conditions)

    def _add_clause(self, number: int, clause: Clause) -> None:
        for term in clause.conditions:
            if isinstance(term, Condition) and not (self._on_items and term.is_of_request):
                self._entries.append(_Entry(term, clause, number))
            else:
                load = partial(self._load, clause)
                self._steps.finish(REQUIRE, number, term, load, clause.fails_closed, clause.sees_every_copy)

    def _load(self, clause: Clause, condition: Condition) -> int:
        key = condition, clause.sees_every_copy, clause.fails_closed and not condition.is_strict
        if key not in self._loaded:
            self._loaded[key] = self._steps.new_register()
            self._entries.append(_Entry(condition, clause, 0, self._loaded[key]))
        return self._loaded[key]

    def _subject_of(self, condition: Condition) -> tuple[int, int]:
        """With its column."""
        if self._on_items and (subject := subject_of(condition)) != FIELD:
            return subject, PUBLISHED if subject == AGE else NO_COLUMN
        return FIELD, self.fields.columns.index(column_of(condition))

    def _fill(self, test: np.void, entry: _Entry) -> None:
        condition, clause, test["predicate"], test["register"] = entry
        test["is_from_now"], test["is_strict"] = condition.is_from_now, condition.is_strict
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


def _place_sets(tests: Array, conditions: list[Condition]) -> tuple[Array, Array]:
    """Tells each test where its values are. Returns (the slots of short lists, those of long ones)."""
    short = tuple(dict.fromkeys(each for each in conditions if len(each.values) < _LONG_LIST))
    long = tuple(dict.fromkeys(each for each in conditions if len(each.values) >= _LONG_LIST))
    places: dict[Condition, tuple[int, int, int]] = {}
    for kind, some in ((TYPED, short), (LISTED, long)):
        ends = accumulate(len(typed_set(each)) for each in some)
        places |= {
            each: (kind, end - len(typed_set(each)), end) for each, end in zip(some, ends, strict=True)
        }
    for test, condition in zip(tests, conditions, strict=True):
        test["set"], test["first"], test["last"] = places[condition]
    return _joined_sets(short), typed_set(long[0]) if len(long) == 1 else _shared_sets(long)


def _joined_sets(conditions: tuple[Condition, ...]) -> Array:
    return np.concatenate([_NO_SLOTS, *map(typed_set, conditions)])


_shared_sets = lru_cache(maxsize=4)(_joined_sets)
