"""Holds requests back until the items and events that were sent before them are applied."""

import logging
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaException

from feedrank.worker.health.logs import Reminder
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.kafka.clients import Place, text_of
from feedrank.worker.kafka.cluster import Bookmark, Cluster
from feedrank.worker.kafka.inbox import Inbox
from feedrank.worker.kafka.reader import OnSkip, Reader

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.02


class CatchUp:
    """Goes by the group's commits, so it also waits for partitions that other workers read.

    The goal is where the topics ended when it began, so a steady stream of events cannot hold it for ever.
    Nor can a bulk load, a member that is stuck or a run of rebalances. When the time is up, it reads what
    their owners have not scanned, for the urgent records alone.
    """

    def __init__(
        self,
        cluster: Cluster,
        inbox: Inbox,
        metrics: Metrics,
        apply_urgent: Callable[[list[Any]], None],
        on_skip: OnSkip,
    ) -> None:
        self._cluster, self._metrics, self._settings = cluster, metrics, cluster.clients.settings
        self._inbox, self._apply_urgent, self._on_skip = inbox, apply_urgent, on_skip
        self.is_done = False
        self._goals: dict[Place, range] | None = None
        self._reader: Reader | None = None
        self._waited = 0.0
        self._checked_at: float | None = None
        self._reminder = Reminder(log)

    def begin(self) -> None:
        """The time until the next `advance` is not counted, since requests could not have been served."""
        self.is_done, self._goals, self._checked_at = False, None, None
        if self._reader:
            self._reader.close()
            self._reader = None

    def advance(self) -> None:
        """Raises what `apply_urgent` raises, and must then begin again."""
        if self._reader:
            self._scan(self._reader)
        elif self._checked_at is None or time.monotonic() >= self._checked_at + CHECK_SECONDS:
            try:
                self._check()
            except KafkaException as error:
                self._checked_at = None
                self._reminder.warn(
                    "cannot tell yet whether items and events have caught up: %s", text_of(error)
                )

    def _check(self) -> None:
        if self._goals is None:
            places = self._cluster.places([self._settings.topics.items, self._settings.topics.events])
            starts, ends = self._cluster.starts(places), self._cluster.ends(places)
            self._goals = {place: range(starts[place], ends[place]) for place in places}
        marks = self._inbox.bookmarks(self._goals)
        behind = {
            place: goal for place, goal in self._goals.items() if _position(marks[place], goal) < goal.stop
        }
        now = time.monotonic()
        self._waited, self._checked_at = self._waited + now - (self._checked_at or now), now
        if not behind:
            self._finish()
        elif self._waited >= self._settings.catch_up:
            self._metrics.catch_up_cut.inc()
            log.warning(
                "items and events are still behind after %g s; requests now wait only for the withdrawals,"
                " mutes, dismissals and erasures among them",
                self._settings.catch_up,
            )
            self._reader = Reader(self._cluster.clients, self._on_skip)
            for place, goal in behind.items():
                if (start := max(_position(marks[place], goal), marks[place].scanned)) < goal.stop:
                    self._reader.begin(place, start)

    def _scan(self, reader: Reader) -> None:
        self._apply_urgent(reader.take(CHECK_SECONDS))
        for place, position in list(reader.positions.items()):
            if self._goals and position >= self._goals[place].stop:
                reader.end(place)
        if not reader.positions:
            self._finish()

    def _finish(self) -> None:
        self.begin()
        self.is_done, self._waited = True, 0.0


def _position(mark: Bookmark, goal: range) -> int:
    return goal.start if mark.offset < 0 else mark.offset
