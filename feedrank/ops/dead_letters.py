"""Messages that the worker set aside: what it noted on each, and how one is sent back."""

import base64
from typing import Any, NamedTuple

from feedrank.formats.records import Headers, Record
from feedrank.messages.times import time_text

NOTE_PREFIX = "feedrank-dead-"
# On a replayed letter: the offset at which it was first sent. So an item update cannot undo later ones, and
# a request is not taken for one that has expired.
REPLAY_HEADER = "feedrank-first-offset"


class NotReplayable(Exception):
    """The text says why."""


class DeadLetter:
    def __init__(self, record: Record) -> None:
        self.record, self.id = record, f"{record.partition}:{record.offset}"
        self.time = time_text(record.timestamp / 1000)
        self.notes = {
            name.removeprefix(NOTE_PREFIX): (value or b"").decode(errors="backslashreplace")
            for name, value in record.headers
            if name.startswith(NOTE_PREFIX)
        }

    def number(self, note: str) -> int | None:
        text = self.notes.get(note, "")
        return int(text) if text.isdecimal() and len(text) < 19 else None

    def as_json(self) -> dict[str, Any]:
        texts = {name: self.notes.get(name) for name in ("cause", "error", "format", "topic")}
        numbers = {name: self.number(name) for name in ("partition", "offset", "timestamp", "cut")}
        raw = {"key": self.record.key, "value": self.record.value}
        encoded = {
            name: None if data is None else base64.b64encode(data).decode() for name, data in raw.items()
        }
        return {"id": self.id, "time": self.time, **texts, **numbers, **encoded}

    def headers_for_replay(self) -> Headers:
        """Raises NotReplayable."""
        if "cut" in self.notes:
            raise NotReplayable("it was cut to fit, so it is not the whole message")
        headers = without_notes(self.record.headers)
        if REPLAY_HEADER not in dict(headers):
            return [*headers, (REPLAY_HEADER, self.notes.get("offset", "0").encode())]
        return headers


class LetterFilter(NamedTuple):
    ids: frozenset[str]  # if any, these alone
    cause: str | None
    since: float | None

    def takes(self, letter: DeadLetter) -> bool:
        return (
            (not self.ids or letter.id in self.ids)
            and self.cause in (None, letter.notes.get("cause"))
            and (self.since is None or letter.record.timestamp >= self.since * 1000)
        )


def without_notes(headers: Headers) -> Headers:
    return [header for header in headers if not header[0].startswith(NOTE_PREFIX)]
