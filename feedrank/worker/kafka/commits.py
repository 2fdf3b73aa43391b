"""Offset commits, kept off the path of a request."""

import logging
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaException, TopicPartition

from feedrank.worker.health.logs import Reminder
from feedrank.worker.kafka.clients import text_of
from feedrank.worker.kafka.cluster import Bookmark
from feedrank.worker.kafka.inbox import Inbox
from feedrank.worker.kafka.outbox import Outbox
from feedrank.worker.steps import OnStep, Step

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.5
EAGER_SECONDS = 0.02


class Commits:
    """A commit that fails costs only repeats, so it is logged and tried again with the next one.

    One goes out even if nothing has moved: Kafka takes it only from a member, so it confirms membership.
    """

    def __init__(self, inbox: Inbox, outbox: Outbox, session_timeout: float, on_step: OnStep) -> None:
        self._inbox, self._outbox, self._on_step = inbox, outbox, on_step
        self._session_timeout, self._interval = session_timeout, min(INTERVAL_SECONDS, session_timeout / 8)
        self._sent_at = self._confirmed_at = 0.0
        self._is_awaited = False
        self._reminder = Reminder(log)

    @property
    def is_member(self) -> bool:
        """A worker that was frozen or cut off from Kafka may have been replaced without hearing of it."""
        return time.monotonic() < self._confirmed_at + self._session_timeout / 2

    def note_assignment(self) -> None:
        self._confirmed_at, self._is_awaited = time.monotonic(), False

    def is_due(self, eager: bool) -> bool:
        waited = time.monotonic() - self._sent_at
        if self._is_awaited:
            return waited > 2 * self._session_timeout
        return waited >= (EAGER_SECONDS if eager else self._interval)

    def send(self, is_used: Callable[[str], bool], wait: bool = False) -> None:
        """`is_used` says, of a topic, whether the store has held any of its kind."""
        unsent, commits = self._outbox.first_unsent(), []
        for place, backlog in self._inbox.backlogs.items():
            if (offset := unsent.get(place, backlog.handled)) >= 0:
                commits.append(Bookmark(offset, max(0, backlog.scanned), is_used(place[0])).as_commit(place))
        self._sent_at = time.monotonic()
        try:
            if commits:
                self._on_step(Step.COMMITTING, None)
                self._inbox.consumer.commit(offsets=commits, asynchronous=not wait)
                self._is_awaited = not wait
        except KafkaException as error:
            self._failed(text_of(error))

    def on_reply(self, error: Any, commits: list[TopicPartition]) -> None:
        was_awaited, self._is_awaited = self._is_awaited, False
        if error := error or next(filter(None, (each.error for each in commits)), None):
            self._failed(error.str())
        elif was_awaited:
            self._confirmed_at = max(self._confirmed_at, self._sent_at)
            self._on_step(Step.COMMITTED, None)

    def _failed(self, reason: str) -> None:
        self._reminder.warn("could not commit offsets, so some records may be read again: %s", reason)
