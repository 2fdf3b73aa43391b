"""Impressions that wait a moment for others, since many cost the store little more than one."""

import time
from collections.abc import Iterable

from feedrank.formats.records import Record
from feedrank.messages import BadInput, Event, Request
from feedrank.worker.reading.urgent import URGENT_TYPES

MOST_SECONDS = 0.1
MOST_EVENTS = 100  # they hold requests up while they are applied


class GatheredEvents:
    """They stay in the inbox meanwhile, so no offset is committed past them."""

    def __init__(self) -> None:
        self._read: dict[tuple[int, int, bytes | None], Event] = {}
        self._ids: set[str] = set()  # of their users and sessions
        self._due_at = 0.0

    def __len__(self) -> int:
        return len(self._read)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def add(self, records: Iterable[Record], events: Iterable[Event | BadInput]) -> None:
        if not self._read:
            self._due_at = time.monotonic() + MOST_SECONDS
        for record, event in zip(records, events, strict=True):
            if isinstance(event, BadInput) or event.type in URGENT_TYPES:
                self._due_at = 0.0
            else:
                self._read[record.partition, record.offset, record.value] = event
                self._ids.update(_ids_in(event))

    def concern(self, request: Request) -> bool:
        return not self._ids.isdisjoint(_ids_in(request))

    def event_in(self, record: Record) -> Event | None:
        return self._read.get((record.partition, record.offset, record.value))

    def clear(self) -> None:
        self._read.clear()
        self._ids.clear()
        self._due_at = 0.0


def _ids_in(message: Event | Request) -> list[str]:
    return [str(each) for each in (message.user_id, message.session_id) if each is not None]
