"""Something that a user did."""

import reprlib
from typing import Any

import msgspec

from feedrank.messages.encoding import Format, Id, to_msgpack, unpack
from feedrank.messages.errors import BadInput, UnknownEventType
from feedrank.messages.event_types import EVENT_TYPES, EventType
from feedrank.messages.owner import owner_of
from feedrank.messages.times import read_message_time, read_optional_time
from feedrank.messages.values import fold, is_blank, read_flag


class _Fields(msgspec.Struct, gc=False):
    type: str
    user_id: Id | None = None
    session_id: Id | None = None
    item_id: Id | None = None
    creator: Id | None = None
    event_id: Id | None = None
    time: Any = None
    # Only some types read these, and the others may carry anything under the same names.
    topic: Any = None
    until: Any = None
    surface: Any = None
    personalize: Any = None


EVENT_FIELDS = _Fields.__struct_fields__
_fields = msgspec.msgpack.Decoder(_Fields, strict=False)


class Event(msgspec.Struct, gc=False):
    type: str
    effect: EventType
    owner: str
    user_id: Id | None
    session_id: Id | None
    subject_field: str | None
    subject: str  # the item, the creator or the topic; empty for `forget`
    time: float  # no later than its receipt
    stated_time: float | None
    event_id: str | None
    until: float | None = None  # of a mute
    surface: str | None = None  # this and the next are read for impressions alone
    personalize: bool = True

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
    name = fields.type if fields.type in EVENT_TYPES else fold(fields.type)
    if (effect := EVENT_TYPES.get(name)) is None:
        raise UnknownEventType(
            name, f"`type`: {reprlib.repr(fields.type)} is not one of {', '.join(EVENT_TYPES)}"
        )
    owner = owner_of(fields.user_id, fields.session_id)
    if owner is None:
        raise BadInput("invalid", "an event needs a `user_id`, or else a `session_id`")
    stated = read_message_time(fields.time)
    event = Event(
        name,
        effect,
        owner,
        None if fields.user_id == "" else fields.user_id,
        None if fields.session_id == "" else fields.session_id,
        *_subject(fields, name, effect),
        received_at if stated is None else min(stated, received_at),
        stated,
        None if fields.event_id in (None, "") else str(fields.event_id),
    )
    if effect.takes_until:
        event.until = read_optional_time(fields.until, "until") or None
    if effect.counts_as == "impression":
        event.surface = None if fields.surface is None else _text(fields.surface, "surface")
        if fields.personalize is not None:
            event.personalize = read_flag(fields.personalize, "personalize") is not False
    return event


def _subject(fields: _Fields, name: str, effect: EventType) -> tuple[str | None, str]:
    """(the first of the type's fields that is given, its value)"""
    for field in effect.subjects:
        value = getattr(fields, field)
        if not (value is None or value == "" or (field == "topic" and is_blank(value))):
            return field, value if type(value) is str else _text(value, field)
    if effect.subjects:
        raise BadInput("invalid", f"an event of type {name} needs `{'` or `'.join(effect.subjects)}`")
    return None, ""


def _text(value: Any, field: str) -> str:
    if type(value) not in (str, int):
        raise BadInput("invalid", f"`{field}`: {reprlib.repr(value)} is not one name; write it as text")
    return str(value)
