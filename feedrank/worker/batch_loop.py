"""The steps of a batch. docs/operations.md gives the recovery from a crash at each."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched

from feedrank.service import Service
from feedrank.state.store import StoreUnavailable
from feedrank.worker.batch import Batch, Record
from feedrank.worker.faust_app import App
from feedrank.worker.handlers import Handlers
from feedrank.worker.inbox import Inbox
from feedrank.worker.letters import Letter
from feedrank.worker.metrics import Metrics
from feedrank.worker.outbox import Outbox
from feedrank.worker.status import Status
from feedrank.worker.store_watch import RETRY_SECONDS, StoreWatch

type Handler = Callable[[Sequence[Record]], list[Letter]]
log = logging.getLogger(__name__)

REMINDER_SECONDS = 10


class _GiveUp(Exception):
    """The batch stays uncommitted, so it is read again."""


class BatchLoop:
    def __init__(
        self, app: App, inbox: Inbox, outbox: Outbox, service: Service, status: Status, metrics: Metrics
    ) -> None:
        self._app, self._inbox, self._settings = app, inbox, app.settings
        self._status, self._metrics = status, metrics
        self._outbox = outbox
        self._handlers = Handlers(service, app.settings, outbox, metrics)
        self._store = StoreWatch(service.store, service.options.namespace, metrics)
        self._degraded = False
        self._remind_at = 0.0
        topics = app.settings.topics
        self._steps: list[tuple[str, Handler]] = [
            (topics.items, self._handlers.items),  # step 2
            (topics.events, self._handlers.events),  # step 3
            (topics.candidates, self._handlers.requests),  # step 4
        ]
        self._topics = topics

    async def run(self) -> None:
        finished = None
        try:
            await self._outbox.follow(self._settings.output_topics)
            while not self._status.stopping.is_set():
                # Step 6 of the last batch and step 1 of this one share a trip to the consumer's thread.
                batch = await self._app.in_consumer_thread(self._inbox.take(finished))
                finished = batch if await self._finish(batch) else None
        finally:
            # After an error `finished` is an earlier batch than the one in hand, which the inbox ignores.
            await self._app.in_consumer_thread(self._inbox.close(finished))

    async def _finish(self, batch: Batch) -> bool:
        complete, batch.degraded, most = True, self._degraded, self._settings.max_batch
        try:
            await self._with_store(batch, lambda: None)  # so that an idle worker notices an outage too
            for topic, handler in self._steps:
                for records in batched(batch.records(topic), most, strict=False):
                    await self._handle(batch, handler, records)
        except* _GiveUp:
            complete = False
        # Only between batches: these requests were read ahead of the events that the outage held back.
        self._degraded = batch.degraded and not self._store.has_returned()
        batch.delayed |= batch.degraded and not self._degraded
        if complete and batch.delayed:
            self._remind_at = 0.0
            log.info("resumed")
        if complete:
            self._status.held_by = None
        return complete

    async def _handle(self, batch: Batch, handler: Handler, records: Sequence[Record]) -> None:
        if batch.lost:
            raise _GiveUp
        # Unlike events and requests, late item updates would overwrite newer ones from the next owner.
        are_items = records[0].topic == self._topics.items
        letters = await self._with_store(batch, partial(handler, records), only_as_owner=are_items)
        are_requests = records[0].topic == self._topics.candidates
        if letters is None and are_requests:
            letters = self._handlers.requests(records, degraded=True)
        if letters:
            with self._metrics.timing("send"):
                await self._outbox.deliver(letters, partial(self._hold, batch, "Kafka"))  # step 5
        if are_requests:
            self._metrics.count_wait(records[0].timestamp)

    async def _with_store[Result](
        self, batch: Batch, work: Callable[[], Result], only_as_owner: bool = False
    ) -> Result | None:
        """Holds until the work is done, or returns None if the batch is to go on without the store."""
        while not batch.degraded:
            try:
                self._store.check_if_due()
                if not only_as_owner or await self._app.in_consumer_thread(self._inbox.still_owns(batch)):
                    return work()
                await self._hold(
                    batch, "Kafka", "cannot confirm that these partitions are still this worker's"
                )
            except StoreUnavailable as error:
                self._store.failed(error)
                self._status.excuse()
                if self._settings.on_store_outage == "degrade":
                    batch.degraded = True
                else:
                    await self._hold(batch, "the store", str(error))
        self._remind("answering from the cache, with degraded slates: %s", self._store.outage)
        return None

    async def _hold(self, batch: Batch, culprit: str, reason: str) -> None:
        batch.delayed, self._status.held_by = True, culprit
        self._remind("holding, and trying again: %s", reason)
        if batch.revoked or self._status.stopping.is_set():
            raise _GiveUp
        await asyncio.sleep(RETRY_SECONDS)
        if batch.lost:
            raise _GiveUp

    def _remind(self, text: str, reason: str | None) -> None:
        if reason and time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + REMINDER_SECONDS
            log.warning(text, reason)
