"""A Protobuf message as plain values, under the names in its schema."""

from collections.abc import Callable
from functools import cache
from typing import Any

from feedrank.formats.registry.scalars import scaled, utc_time

type Convert = Callable[[Any], Any]


def value_of(message: Any) -> Any:
    return _WELL_KNOWN.get(message.DESCRIPTOR.full_name, _fields_of)(message)


def _fields_of(message: Any) -> dict[str, Any]:
    found = {}
    for field, value in message.ListFields():
        name, convert = _reading(field)
        found[name] = convert(value) if convert else value
    return found


@cache
def _reading(field: Any) -> tuple[str, Convert | None]:
    inner = field.message_type
    if inner and inner.GetOptions().map_entry:
        _, of_value = _reading(inner.fields_by_name["value"])
        return field.name, (lambda map: {str(k): of_value(v) if of_value else v for k, v in map.items()})
    convert: Convert | None = None
    if inner:
        convert = _WELL_KNOWN.get(inner.full_name, _fields_of)
    elif field.enum_type:
        names = {each.number: each.name for each in reversed(field.enum_type.values)}
        convert = lambda number: names.get(number, number)  # noqa: E731
    if field.is_repeated:
        return field.name, (lambda values: list(map(convert, values))) if convert else list
    return field.name, convert


@cache
def first_choices(descriptor: Any) -> dict[str, str]:
    """What each enum means when it is not on the wire, where that is a real choice."""
    enums = [each for each in descriptor.fields if each.enum_type and _lacks_presence(each)]
    return {each.name: each.enum_type.values[0].name for each in enums if not _is_unspecified(each)}


def _lacks_presence(field: Any) -> bool:
    return not (field.has_presence or field.is_repeated)


def _is_unspecified(field: Any) -> bool:
    return bool(field.enum_type) and field.enum_type.values[0].name.upper().endswith(
        ("UNSPECIFIED", "UNKNOWN")
    )


def without_presence(descriptor: Any, met: set[Any]) -> list[str]:
    """The numbers, flags and enums whose zero never reaches the wire."""
    names = []
    for field in descriptor.fields:
        if inner := field.message_type:
            if not (inner in met or inner.full_name in _WELL_KNOWN or inner.GetOptions().map_entry):
                met.add(inner)
                names += [f"{field.name}.{name}" for name in without_presence(inner, met)]
        elif field.type not in (field.TYPE_STRING, field.TYPE_BYTES):
            names += [field.name] if _lacks_presence(field) and not _is_unspecified(field) else []
    return names


def _any_value(value: Any) -> Any:
    form = value.WhichOneof("kind")
    if form in (None, "null_value"):
        return None
    content = getattr(value, form)
    return (
        _WELL_KNOWN[content.DESCRIPTOR.full_name](content)
        if form in ("struct_value", "list_value")
        else content
    )


_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{name}Value": lambda wrapper: wrapper.value for name in _WRAPPERS},
    "google.protobuf.Timestamp": lambda time: utc_time(time.seconds * 10**6 + time.nanos // 1000),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Struct": lambda struct: {key: _any_value(each) for key, each in struct.fields.items()},
    "google.protobuf.ListValue": lambda listed: list(map(_any_value, listed.values)),
    "google.protobuf.Value": _any_value,
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.type.Decimal": lambda decimal: decimal.value,
    "confluent.type.Decimal": lambda decimal: scaled(decimal.value, decimal.scale),
}
