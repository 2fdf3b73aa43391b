"""The fields that rules read, each in the form in which a table holds it."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple
from weakref import WeakKeyDictionary

from feedrank.messages.event_types import EVENT_TYPES
from feedrank.rules.model.operators import WORD_TESTS
from feedrank.rules.model.terms import (
    COUNT_FIELD,
    ID_FIELDS,
    IMPRESSIONS_FIELD,
    Condition,
    Term,
    conditions_in,
)
from feedrank.rules.versions import version_number
from feedrank.rules.words import Phrases


@dataclass(frozen=True, order=True)
class Derivation:
    """Turns a value's text into a number as its item is loaded, so that no request pays for that."""

    name: str = ""
    number_of: Callable[[str], float] | None = field(default=None, compare=False)


AS_IT_IS, VERSION, VECTOR = Derivation(), Derivation("version", version_number), Derivation("vector")


class Column(NamedTuple):
    """A field as rules read it: as keys to match, or as numbers and times to compare."""

    field: str
    is_numeric: bool = False
    is_exact: bool = False  # an id, which has one spelling
    derivation: Derivation = AS_IT_IS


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
FIELD, AGE, SCORE, IMPRESSIONS, FOLLOWED, SEEN, COUNTS = range(7)  # COUNTS is plus a type's code
_DERIVED = {"age": AGE, "score": SCORE, IMPRESSIONS_FIELD: IMPRESSIONS, "followed": FOLLOWED, "seen": SEEN}
_DERIVED |= {COUNT_FIELD + name: COUNTS + each.code for name, each in EVENT_TYPES.items() if each.code}
_searches = WeakKeyDictionary[Condition, Derivation]()


def subject_of(condition: Condition) -> int:
    """As a test of items."""
    return _DERIVED.get(condition.field, FIELD)


def column_of(condition: Condition) -> Column:
    if condition.op in WORD_TESTS:
        return Column(condition.field, True, derivation=_search_for(condition))
    if condition.op == "version":
        return Column(condition.field, True, derivation=VERSION)
    is_numeric = condition.operator.compares or condition.op == "number"
    return Column(condition.field, True) if is_numeric else key_column(condition.field)


def vector_columns(field: str | None) -> list[Column]:
    """None for `embedding`, which every table holds."""
    return [] if field in (None, "embedding") else [Column(field or "", derivation=VECTOR)]


def item_columns(terms: Iterable[Term]) -> list[Column]:
    return [
        column_of(each)
        for each in conditions_in(terms)
        if subject_of(each) == FIELD and not each.is_of_request
    ]


def _search_for(condition: Condition) -> Derivation:
    if condition not in _searches:
        phrases, name = (
            Phrases(condition.values),
            hashlib.sha256("\0".join(sorted(condition.values)).encode()),
        )
        _searches[condition] = Derivation(name.hexdigest(), lambda text: float(any(phrases.found_in(text))))
    return _searches[condition]
