"""Compares where the worker is with where its partitions start and end."""

import logging
import time
from collections import Counter

from feedrank.worker.health.logs import Reminder
from feedrank.worker.health.metrics import INPUTS, Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.kafka.backlog import Backlog
from feedrank.worker.kafka.clients import Place
from feedrank.worker.kafka.inbox import Inbox
from feedrank.worker.kafka.reader import OnSkip
from feedrank.worker.kafka.survey import Extent
from feedrank.worker.settings import Topics

log = logging.getLogger(__name__)

BLOCKED_WARNING_SECONDS = 10


class _Standstills:
    """Since when each partition has stood at the same offset."""

    def __init__(self) -> None:
        self._since: dict[Place, tuple[int, float]] = {}

    def note(self, offsets: dict[Place, int], now: float) -> dict[Place, float]:
        earlier = {place: self._since.get(place, (offset, now)) for place, offset in offsets.items()}
        self._since = {
            place: (offsets[place], since if offset == offsets[place] else now)
            for place, (offset, since) in earlier.items()
        }
        return {place: now - since for place, (_, since) in self._since.items()}


class Lag:
    def __init__(
        self, inbox: Inbox, topics: Topics, status: Status, metrics: Metrics, on_skip: OnSkip
    ) -> None:
        self._inbox, self._status, self._metrics, self._on_skip = inbox, status, metrics, on_skip
        self._names = {getattr(topics, name): name for name in INPUTS}
        self._unfetched, self._blocked = _Standstills(), _Standstills()
        self._reminder = Reminder(log)

    def note(self, extents: dict[Place, Extent], unsent_seconds: float) -> None:
        """`unsent_seconds` is how long the producer has had answers out, and no word of any."""
        now, backlogs = time.monotonic(), self._inbox.backlogs
        lags, unfetched, blocked = Counter[str](), {}, {}
        for place in extents.keys() & backlogs.keys():
            extent, backlog = extents[place], backlogs[place]
            self._note_start(backlog, extent.start)
            lags[place[0]] += max(0, extent.high_watermark - backlog.handled)
            if backlog.next < extent.end and place[0] not in self._inbox.paused:
                unfetched[place] = backlog.next
            if extent.end < extent.high_watermark:
                blocked[place] = extent.end
        self._status.progressed(now - max([unsent_seconds, *self._unfetched.note(unfetched, now).values()]))
        waits = self._blocked.note(blocked, now)
        for topic, name in self._names.items():
            self._metrics.lag.labels(name).set(lags[topic])
            longest = max((seconds for place, seconds in waits.items() if place[0] == topic), default=0)
            self._metrics.blocked.labels(name).set(longest)
        if waits and waits[worst := max(waits, key=waits.__getitem__)] >= BLOCKED_WARNING_SECONDS:
            self._reminder.warn(
                "%s partition %d has been blocked for %d s by an open transaction at offset %d;"
                " nothing after it can be read until that producer commits or aborts",
                *worst,
                waits[worst],
                blocked[worst],
            )

    def _note_start(self, backlog: Backlog, start: int) -> None:
        """Where retention has left no record, no fetch shows the jump."""
        if 0 <= backlog.next < start:
            self._on_skip(backlog.place, range(backlog.next, start))
        backlog.next = max(backlog.next, start)
