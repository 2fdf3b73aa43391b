"""A Kafka record, and what its headers say about its value."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from feedrank.messages import Format, encode_answer

CONTENT_TYPES: dict[bytes, Format] = {
    b"application/json": "json",
    b"application/msgpack": "msgpack",
    b"application/vnd.msgpack": "msgpack",
    b"application/x-msgpack": "msgpack",
}

_TYPE_HEADERS = {"content-type", "contenttype"}
_BODY_HEADERS = {
    # Spring's classes of a value and of its elements. `__Key_TypeId__` is about the key, which is echoed.
    *("__typeid__", "__contenttypeid__", "__keytypeid__", "spring.message.value.type"),
    *("json__typeid__", "json__contenttypeid__", "json__keytypeid__", "json_resolvabletype"),
    *("ce_type", "ce_dataschema", "ce_datacontenttype"),  # CloudEvents
    "__value_schema_id",  # Confluent's schema registry
    *("content-encoding", "content-length", "content-md5", "content-digest", "repr-digest", "digest"),
}
_BODY_HEADER_PREFIXES = ("apicurio.value.",)

type Headers = Sequence[tuple[str, bytes | None]]


class Record(msgspec.Struct, gc=False):
    """A Kafka record as it was read. `timestamp` is in milliseconds, and -1 if the producer gave none."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class AnswerFormat(NamedTuple):
    name: str
    encode: Callable[[bytes], bytes]  # from a slate or an error answer in MessagePack


PLAIN_ANSWERS: dict[Format, AnswerFormat] = {
    "msgpack": AnswerFormat("msgpack", bytes),
    "json": AnswerFormat("json", partial(encode_answer, format="json")),
}


def time_of(record: Record) -> float:
    """When it was received. The record's own time makes a replay repeatable, but its producer may set it."""
    now = time.time()
    return min(now, record.timestamp / 1000) if record.timestamp >= 0 else now


def format_of[Default](headers: Headers, default: Default) -> Format | Default:
    for name, value in reversed(headers):
        if value is not None and name.lower() == "content-type":
            return CONTENT_TYPES.get(_media_type(value), default)
    return default


def describes_body(name: str, value: bytes | None) -> bool:
    """Whether this header of a request would have its answer read as something that it is not."""
    name = name.lower()
    if name in _TYPE_HEADERS:  # an answer has its request's format, but not a type such as a vendor's own
        return _media_type((value or b"").strip(b'"')) not in CONTENT_TYPES
    return name in _BODY_HEADERS or name.startswith(_BODY_HEADER_PREFIXES)


def _media_type(value: bytes) -> bytes:
    return value.partition(b";")[0].strip().lower()
