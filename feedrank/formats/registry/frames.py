"""Confluent's wire format: a magic byte and a schema's id, before the data or in a header."""

from typing import NamedTuple
from uuid import UUID

from feedrank.formats.records import Headers, format_of

VALUE_HEADER, KEY_HEADER = "__value_schema_id", "__key_schema_id"
_NUMBER, _GUID = 0, 1  # the magic bytes
_ID_ENDS = {_NUMBER: 5, _GUID: 17}

type SchemaId = int | UUID


class Frame(NamedTuple):
    schema_id: SchemaId
    body: bytes  # for Protobuf, the message's place in its file comes first


def frame_of(data: bytes | None, headers: Headers, header: str = VALUE_HEADER) -> Frame | None:
    """None for JSON and MessagePack. No map of either starts with a magic byte."""
    if data is None:
        return None
    for name, value in reversed(headers):
        # A record that says it is JSON is read as such, whatever schema it follows.
        if name == header and value and (header == KEY_HEADER or not format_of(headers, None)):
            return _split(value + data)
    return _split(data)


def framed(schema_id: int, body: bytes) -> bytes:
    return bytes([_NUMBER]) + schema_id.to_bytes(4) + body


def _split(data: bytes) -> Frame | None:
    end = _ID_ENDS.get(data[0]) if data else None
    if end is None or len(data) < end:
        return None
    schema_id: SchemaId = UUID(bytes=data[1:end]) if data[0] == _GUID else int.from_bytes(data[1:end])
    return Frame(schema_id, data[end:]) if schema_id else None
