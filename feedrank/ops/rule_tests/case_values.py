"""The values in a file of tests. As in rules, each is the text as typed unless its key says otherwise."""

from collections.abc import Callable
from datetime import tzinfo
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from feedrank.rules.model.base import refusal
from feedrank.rules.model.dates import read_period, zone_of
from feedrank.rules.model.durations import read_duration
from feedrank.rules.model.layers import null_is_no_entries, null_is_no_keys
from feedrank.rules.model.scalars import is_number, read_flag, read_number, read_text
from feedrank.rules.problems import KeyPath, Mistake, quoted


def _one_or_many(value: object) -> object:
    if isinstance(value, str) and "," in value:
        raise Mistake(f"{quoted(value)} is not a list", "put it in square brackets, like [a, b]")
    return [value] if isinstance(value, str) else value


def _read_numbers(value: object) -> list[float]:
    if not isinstance(value, list):
        raise Mistake(f"expected a list, not {quoted(value)}", "write it like [0.1, 0.9]")
    return list(map(read_number, value))


def _read_topics(value: object) -> object:
    return {topic: read_number(each) for topic, each in value.items()} if isinstance(value, dict) else value


def _readers(zone: tzinfo | None) -> dict[str, Callable[[Any], object]]:
    return {
        "id": read_text,
        "score": read_number,
        "age": read_duration,
        "published_at": lambda value: (
            read_number(value) if is_number(value) else read_period(value, zone).start
        ),
        "expires_at": lambda value: read_number(value) if is_number(value) else read_period(value, zone).end,
        "embedding": _read_numbers,
        "topics": _read_topics,
        "deleted": read_flag,
        "followed": _refuse_derived,
        "seen": _refuse_derived,
    }


def _refuse_derived(_: object) -> None:
    raise Mistake("this comes from the user, not from the item", "give the test a history, or followed")


def _read_item(value: object, info: ValidationInfo) -> dict[str, Any]:
    """An id alone stands for an item with no other field."""
    fields = {"id": value} if isinstance(value, str) else value
    if not isinstance(fields, dict) or fields.get("id") is None:
        raise Mistake("an item needs an id", "write it like {id: a, creator: ann}")
    readers, item = _readers(zone_of(info)), {}
    mistakes: list[tuple[KeyPath, Mistake]] = []
    for name, typed in fields.items():
        try:
            if typed is None and (name.isdigit() or ":" in name):
                raise Mistake(
                    "this is read as a field", "write a space after a colon, and decimals with a point"
                )
            item[name] = readers[name](typed) if name in readers and typed is not None else typed
        except Mistake as mistake:
            mistakes.append(((name,), mistake))
    if mistakes:
        raise refusal(mistakes)
    return item


type Listed[Value] = Annotated[tuple[Value, ...], BeforeValidator(_one_or_many)]
type Entries[Value] = Annotated[tuple[Value, ...], BeforeValidator(null_is_no_entries)]
type Mapped[Key, Value] = Annotated[dict[Key, Value], BeforeValidator(null_is_no_keys)]
Values = Mapped[str, Any]
ItemFields = Annotated[dict[str, Any], PlainValidator(_read_item)]
