"""Avro, read with the schema that it was written with."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from feedrank.formats.registry.scalars import local_time, scaled, utc_time
from feedrank.messages import BadInput

_DAY = 86_400_000_000  # in microseconds


def _counted(time: Callable[[int], Any], per_second: int) -> Callable[[int], Any]:
    return lambda count: time(count * 1_000_000 // per_second)


# The types that fastavro lacks, or fails on past the year 9999. It reads the other logical types itself.
_READERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("long", f"{prefix}timestamp-{unit}"): _counted(time, per_second)
    for prefix, time in (("", utc_time), ("local-", local_time))
    for unit, per_second in (("millis", 10**3), ("micros", 10**6), ("nanos", 10**9))
} | {
    ("int", "date"): lambda days: local_time(days * _DAY).date(),
    ("int", "io.debezium.time.Date"): lambda days: local_time(days * _DAY).date(),
    ("record", "io.debezium.data.VariableScaleDecimal"): lambda parts: scaled(parts["value"], parts["scale"]),
}
# Under names of our own, so that other users of fastavro in this process see no change.
LOGICAL_READERS.update(
    (f"{base}-feedrank-{name}", lambda value, *_, read=read: read(value))
    for (base, name), read in _READERS.items()
)


def _with_our_reader(node: dict[str, Any]) -> dict[str, Any]:
    base, name = node.get("type"), node.get("logicalType") or node.get("connect.name")
    if isinstance(base, str) and isinstance(name, str) and (base, name) in _READERS:
        node["logicalType"] = f"feedrank-{name}"
    return node


class AvroSchema:
    format = "avro"

    def __init__(self, name: str, text: str, imports: dict[str, str]) -> None:
        """Raises BadInput."""
        self._name, known = name, dict[str, Any]()
        try:
            for each in (*imports.values(), text):
                schema = json.loads(each, object_hook=_with_our_reader)
                # Older writers allowed defaults of the wrong type, and a reader has no use for any.
                parsed = fastavro.parse_schema(schema, known, _ignore_default_error=True)
        except Exception as error:
            raise BadInput("undecodable", f"{name} is not a valid Avro schema: {error!r}") from None
        self._type_name = parsed.get("name", "") if isinstance(parsed, dict) else ""
        self._parsed = parsed
        # A union of imported records has nowhere else to keep them. A record adds no byte to its one field.
        self._is_wrapped = not self._type_name
        if self._is_wrapped:
            wrapper = {
                "type": "record",
                "name": "FeedrankRoot",
                "fields": [{"name": "value", "type": parsed}],
            }
            self._parsed = fastavro.parse_schema(wrapper, known, _ignore_default_error=True)

    def read(self, body: bytes, kind: str) -> tuple[str, Any]:
        stream = BytesIO(body)
        try:
            value: Any = fastavro.schemaless_reader(stream, self._parsed)
        except Exception as error:  # there is no one kind for bytes that do not fit
            raise BadInput("undecodable", f"not valid Avro of {self._name}: {error!r}") from None
        if extra := len(body) - stream.tell():
            raise BadInput("undecodable", f"not valid Avro of {self._name}: {extra:,} bytes are left over")
        return self._type_name, value["value"] if self._is_wrapped else value

    def write(self, message: dict[str, Any]) -> bytes:
        stream = BytesIO()
        fastavro.schemaless_writer(stream, self._parsed, message)
        return stream.getvalue()
