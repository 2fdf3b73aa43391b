"""Where an answer goes, by the headers of Spring Kafka's request-reply convention.

Its `kafka_correlationId` needs nothing here, since an answer echoes its request's headers.
"""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import field_validator
from pydantic_settings import NoDecode

from feedrank.connecting.variables import Variables
from feedrank.formats.records import Headers
from feedrank.messages import BadInput

REPLY_TOPIC = "kafka_replyTopic"
REPLY_PARTITION = "kafka_replyPartition"
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")


class Route(NamedTuple):
    topic: str
    partition: int | None  # None leaves it to the key


class ReplySettings(Variables):
    reply_topics: Annotated[tuple[str, ...], NoDecode] = ()  # allowed besides the slates topic

    @field_validator("reply_topics", mode="before")
    @classmethod
    def _read_names(cls, topics: Any) -> tuple[str, ...]:
        names = [name.strip() for name in (topics.split(",") if isinstance(topics, str) else topics)]
        if not all(map(_TOPIC.fullmatch, names)):
            raise ValueError("expected whole topic names, with commas between them")
        return tuple(dict.fromkeys(names))


def reply_route(headers: Headers, slates: str, allowed: tuple[str, ...]) -> Route:
    """Of a repeated header the last counts. Raises BadInput for a route that is malformed or not allowed.

    Whether the topic and the partition exist is for the sender to find out, without waiting for them.
    """
    topic = partition = None
    for name, value in headers:
        if name == REPLY_TOPIC:
            topic = value
        elif name == REPLY_PARTITION:
            partition = value
    name = slates if topic is None else topic.decode(errors="replace")
    if name != slates and name not in allowed:
        raise BadInput("invalid", f"{REPLY_TOPIC}: {name[:249]!r} is not one of the worker's reply topics")
    return Route(name, None if partition is None else _read_partition(partition))


def _read_partition(value: bytes) -> int:
    # Four digits would be a partition above 800 million as a Java int, so the two forms cannot be confused.
    if value.isdigit() and len(value) < 10:
        return int(value)
    if len(value) == 4 and (number := int.from_bytes(value, signed=True)) >= 0:
        return number
    raise BadInput("invalid", f"{REPLY_PARTITION}: expected 0 or more, as a 4-byte big-endian int or digits")
