"""A Kafka record, whichever client read it."""

from collections.abc import Sequence
from typing import Protocol

from feedrank.messages import Format

CONTENT_TYPES: dict[bytes, Format] = {
    b"application/json": "json",
    b"application/msgpack": "msgpack",
    b"application/vnd.msgpack": "msgpack",
    b"application/x-msgpack": "msgpack",
}

type Headers = Sequence[tuple[str, bytes | None]]


class Record(Protocol):
    """A Kafka record as it was read. `timestamp` is in milliseconds, and -1 if the producer gave none."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


def format_of(headers: Headers, default: Format) -> Format:
    for name, value in reversed(headers):
        if value is not None and name.lower() == "content-type":
            return CONTENT_TYPES.get(value.partition(b";")[0].strip().lower(), default)
    return default
