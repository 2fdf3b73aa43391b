"""From a Kafka record, in any format and under any names, to a message that our decoders take."""

from contextlib import suppress
from typing import Any, Literal

import msgspec

from feedrank.formats.mapping import NO_MAPPING, Mapping, Translator
from feedrank.formats.records import PLAIN_ANSWERS, AnswerFormat, Headers, format_of
from feedrank.formats.registry.frames import Frame, frame_of
from feedrank.formats.registry.own_schemas import from_own_schema, is_own
from feedrank.formats.registry.registry import Registry
from feedrank.messages import MAX_MESSAGE_BYTES, BadInput, Format, pack

type Kind = Literal["requests", "items", "events", "slates"]

_LONGEST_SCALAR = 10_000


class RecordReader:
    """A method that meets a new schema blocks, and may raise `RegistryError`. For one thread."""

    def __init__(
        self, format: Format, mapping: Mapping = NO_MAPPING, registry: Registry | None = None
    ) -> None:
        """`format` is that of a record whose headers name none."""
        self.format, self.mapping, self.registry = format, mapping, registry
        kinds = {"requests": mapping.requests, "items": mapping.items, "events": mapping.events}
        self._translators: dict[str, Translator] = {
            kind: each for kind, each in kinds.items() if not each.changes_nothing
        }
        self.changes_nothing = not (registry or self._translators)

    def message(self, value: bytes | None, headers: Headers, kind: Kind) -> tuple[bytes | None, Format]:
        """The arguments for `decode_request`, `decode_item` or `decode_event`. Raises BadInput."""
        format = format_of(headers, self.format) if headers else self.format
        if self.changes_nothing:
            return value, format
        if self.registry and (frame := frame_of(value, headers)):
            value, format = self._unframed(self.registry, frame, kind), "msgpack"
        return translate(value, format) if (translate := self._translators.get(kind)) else (value, format)

    def remnant(self, value: bytes | None, headers: Headers, kind: Kind) -> tuple[bytes | None, Format]:
        """Like `message`, but one that is too long to translate still gives its ids and its flags."""
        data, format = self.message(value, headers, kind)
        if data and len(data) > MAX_MESSAGE_BYTES and (translate := self._translators.get(kind)):
            with suppress(ValueError, RecursionError):
                whole = (msgspec.json if format == "json" else msgspec.msgpack).decode(data)
                return translate(pack(_scalars_in(whole)), "msgpack")
        return data, format

    def answer_format(self, value: bytes | None, headers: Headers) -> AnswerFormat:
        """For the answer to this request. Raises BadInput."""
        if self.registry and (frame := frame_of(value, headers)):
            return self.registry.answer_format(self.registry.schema(frame.schema_id).format)
        return PLAIN_ANSWERS[format_of(headers, self.format)]

    def format_name(self, value: bytes | None, headers: Headers) -> str:
        """What it was read as. Never blocks."""
        if self.registry and (frame := frame_of(value, headers)):
            schema = self.registry.schemas.get(frame.schema_id)
            return schema.format if schema else "unknown"
        return format_of(headers, self.format)

    def close(self) -> None:
        if self.registry:
            self.registry.close()

    def _unframed(self, registry: Registry, frame: Frame, kind: Kind) -> bytes:
        type_name, message = registry.schema(frame.schema_id).read(frame.body, kind)
        if not isinstance(message, dict):
            raise BadInput("invalid", f"schema {frame.schema_id} is not of a record with fields")
        if is_own(type_name):
            return pack(from_own_schema(message, kind))
        # Avro cannot leave a field out, so its null clears nothing, unless the record is a whole row.
        is_update = kind == "items" and not self.mapping.items.names.envelope
        return pack(_without_nulls(message) if is_update else message)


def _without_nulls(record: dict[str, Any]) -> dict[str, Any]:
    """A nested record of nothing but nulls goes too, or it would replace the stored one."""
    kept = {}
    for name, value in record.items():
        if isinstance(value, dict) and value:
            value = _without_nulls(value) or None
        if value is not None:
            kept[name] = value
    return kept


def _scalars_in(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _scalars_in(inner) for name, inner in value.items()}
    is_long = isinstance(value, list) or (isinstance(value, str | bytes) and len(value) > _LONGEST_SCALAR)
    return None if is_long else value
