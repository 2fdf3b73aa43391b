"""A message as Kafka takes it."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from feedrank.client.errors import Refused
from feedrank.messages.encoding import check_length, pack
from feedrank.messages.errors import BadInput

type Message = Mapping[str, Any]

# Said outright, since a worker may have been started with --format json.
CONTENT_TYPE = ("content-type", b"application/msgpack")
OWNER_FIELDS = ("user_id", "session_id")


class Record(NamedTuple):
    key: bytes | None
    value: bytes


def request_record(request: Message, timeout: float) -> Record:
    """Its deadline keeps a worker from recording a slate that nobody waits for. Raises Refused."""
    if _id_in(request, ("request_id",)) is None:  # a worker could not answer, even with an error
        raise Refused("a request needs a `request_id`, as text or an integer")
    if request.get("deadline") is None:
        request = {**request, "deadline": time.time() + timeout}
    return Record(_id_in(request, OWNER_FIELDS), _packed(request))


def keyed_records(messages: Iterable[Message], noun: str, key_fields: tuple[str, ...]) -> list[Record]:
    """The key keeps the messages of one user, or of one item, in order. Raises Refused."""
    if isinstance(messages, Mapping):
        raise TypeError(f"pass a list of {noun}s, not one {noun}")
    records = []
    for number, message in enumerate(messages, 1):
        try:
            if (key := _id_in(message, key_fields)) is None:
                raise Refused(f"it needs `{'` or `'.join(key_fields)}`, as text or an integer")
            records.append(Record(key, _packed(message)))
        except Refused as error:
            raise Refused(f"{noun} {number}: {error}; nothing was sent") from None
    return records


def _id_in(message: Message, fields: tuple[str, ...]) -> bytes | None:
    if not isinstance(message, Mapping):
        raise TypeError(f"a message is a dict, not a {type(message).__name__}")
    for field in fields:
        given: Any = message.get(field)
        given = given.tolist() if hasattr(given, "tolist") else given  # one of NumPy's
        if isinstance(given, str | int | UUID) and given != "" and not isinstance(given, bool):
            return str(given).encode(errors="replace")
    return None


def _packed(message: Message) -> bytes:
    try:
        check_length(packed := pack(message))
    except BadInput as error:
        raise Refused(str(error)) from None
    return packed
