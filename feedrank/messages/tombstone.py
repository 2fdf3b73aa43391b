"""The ids that a tombstone's key can stand for. Kafka does not say how a key was serialized."""

import re
from collections.abc import Iterator
from contextlib import suppress
from uuid import UUID

import msgspec

from feedrank.messages.errors import BadInput

_CONNECT_STRUCT = re.compile(r"Struct\{(?:[^=,]+=([^,]*)|(?:.*,)?id=([^,]*)(?:,.*)?)\}")
_SHORT, _INTEGER, _LONG, _UUID = 2, 4, 8, 16  # lengths in bytes
_LONGEST_KEY = 10_000


def ids_in_key(key: bytes | None) -> list[str]:
    """The likeliest first. Raises BadInput if there is none."""
    readings = _readings(key) if key and len(key) <= _LONGEST_KEY else ()
    if ids := list(dict.fromkeys(filter(None, readings))):
        return ids
    raise BadInput("invalid", "a tombstone needs the item's id for its key: as text, JSON or an integer")


def _readings(key: bytes) -> Iterator[str | None]:
    text = key.decode(errors="surrogateescape")
    is_text = text.strip().isprintable()
    with suppress(ValueError, RecursionError):
        yield _id_in(msgspec.json.decode(key))
    if struct := _CONNECT_STRUCT.fullmatch(text) if is_text else None:
        yield struct[1] or struct[2]
    # Any two letters are also some small integer, and catalogues are full of those.
    is_integer = len(key) in (_INTEGER, _LONG) or (len(key) == _SHORT and not is_text)
    integer = str(int.from_bytes(key, signed=True)) if is_integer else None
    if is_text and text.isprintable():
        yield from (text, text.strip(), integer)
        return
    yield integer
    if is_text:
        yield from (text.strip(), text)
        return
    with suppress(ValueError, RecursionError, TypeError):
        yield _id_in(msgspec.msgpack.decode(key))
    if len(key) == _UUID:
        yield str(UUID(bytes=key))


def _id_in(value: object) -> str | None:
    """The value itself, its `id`, or its only field; also inside Kafka Connect's envelope."""
    if isinstance(value, dict):
        if value.keys() == {"schema", "payload"}:
            return _id_in(value["payload"])
        return _id_in(next(iter(value.values())) if len(value) == 1 else value.get("id"))
    return str(value) if type(value) in (str, int) else None
