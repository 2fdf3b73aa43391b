"""Served slates and users' events, from files or from the topics."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from feedrank.formats.files import OnRefusal, decode_lines
from feedrank.lab.replay.lookup import LoggedSlate, Lookup, RequestLine
from feedrank.messages import BadInput, Event, Format, Id, decode_event
from feedrank.messages.encoding import to_msgpack, unpack
from feedrank.messages.owner import owner_of
from feedrank.messages.slate import Unmet
from feedrank.messages.times import read_message_time
from feedrank.ops.loading import read_events
from feedrank.ops.recording.recording import ReceivedMessage


class ServedSlate(LoggedSlate):
    surface: str | None = None
    page: int | None = None
    rules_version: str | None = None
    experiments: tuple[str, ...] | None = None
    unmet: list[Unmet] | None = None
    error: str | None = None
    time: Any = None  # Unix seconds once it is read, or None

    @property
    def owner(self) -> str | None:
        return owner_of(self.user_id, self.session_id)


class _TimedRequest(RequestLine):
    user_id: Id | None = None
    session_id: Id | None = None
    time: Any = None


class Log(NamedTuple):
    """Each is read once, the slates first. An event comes with its time, where that is known."""

    slates: Iterable[ServedSlate]
    events: Iterable[tuple[Event, float | None]]


_slates = msgspec.msgpack.Decoder(ServedSlate, strict=False)


def log_in_files(slates: Path, events: Path, requests: Path | None, on_refusal: OnRefusal) -> Log:
    """A slate has no time of its own, so `requests` supplies it. Reading may raise UnreadableFile."""
    acts = ((event, event.stated_time) for _, event in read_events(events, on_refusal))
    return Log(_slates_in(slates, requests, on_refusal), acts)


def log_in_topics(slates: Iterable[ReceivedMessage], events: Iterable[ReceivedMessage]) -> Log:
    """Records that cannot be read are skipped, as the workers skipped them."""

    def event_in(record: ReceivedMessage) -> tuple[Event, float]:
        event = decode_event(record.data, record.format, record.time)
        return event, event.time

    return Log(
        _readable(slates, lambda record: _decode_slate(record.data, record.format, record.time)),
        _readable(events, event_in),
    )


def _slates_in(path: Path, requests: Path | None, on_refusal: OnRefusal) -> Iterator[ServedSlate]:
    asked = Lookup(requests, _TimedRequest, on_refusal, "requests") if requests else None

    def decode(data: bytes, format: Format) -> ServedSlate:
        slate = _decode_slate(data, format, None)
        if asked and slate.time is None:
            own = (
                each for each in asked.about(slate) if owner_of(each.user_id, each.session_id) == slate.owner
            )
            slate.time = next((read_message_time(each.time) for each in own), None)
        return slate

    try:
        yield from (slate for _, slate in decode_lines(path, None, decode, on_refusal))
    finally:
        if asked:
            asked.close()


def _decode_slate(data: bytes | None, format: Format, received_at: float | None) -> ServedSlate:
    slate = unpack(_slates, to_msgpack(data, format), format)
    stated = read_message_time(slate.time)
    slate.time = received_at if stated is None else stated
    return slate


def _readable[Read](
    records: Iterable[ReceivedMessage], decode: Callable[[ReceivedMessage], Read]
) -> Iterator[Read]:
    for record in records:
        try:
            yield decode(record)
        except BadInput:
            continue
