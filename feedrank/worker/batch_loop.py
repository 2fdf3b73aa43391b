"""The steps of a batch. docs/operations.md gives the recovery from a crash at each."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched

from feedrank.formats.records import Record
from feedrank.service import Service
from feedrank.state.store import StoreUnavailable
from feedrank.worker.batch import Course, FetchedBatch, Ownership
from feedrank.worker.handlers import Handlers
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.health.store_watch import RETRY_SECONDS, StoreWatch
from feedrank.worker.kafka.faust_app import App
from feedrank.worker.kafka.inbox import Inbox
from feedrank.worker.kafka.outbox import Outbox
from feedrank.worker.outgoing import OutgoingRecord
from feedrank.worker.steps import OnStep, Step

type Handler = Callable[[Sequence[Record]], list[OutgoingRecord]]
log = logging.getLogger(__name__)

REMINDER_SECONDS = 10


class _GiveUp(Exception):
    """The batch stays uncommitted, so it is read again."""


def _give_up_if(is_hopeless: bool) -> None:
    if is_hopeless:
        raise _GiveUp


class BatchLoop:
    def __init__(
        self,
        app: App,
        inbox: Inbox,
        outbox: Outbox,
        service: Service,
        status: Status,
        metrics: Metrics,
        on_step: OnStep,
    ) -> None:
        self._app, self._inbox, self._settings = app, inbox, app.settings
        self._status, self._metrics = status, metrics
        self._outbox, self._on_step = outbox, on_step
        self._handlers = Handlers(service, app.settings, outbox, metrics)
        self._store = StoreWatch(service.store, service.options.namespace, metrics)
        self._remind_at = 0.0
        topics = app.settings.topics
        self._steps: list[tuple[str, Handler]] = [
            (topics.items, self._handlers.items),  # step 2
            (topics.events, self._handlers.events),  # step 3
            (topics.candidates, self._handlers.requests),  # step 4
        ]
        self._topics = topics

    async def run(self) -> None:
        finished, course = None, Course.NORMAL
        try:
            await self._outbox.follow(self._settings.output_topics)
            while not self._status.stopping.is_set():
                # Step 6 of the last batch and step 1 of this one share a trip to the consumer's thread.
                batch = await self._app.in_consumer_thread(self._inbox.take(finished))
                self._on_step(Step.FETCHED, batch)
                batch.course = course
                finished = batch if await self._finish(batch) else None
                course = Course.DEGRADED if batch.course is Course.DEGRADED else Course.NORMAL
        finally:
            # After an error `finished` is an earlier batch than the one in hand, which the inbox ignores.
            await self._app.in_consumer_thread(self._inbox.close(finished))

    async def _finish(self, batch: FetchedBatch) -> bool:
        """False if the batch was given up."""
        is_complete = False
        with suppress(_GiveUp):  # also from within the task group that sends
            await self._with_store(batch, lambda: None)  # so that an idle worker notices an outage too
            for topic, handler in self._steps:
                for records in batched(batch.records(topic), self._settings.max_batch, strict=False):
                    await self._handle(batch, handler, records)
            is_complete, self._status.held_by = True, None
        # Only between batches: these requests were read ahead of the events that the outage held back.
        if batch.course is Course.DEGRADED and self._store.has_returned():
            batch.course = Course.RECOVERED
        if is_complete and batch.course in (Course.HELD, Course.RECOVERED):
            self._remind_at = 0.0
            log.info("resumed")
        return is_complete

    async def _handle(self, batch: FetchedBatch, handler: Handler, records: Sequence[Record]) -> None:
        _give_up_if(batch.ownership is Ownership.LOST)
        # Unlike events and requests, late item updates would overwrite newer ones from the next owner.
        are_items = records[0].topic == self._topics.items
        outgoing = await self._with_store(batch, partial(handler, records), only_as_owner=are_items)
        are_requests = records[0].topic == self._topics.candidates
        if outgoing is None and are_requests:
            outgoing = self._handlers.requests(records, degraded=True)
        self._on_step(Step.HANDLED, records[0].topic)
        if outgoing:
            with self._metrics.timing("send"):
                await self._outbox.deliver(outgoing, partial(self._hold, batch, "Kafka"))  # step 5
            self._on_step(Step.ALL_SENT, None)
        if are_requests:
            self._metrics.count_wait(records[0].timestamp)

    async def _with_store[Result](
        self, batch: FetchedBatch, work: Callable[[], Result], only_as_owner: bool = False
    ) -> Result | None:
        """Holds until the work is done, or returns None if the batch is to go on without the store."""
        while batch.course is not Course.DEGRADED:
            try:
                self._store.check_if_due()
                if not only_as_owner or await self._app.in_consumer_thread(self._inbox.still_owns(batch)):
                    return work()
                await self._hold(batch, "Kafka", "cannot confirm that these partitions are still its own")
            except StoreUnavailable as error:
                self._store.failed(error)
                self._status.excuse()
                if self._settings.on_store_outage == "degrade":
                    batch.course = Course.DEGRADED
                else:
                    await self._hold(batch, "the store", str(error))
        self._remind("answering from the cache, with degraded slates: %s", self._store.outage)
        return None

    async def _hold(self, batch: FetchedBatch, culprit: str, reason: str) -> None:
        self._status.held_by = culprit
        if batch.course is Course.NORMAL:
            batch.course = Course.HELD
        self._remind("holding, and trying again: %s", reason)
        _give_up_if(batch.ownership is not Ownership.OWNED or self._status.stopping.is_set())
        await asyncio.sleep(RETRY_SECONDS)
        _give_up_if(batch.ownership is Ownership.LOST)

    def _remind(self, text: str, reason: str | None) -> None:
        if reason and time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + REMINDER_SECONDS
            log.warning(text, reason)
