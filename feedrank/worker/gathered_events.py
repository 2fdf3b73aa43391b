"""Impressions that wait a moment for others, since many cost the store little more than one."""

import time

from feedrank.formats.records import Record
from feedrank.messages import BadInput, Event, Request
from feedrank.worker.reading.urgent import URGENT_TYPES

MOST_SECONDS = 0.1
MOST_EVENTS = 100  # they hold requests up while they are applied


class GatheredEvents:
    """They stay in the inbox meanwhile, so no offset is committed past them."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self._events: list[Event | BadInput] = []
        self._ids: set[str] = set()  # of their users and sessions
        self._due_at = 0.0

    @property
    def is_due(self) -> bool:
        return len(self.records) >= MOST_EVENTS or time.monotonic() >= self._due_at

    def add(self, records: list[Record], events: list[Event | BadInput]) -> None:
        if not self.records:
            self._due_at = time.monotonic() + MOST_SECONDS
        self.records += records
        self._events += events
        for event in events:
            if isinstance(event, BadInput) or event.type in URGENT_TYPES:
                self._due_at = 0.0
            else:
                self._ids.add(str(event.user_id))
                self._ids.add(str(event.session_id))

    def concern(self, request: Request) -> bool:
        ids = request.user_id, request.session_id
        return any(each is not None and str(each) in self._ids for each in ids)

    def take(self) -> tuple[list[Record], list[Event | BadInput]]:
        taken = self.records, self._events
        self.records, self._events, self._ids = [], [], set()
        return taken
