"""The tests that can be typed under one field."""

import re
from dataclasses import dataclass, replace

from feedrank.messages.times import LAST_SECOND, unix_seconds
from feedrank.messages.values import as_number
from feedrank.rules.model.base import key_advice
from feedrank.rules.model.dates import read_period
from feedrank.rules.model.durations import read_duration
from feedrank.rules.model.file_context import FileContext
from feedrank.rules.model.operators import COMPARISONS
from feedrank.rules.model.scalars import is_number, read_flag, read_number, read_text
from feedrank.rules.model.terms import FLAG_FIELDS, Condition
from feedrank.rules.problems import Mistake, quoted
from feedrank.rules.words import words_of

TYPED_OPERATORS = [*COMPARISONS, "not", "exists", "context", "contains", "in_list"]
_OTHER_SPELLINGS = {
    "ne": "not",
    "not_in": "not",
    "has": "contains",
    "includes": "contains",
    "list": "in_list",
}
_OTHER_SPELLINGS |= {typed: name for name, each in COMPARISONS.items() for typed in each.other_spellings}
_NOW = re.compile(r"now\s*(?:([-+])(.+))?", re.IGNORECASE)


@dataclass(frozen=True)
class FieldTests:
    """Reads the tests on one key. `age`, `followed` and `seen` are special only on items."""

    name: str
    on_item: bool
    file: FileContext

    def read(self, operator: str | None, value: object) -> Condition:
        if operator is None and value is None and ":" in self.name:
            raise Mistake("this is read as one word", key_advice(self.name, None, []))
        if self.on_item and self.name in FLAG_FIELDS:
            return self._flag(operator, value)
        if operator == "exists":
            return Condition(self.name, "exists" if read_flag(value) else "missing")
        if operator is not None and operator in COMPARISONS:
            return self._comparison(operator, value)
        if operator == "contains":
            return self._contains("contains", value)
        if operator not in (None, "not", "context", "in_list"):
            raise Mistake("this is not an operator", _operator_advice(operator, value))
        if self.on_item and self.name == "age":
            raise Mistake(
                "an age can only be compared", "write age: {lt: 1d} for newer, or {gt: 1d} for older"
            )
        if operator == "context":
            return Condition(self.name, "any_of", context=read_text(value))
        op = "none_of" if operator == "not" else "any_of"
        if operator == "in_list":
            return self._listed(op, {operator: value})
        if isinstance(value, dict) and list(value) == ["contains"]:
            return self._contains("lacks", value["contains"])
        if isinstance(value, dict) and list(value) != ["in_list"]:
            return Condition(self.name, op, context=_context_key(value))
        return self._listed(op, value)

    def _listed(self, op: str, value: object) -> Condition:
        if isinstance(value, dict) and list(value) == ["in_list"]:
            name = read_text(value["in_list"])
            return Condition(self.name, op, self.file.list_named(name), list_name=name)
        if isinstance(value, dict):
            raise Mistake("operators cannot be nested here", "write words in brackets, or {in_list: name}")
        return Condition(self.name, op, _values(value))

    def _contains(self, op: str, value: object) -> Condition:
        if self.on_item and self.name in ("id", "age", "score"):
            raise Mistake(f"{self.name} has no words", "use contains on a field of text, such as title")
        condition = replace(self._listed(op, value), bound=0.0)
        for phrase in condition.values if condition.list_name is None else ():
            if not words_of(phrase):
                raise Mistake(f"{quoted(phrase)} has no word in it", "remove it")
        return condition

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
        if isinstance(value, str) and (now := _NOW.fullmatch(value.strip())):
            seconds = read_duration(now[2]) * (-1 if now[1] == "-" else 1) if now[1] else 0.0
            return replace(condition, bound=seconds, compares_times=True, is_from_now=True)
        if is_number(value) and self.name == "published_at":
            return replace(condition, bound=unix_seconds(read_number(value)), compares_times=True)
        if not (self.name == "published_at" or _looks_like_date(value)):
            bound, exact = read_number(value), as_number(value)
            excess = exact - int(bound) if isinstance(exact, int) else 0
            return replace(condition, bound=bound, bound_excess=excess)
        start, end = (min(moment, LAST_SECOND) for moment in read_period(value, self.file.zone))
        condition = replace(condition, compares_times=True)
        if start < end and (at_end := condition.operator.at_end_of_day):  # a date alone is the whole day
            return replace(condition, op=at_end, bound=end)
        return replace(condition, bound=start)


def _looks_like_date(value: object) -> bool:
    return isinstance(value, str) and any(value.count(mark) >= 2 for mark in "-/.")


def _operator_advice(operator: str, value: object) -> str:
    if operator in ("in", "eq", "is", "equals", "any", "any_of"):
        return "write the value, or a list of values, straight after the field, like topics: [nba, nfl]"
    if operator in _OTHER_SPELLINGS:
        return f"did you mean {_OTHER_SPELLINGS[operator]}?"
    return key_advice(operator, value, TYPED_OPERATORS)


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
