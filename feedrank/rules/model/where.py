"""`where` and `when`, normalised to a flat tuple of conditions that must all hold."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from feedrank.messages.times import LAST_SECOND, unix_seconds
from feedrank.messages.values import FLAGS, as_number, canonical, fold
from feedrank.rules.model.base import key_advice, refusal
from feedrank.rules.model.dates import read_period, zone_of
from feedrank.rules.model.durations import read_duration
from feedrank.rules.model.operators import COMPARISONS, OPERATORS, Operator
from feedrank.rules.model.scalars import is_number, read_flag, read_number, read_text
from feedrank.rules.problems import KeyPath, Mistake, quoted

ID_FIELDS = ("id", "creator")
FLAG_FIELDS = ("followed", "seen")
IMPRESSIONS_FIELD = "\0impressions"  # exploration's own, which no file can name

# The other flags are also words and codes: `lang: no` says that "en" is no match, not that it is unreadable.
_PLAIN_FLAGS = frozenset(("true", "false", "yes"))
_OPERATORS = [*COMPARISONS, "not", "exists", "context"]
_OTHER_SPELLINGS = {"ne": "not", "not_in": "not"}
_OTHER_SPELLINGS |= {typed: name for name, each in COMPARISONS.items() for typed in each.other_spellings}


@dataclass(frozen=True)
class Condition:
    """One test of one field.

    `any_of` and `none_of` use `values`, the text as typed; comparisons use `bound`, which is in seconds for
    `age` and Unix seconds for a date. If `context` names a key of the request, its value replaces those.
    """

    field: str
    op: str  # a key of OPERATORS
    values: tuple[str, ...] = ()
    bound: float | None = None
    context: str | None = None
    bound_excess: int = 0  # what a whole number lost when it became `bound`
    compares_times: bool = False  # so a number in the field is a Unix time, in any unit

    def __hash__(self) -> int:
        # Conditions key caches on the serving path, and a tuple of 100,000 ids is hashed afresh each time.
        return hash((self.field, self.op, len(self.values), self.values[:8], self.bound, self.context))

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op]

    @property
    def is_flag_test(self) -> bool:
        """Whether a value that is neither true nor false makes the outcome unknown."""
        words = set(map(fold, self.values)) if len(self.values) <= len(FLAGS) else set()
        return self.field not in ID_FIELDS and words <= FLAGS.keys() and not words.isdisjoint(_PLAIN_FLAGS)

    def distinct_values(self) -> frozenset[object]:
        """Each value once, however it is spelt."""
        return frozenset(self.values if self.field in ID_FIELDS else map(canonical, self.values))


@dataclass(frozen=True)
class _Field:
    """Reads the tests on one key. `age`, `followed` and `seen` are special only on items."""

    name: str
    on_item: bool
    zone: tzinfo | None

    def read(self, operator: str | None, value: object) -> Condition:
        if operator is None and value is None and ":" in self.name:
            raise Mistake("this is read as one word", key_advice(self.name, None, []))
        if self.on_item and self.name in FLAG_FIELDS:
            return self._flag(operator, value)
        if operator == "exists":
            return Condition(self.name, "exists" if read_flag(value) else "missing")
        if operator is not None and operator in COMPARISONS:
            return self._comparison(operator, value)
        if operator not in (None, "not", "context"):
            raise Mistake("this is not an operator", _operator_advice(operator, value))
        if self.on_item and self.name == "age":
            raise Mistake(
                "an age can only be compared", "write age: {lt: 1d} for newer, or {gt: 1d} for older"
            )
        if operator == "context":
            return Condition(self.name, "any_of", context=read_text(value))
        op = "none_of" if operator == "not" else "any_of"
        if isinstance(value, dict):
            return Condition(self.name, op, context=_context_key(value))
        return Condition(self.name, op, values=_values(value))

    def _flag(self, operator: str | None, value: object) -> Condition:
        if operator not in (None, "not"):
            raise Mistake(
                f"{self.name} is only true or false", f"write {self.name}: true or {self.name}: false"
            )
        wanted = read_flag(value) != (operator == "not")
        return Condition(self.name, "any_of", values=("true" if wanted else "false",))

    def _comparison(self, op: str, value: object) -> Condition:
        condition = Condition(self.name, op)
        if isinstance(value, dict):
            return replace(condition, context=_context_key(value))
        if self.on_item and self.name == "age":
            return replace(condition, bound=read_duration(value))
        if is_number(value) and self.name == "published_at":
            return replace(condition, bound=unix_seconds(read_number(value)), compares_times=True)
        if not (self.name == "published_at" or _looks_like_date(value)):
            bound, exact = read_number(value), as_number(value)
            excess = exact - int(bound) if isinstance(exact, int) else 0
            return replace(condition, bound=bound, bound_excess=excess)
        start, end = (min(moment, LAST_SECOND) for moment in read_period(value, self.zone))
        condition = replace(condition, compares_times=True)
        if start < end and (at_end := condition.operator.at_end_of_day):  # a date alone is the whole day
            return replace(condition, op=at_end, bound=end)
        return replace(condition, bound=start)


def _looks_like_date(value: object) -> bool:
    return isinstance(value, str) and any(value.count(mark) >= 2 for mark in "-/.")


def _operator_advice(operator: str, value: object) -> str:
    if operator in ("in", "eq", "is", "equals", "any", "any_of", "contains"):
        return "write the value, or a list of values, straight after the field, like topics: [nba, nfl]"
    if operator in _OTHER_SPELLINGS:
        return f"did you mean {_OTHER_SPELLINGS[operator]}?"
    return key_advice(operator, value, _OPERATORS)


def _context_key(value: dict[str, object]) -> str:
    if list(value) != ["context"]:
        raise Mistake("operators cannot be nested", "write a value, or {context: key}")
    return read_text(value["context"])


def _values(value: object) -> tuple[str, ...]:
    if value is None:
        raise Mistake(
            "the value is missing",
            "write one, or several in brackets like [NO, SE], or {exists: false} to test for a missing field",
        )
    values = value if isinstance(value, list) else [value]
    for each in values:
        if not isinstance(each, str):
            raise Mistake(f"the list holds {quoted(each)}", "list plain values only, in quotes if need be")
    return tuple(dict.fromkeys(map(str, values)))


def _operators(tests: object) -> list[tuple[str | None, object]]:
    if isinstance(tests, dict):
        return list(tests.items()) or [(None, None)]
    return [(None, tests)]


def _read_conditions(block: object, zone: tzinfo | None, on_item: bool) -> tuple[Condition, ...]:
    if block is None:
        return ()
    if not isinstance(block, dict):
        example = "{format: video, age: {lt: 1d}}" if on_item else "{country: [NO, SE]}"
        raise Mistake(f"expected fields with values, not {quoted(block)}", f"write it like {example}")
    conditions: list[Condition] = []
    mistakes: list[tuple[KeyPath, Mistake]] = []
    for name, tests in block.items():
        for operator, value in _operators(tests):
            try:
                conditions.append(_Field(name, on_item, zone).read(operator, value))
            except Mistake as mistake:
                mistakes.append(((name,) if operator is None else (name, operator), mistake))
    if mistakes:
        raise refusal(mistakes)
    return tuple(conditions)


def _read_where(block: object, info: ValidationInfo) -> tuple[Condition, ...]:
    return _read_conditions(block, zone_of(info), on_item=True)


def _read_when(block: object, info: ValidationInfo) -> tuple[Condition, ...]:
    return _read_conditions(block, zone_of(info), on_item=False)


# rules/schema.py turns these markers into references to definitions that it writes out.
Where = Annotated[tuple[Condition, ...], PlainValidator(_read_where), WithJsonSchema({"x-shape": "Where"})]
When = Annotated[tuple[Condition, ...], PlainValidator(_read_when), WithJsonSchema({"x-shape": "When"})]
