"""Something that a user did."""

import reprlib
from dataclasses import dataclass
from typing import Any

import msgspec

from feedrank.messages.encoding import Format, Id, to_msgpack, unpack
from feedrank.messages.errors import BadInput
from feedrank.messages.owner import owner_of
from feedrank.messages.times import read_message_time
from feedrank.messages.values import fold

_SUBJECT_FIELDS = {
    **dict.fromkeys(("impression", "click", "dismiss"), "item_id"),
    **dict.fromkeys(("follow", "unfollow", "mute", "unmute"), "creator"),
    "forget": None,
}


class _Fields(msgspec.Struct, gc=False):
    type: str
    user_id: Id | None = None
    session_id: Id | None = None
    item_id: Id | None = None
    creator: Id | None = None
    event_id: Id | None = None
    time: Any = None


_fields = msgspec.msgpack.Decoder(_Fields, strict=False)


@dataclass(slots=True)
class Event:
    type: str
    owner: str
    subject: str  # the item or the creator; empty for `forget`
    time: float  # no later than its receipt
    stated_time: float | None
    event_id: str | None

    @property
    def is_dated_by_receipt(self) -> bool:
        """Such events can share one time, and then their order of arrival decides."""
        return self.time != self.stated_time

    @property
    def identity(self) -> str:
        """The same for an event and its repeats."""
        if self.event_id is not None:
            return f"{self.owner}\0{self.event_id}"
        return f"{self.owner}\0{self.type}\0{self.subject}\0{self.stated_time or 0:.3f}"


def decode_event(data: bytes | None, format: Format, received_at: float) -> Event:
    """Raises BadInput. `received_at` is the time of an event that gives none, or a later one."""
    fields = unpack(_fields, to_msgpack(data, format), format)
    event_type = fold(fields.type)
    if event_type not in _SUBJECT_FIELDS:
        raise BadInput(
            "invalid", f"`type`: {reprlib.repr(fields.type)} is not one of {', '.join(_SUBJECT_FIELDS)}"
        )
    owner = owner_of(fields.user_id, fields.session_id)
    if owner is None:
        raise BadInput("invalid", "an event needs a `user_id`, or else a `session_id`")
    subject_field = _SUBJECT_FIELDS[event_type]
    subject = getattr(fields, subject_field) if subject_field else ""
    if subject_field and subject in (None, ""):
        raise BadInput("invalid", f"an event of type {event_type} needs `{subject_field}`")
    event_id = None if fields.event_id in (None, "") else str(fields.event_id)
    stated = read_message_time(fields.time)
    time = received_at if stated is None else min(stated, received_at)
    return Event(event_type, owner, str(subject), time, stated, event_id)
