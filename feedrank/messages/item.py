"""A change to an item in the catalogue."""

import json
import reprlib
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from hashlib import md5
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
import numpy as np

from feedrank.messages.encoding import Format, Id, pack, to_msgpack, unpack
from feedrank.messages.errors import MAX_DIMENSIONS, BadInput, over_limit
from feedrank.messages.times import lacks_zone, read_optional_time
from feedrank.messages.values import as_flag, as_number, read_flag

NO_OFFSET = NO_PARTITION = -1

# What Debezium sends for a large Postgres column that an update left alone, in each type that it can take:
# text, bytes, bytes in JSON and a UUID, lists of those, a list of integers, and a map.
_MARK = b"__debezium_unavailable_value"
_MARKS = (
    _MARK.decode(),
    _MARK,
    b64encode(_MARK).decode(),
    str(UUID(bytes=md5(_MARK, usedforsecurity=False).digest(), version=3)),
)
_UNCHANGED = (*_MARKS, *([mark] for mark in _MARKS), list(_MARK), {_MARKS[0]: _MARKS[0]})


class _Known(msgspec.Struct):
    id: Id
    creator: Id | list[Id] | None = None
    topics: Id | list[Id | None] | dict[Id, Any] | None = None


class _Takedown(msgspec.Struct, gc=False):
    id: Any = None
    deleted: Any = None
    updated_at: Any = None


_takedown, _json_takedown = msgspec.msgpack.Decoder(_Takedown), msgspec.json.Decoder(_Takedown)
_fields = msgspec.msgpack.Decoder(dict[str, Any])
_known = msgspec.msgpack.Decoder(_Known, strict=False)


class Origin(NamedTuple):
    """Where an update was first written: a Kafka record, or with NO_OFFSET a file."""

    offset: int
    milliseconds: int
    partition: int = NO_PARTITION  # also of a record that format 1 stored


@dataclass(slots=True)
class ItemUpdate:
    id: str
    fields: dict[str, Any]  # None clears one; `embedding` is float32 bytes
    updated_at: float | None  # no later than its receipt
    received_at: float
    origin: Origin | None = None
    is_from_the_past: bool = False  # a file's row or a replayed dead letter, which newer updates may precede
    is_outdated: bool = False  # once it is applied: whether a newer value stayed in place of one of its own

    @property
    def written_at(self) -> float:
        """The time of an update that gives none."""
        return (
            self.received_at
            if self.origin is None
            else min(self.received_at, self.origin.milliseconds / 1000)
        )


def decode_item(data: bytes | None, format: Format, received_at: float) -> ItemUpdate:
    """Raises BadInput."""
    packed = to_msgpack(data, format)
    sent = unpack(_fields, packed, format)
    fields = {name: value for name, value in sent.items() if value not in _UNCHANGED}
    known = unpack(_known, packed if len(fields) == len(sent) else pack(fields), format)
    if known.id == "":
        raise BadInput("invalid", "an item's `id` cannot be empty")
    stated = read_optional_time(fields.pop("updated_at", None), "updated_at")
    fields.update((name, getattr(known, name)) for name in _Known.__struct_fields__ if name in fields)
    if (embedding := fields.get("embedding")) is not None:
        fields["embedding"] = _float32_bytes(embedding)
    if isinstance(known.topics, dict):
        _check_weights(known.topics)
    if (expiry := fields.get("expires_at")) is False or expiry != expiry:  # an export's NaN means none
        fields["expires_at"] = None
    for name in ("published_at", "expires_at"):
        if name in fields and not lacks_zone(fields[name]):
            fields[name] = read_optional_time(fields[name], name)
    # Only `"deleted": false` brings an item back, not a row with an empty column.
    if (deleted := read_flag(fields.pop("deleted", None), "deleted")) is not None:
        fields["deleted"] = deleted
    return ItemUpdate(
        str(known.id), fields, None if stated is None else min(stated, received_at), received_at
    )


def withdrawal(item_id: str, received_at: float) -> ItemUpdate:
    return ItemUpdate(item_id, {"id": item_id, "deleted": True}, None, received_at)


def withdrawal_in(data: bytes | None, format: Format, received_at: float) -> ItemUpdate | None:
    """The withdrawal in a row, whatever is wrong with the rest. Its `id` is empty if that is wrong too."""
    row: _Takedown | None
    try:
        row = (_json_takedown if format == "json" else _takedown).decode(data or b"")
    except ValueError, RecursionError:
        row = _leniently(data, format)
    if row is None or as_flag(row.deleted) is not True:
        return None
    update = withdrawal(str(row.id) if type(row.id) in (str, int) else "", received_at)
    with suppress(BadInput):
        if (stated := read_optional_time(row.updated_at, "updated_at")) is not None:
            update.updated_at = min(stated, received_at)
    return update


def _leniently(data: bytes | None, format: Format) -> _Takedown | None:
    """For JSON with a byte order mark, a NaN or half an emoji, which the quick decoder refuses."""
    try:
        return msgspec.convert(json.loads(data), _Takedown) if data and format == "json" else None
    except ValueError, RecursionError:
        return None


def vector_of(numbers: Any) -> np.ndarray[Any, np.dtype[np.float32]]:
    """The numbers may be quoted. A null is NaN. Raises BadInput."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(numbers, "<f4")
        if vector.ndim == 1:
            return vector
    except ValueError, TypeError:
        pass
    raise BadInput("invalid", f"`embedding`: {reprlib.repr(numbers)} is not a list of numbers")


def _float32_bytes(sent: object) -> bytes:
    embedding = sent if isinstance(sent, bytes) else vector_of(sent).tobytes()
    if len(embedding) % 4:
        raise BadInput("invalid", f"`embedding`: {len(embedding)} bytes is not a whole number of float32s")
    if len(embedding) > 4 * MAX_DIMENSIONS:
        raise over_limit(len(embedding) // 4, MAX_DIMENSIONS, "dimensions")
    return embedding


def _check_weights(topics: dict[Id, Any]) -> None:
    for weight in topics.values():
        if weight is not None and as_number(weight) is None and as_flag(weight) is None:
            raise BadInput("invalid", f"`topics`: the weight {reprlib.repr(weight)} is not a number")
