"""The records that the worker sends, and what each turns into when the broker refuses it."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from feedrank.formats.records import PLAIN_ANSWERS, AnswerFormat, Headers, Record, describes_body
from feedrank.formats.registry.frames import frame_of
from feedrank.messages import MAX_MESSAGE_BYTES, BadInput, Id, error_answer
from feedrank.ops.dead_letters import NOTE_PREFIX, REPLAY_HEADER, without_notes
from feedrank.worker.errors import WorkerError
from feedrank.worker.replies import Route
from feedrank.worker.settings import Topics

log = logging.getLogger(__name__)

# The largest message, with room for its key and headers.
MAX_RECORD_BYTES = MAX_MESSAGE_BYTES + 2**16
MAX_ERROR_CHARACTERS = 500
# What a header costs beyond its text, at most.
HEADER_OVERHEAD = 10


class OutgoingRecord(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers
    # What to send instead if the broker refuses this one for its size.
    smaller: Callable[[], list[OutgoingRecord]]
    partition: int | None = None
    # What to send instead if the broker will never take it, given why. Without this, the worker waits.
    bounce: Callable[[str], list[OutgoingRecord]] | None = None
    has_own_route: bool = False  # so a fault of its topic or partition is not every answer's
    spare_key: bytes | None = None  # for a compacted topic, if it has no key


class Caller(NamedTuple):
    """A request's record, and how to answer it."""

    record: Record
    format: AnswerFormat
    request_id: Id | None
    route: Route


class RecordBuilder:
    def __init__(self, topics: Topics, on_refusal: Callable[[Record, BadInput], None]) -> None:
        self._topics, self._on_refusal = topics, on_refusal
        self.usual_route = Route(topics.slates, None)

    def slate(self, caller: Caller, packed: bytes) -> OutgoingRecord:
        record, smaller = caller.record, partial(self._slate_too_big, caller)
        value = caller.format.encode(packed)
        return self._answer(caller, record.key, value, _echoed(record.headers), smaller)

    def refusal(self, caller: Caller, error: BadInput) -> list[OutgoingRecord]:
        """For a request that cannot be served. One that merely came too late is not worth keeping."""
        message = self.dead_letter(caller.record, error, caller.format.name)
        outgoing = [] if error.cause == "expired" else [message]
        if caller.request_id is not None:
            value = caller.format.encode(error_answer(caller.request_id, _text_of(error)))
            outgoing.append(self._error_answer(caller, value, MAX_RECORD_BYTES))
        return outgoing

    def dead_letter(self, record: Record, error: BadInput, format: str) -> OutgoingRecord:
        self._on_refusal(record, error)
        if (
            error.cause == "undecodable"
            and format in PLAIN_ANSWERS
            and frame_of(record.value, record.headers)
        ):
            error = BadInput(error.cause, f"{error}; if this is Avro or Protobuf, set --schema-registry")
        notes = {
            "cause": error.cause,
            "error": _text_of(error),
            "format": format,
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "timestamp": record.timestamp,
        }
        return self._dead_letter(record, [_note(*note) for note in notes.items()], MAX_RECORD_BYTES)

    def _answer(
        self,
        caller: Caller,
        key: bytes | None,
        value: bytes,
        headers: Headers,
        smaller: Callable[[], list[OutgoingRecord]],
    ) -> OutgoingRecord:
        topic, partition = route = caller.route
        bounce = partial(self._bounce, caller)
        return OutgoingRecord(
            topic, key, value, headers, smaller, partition, bounce, route is not self.usual_route
        )

    def _bounce(self, caller: Caller, why: str) -> list[OutgoingRecord]:
        return self.refusal(caller._replace(route=self.usual_route), undeliverable(caller.route, why))

    def _slate_too_big(self, caller: Caller) -> list[OutgoingRecord]:
        return self.refusal(caller, slate_too_big(caller.route))

    def _error_answer(self, caller: Caller, value: bytes, room: int) -> OutgoingRecord:
        key, headers = _envelope_within(caller.record.key, _echoed(caller.record.headers), room)
        envelope = size_of(key, None, headers)

        def smaller() -> list[OutgoingRecord]:
            if envelope:
                return [self._error_answer(caller, value, envelope // 2)]
            log.error("an error answer of %d bytes does not fit in %s", len(value), caller.route.topic)
            return []

        answer = self._answer(caller, key, value, headers, smaller)
        # One on the usual route has nowhere to bounce to.
        bounce = answer.bounce if answer.has_own_route else None
        return answer._replace(bounce=bounce, spare_key=_place_of(caller.record))

    def _dead_letter(self, record: Record, notes: Headers, room: int) -> OutgoingRecord:
        # A replayed letter that fails again must not carry two sets of notes.
        headers = without_notes(record.headers)
        key, value, flag = record.key, record.value, []
        if size_of(key, value, headers) > room:
            key, headers = _envelope_within(key, headers, room // 2)
            value = value and value[: room - size_of(key, None, headers)]
            flag = [_note("cut", len(record.value or b""))]
        kept = size_of(key, value, headers)

        def smaller() -> list[OutgoingRecord]:
            if not kept:
                raise WorkerError(
                    f"max.message.bytes of {self._topics.dead_letter} is too small for any letter"
                )
            return [self._dead_letter(record, notes, kept // 2)]

        headers = [*headers, *notes, *flag]
        return OutgoingRecord(
            self._topics.dead_letter, key, value, headers, smaller, spare_key=_place_of(record)
        )


def undeliverable(route: Route, why: str) -> BadInput:
    place = route.topic if route.partition is None else f"partition {route.partition} of {route.topic}"
    return BadInput("invalid", f"the reply cannot go to {place}, which {why}")


def slate_too_big(route: Route) -> BadInput:
    return BadInput("limit", f"the slate is larger than max.message.bytes of {route.topic}")


def _echoed(headers: Headers) -> Headers:
    return [each for each in headers if each[0] != REPLAY_HEADER and not describes_body(*each)]


def _place_of(record: Record) -> bytes:
    return f"{record.topic}:{record.partition}:{record.offset}".encode()


def _text_of(error: BadInput) -> str:
    """The text may quote the input, at any length and with halves of surrogate pairs."""
    return str(error)[:MAX_ERROR_CHARACTERS].encode(errors="backslashreplace").decode()


def _note(name: str, value: object) -> tuple[str, bytes | None]:
    return NOTE_PREFIX + name, str(value).encode()


def size_of(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    in_headers = sum(len(name) + len(content or b"") + HEADER_OVERHEAD for name, content in headers)
    return len(key or b"") + len(value or b"") + in_headers


def _envelope_within(key: bytes | None, headers: Headers, room: int) -> tuple[bytes | None, Headers]:
    """The key and the headers that fit. Each is kept whole or not at all, since part of one would mislead."""
    if len(key or b"") > room:
        key = None
    room -= len(key or b"")
    kept = []
    for header in headers:
        if (size := size_of(None, None, [header])) <= room:
            kept.append(header)
            room -= size
    return key, kept
