"""Reading and committing. Everything here runs on the consumer's thread."""

import asyncio
import contextlib
import logging
import time

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.structs import OffsetAndMetadata

from feedrank.formats.records import Record
from feedrank.worker.batch import Course, FetchedBatch, Ownership
from feedrank.worker.errors import WorkerError
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.kafka.catch_up import CatchUp
from feedrank.worker.kafka.commits import Commits
from feedrank.worker.kafka.faust_app import is_member, read_positions, rejoin
from feedrank.worker.kafka.lag import Lag
from feedrank.worker.settings import WorkerSettings
from feedrank.worker.steps import OnStep

log = logging.getLogger(__name__)

# An idle `take` returns after this long, so that the caller can notice a request to stop.
IDLE_MS = 200
JOIN_WAIT_SECONDS = 1
HEARTBEAT_WAIT_SECONDS = 2


class Inbox(ConsumerRebalanceListener):  # type: ignore[misc]
    """Hands out one batch at a time, and commits a batch only once it has been handed back as finished."""

    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        settings: WorkerSettings,
        status: Status,
        metrics: Metrics,
        on_step: OnStep,
    ) -> None:
        self._consumer = consumer
        self._settings = settings
        self._catch_up = CatchUp(consumer, settings, status, metrics)
        self._commits = Commits(consumer, on_step)
        self._lag = Lag(consumer, self._commits, settings.topics, status, metrics)
        self._assigned = False
        self._in_hand: FetchedBatch | None = None
        self._handed_back = asyncio.Event()
        self._failing_since: float | None = None
        self._member_until = 0.0

    async def join(self) -> None:
        topics = self._settings.topics
        self._consumer.subscribe([topics.items, topics.events, topics.candidates], listener=self)

    async def take(self, finished: FetchedBatch | None) -> FetchedBatch:
        """Hand back the last batch (None if it was given up) and get whatever waits, if anything."""
        self._hand_back(finished)
        self._commits.commit_if_due(eager=self._catch_up.running)
        records = await self._fetch()
        if not self._assigned:
            return FetchedBatch()
        self._in_hand = FetchedBatch(records, read_positions(self._consumer))
        return self._in_hand

    async def still_owns(self, batch: FetchedBatch) -> bool:
        """A worker that was frozen or cut off from Kafka may have been replaced without hearing of it."""
        now = time.monotonic()
        if now >= self._member_until and batch.ownership is not Ownership.LOST:
            with contextlib.suppress(KafkaError, TimeoutError):
                if await asyncio.wait_for(is_member(self._consumer), HEARTBEAT_WAIT_SECONDS):
                    self._member_until = now + self._settings.session_timeout / 2
        return now < self._member_until and batch.ownership is not Ownership.LOST

    async def close(self, finished: FetchedBatch | None) -> None:
        self._hand_back(finished)
        self._let_go()
        await self._commits.flush()

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        log.info("assigned %d partitions", len(assigned))
        self._assigned = True
        self._catch_up.begin()
        self._lag.begin()

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        """Every partition restarts from its commit afterwards, so what is not finished now is read again."""
        self._let_go()
        if self._in_hand is not None:
            self._in_hand.ownership = Ownership.REVOKED
            self._handed_back.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._handed_back.wait(), self._settings.session_timeout / 2)
        if self._in_hand is not None:
            self._in_hand.ownership = Ownership.LOST
            self._in_hand = None
        await self._commits.flush()

    def _let_go(self) -> None:
        self._assigned = False
        self._catch_up.cancel()
        self._lag.cancel()

    def _hand_back(self, finished: FetchedBatch | None) -> None:
        if finished is not None and finished is self._in_hand:
            if finished.course in (Course.DEGRADED, Course.RECOVERED):
                self._put_back_state(finished)
            self._commits.finished = finished.positions
            if self._assigned and finished.course in (Course.HELD, Course.RECOVERED):
                self._catch_up.begin()
            elif self._assigned and finished.course is Course.DEGRADED:
                self._catch_up.postpone()
        self._in_hand = None
        self._handed_back.set()

    def _put_back_state(self, batch: FetchedBatch) -> None:
        for partition, records in batch.by_partition.items():
            if partition.topic != self._settings.topics.candidates:
                batch.positions[partition] = OffsetAndMetadata(records[0].offset, "")
                self._consumer.seek(partition, records[0].offset)

    async def _fetch(self) -> dict[TopicPartition, list[Record]]:
        try:
            # During a rebalance `getmany` ignores its own timeout.
            async with asyncio.timeout(JOIN_WAIT_SECONDS):
                records: dict[TopicPartition, list[Record]] = await self._consumer.getmany(timeout_ms=IDLE_MS)
        except TimeoutError:
            return {}
        except KafkaError as error:
            await self._ride_out(error)
            return {}
        self._failing_since = None
        return records

    async def _ride_out(self, error: KafkaError) -> None:
        """aiokafka parks its coordinator after a group error, until that has been collected."""
        may_pass = type(error) is KafkaError or error.retriable
        self._failing_since = self._failing_since or time.monotonic()
        persists = time.monotonic() - self._failing_since > 3 * self._settings.session_timeout
        if persists or not may_pass:
            raise WorkerError(f"cannot read from Kafka: {error}") from error
        log.warning("rejoining the group after %s", error)
        rejoin(self._consumer)
        await asyncio.sleep(IDLE_MS / 1000)
