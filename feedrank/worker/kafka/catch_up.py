"""Holds requests back until earlier items and events are applied. Runs on the consumer's thread."""

import asyncio
import logging

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, UnknownTopicOrPartitionError

from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.02
TICK_SECONDS = 0.1
RETRY_SECONDS = 0.5


class CatchUp:
    """Goes by the group's commits, so it also waits for partitions that other workers read.

    The goal is where the topics ended when it began, so a steady stream of events cannot hold it for ever.
    Nor can a bulk load, a member that is stuck or a run of rebalances: the whole wait has a limit.
    """

    def __init__(
        self, consumer: AIOKafkaConsumer, settings: WorkerSettings, status: Status, metrics: Metrics
    ) -> None:
        self._consumer, self._status, self._metrics = consumer, status, metrics
        self._topics, self._most_seconds = settings.topics, settings.catch_up
        self._waited = 0.0
        self._task: asyncio.Task[None] | None = None

    @property
    def running(self) -> bool:
        return not self._status.serving.is_set()

    def begin(self) -> None:
        self.cancel()
        self._read(state=True, requests=False)
        self._task = asyncio.create_task(self._serve_when_caught_up())

    def postpone(self) -> None:
        """Read only requests, until the next `begin`."""
        if self._task is not None:
            self._task.cancel()
        self._waited = 0.0
        self._read(state=False, requests=True)
        self._status.serving.set()

    def cancel(self) -> None:
        self._status.serving.clear()
        if self._task is not None:
            self._task.cancel()

    def _read(self, state: bool, requests: bool) -> None:
        for partition in self._consumer.assignment():
            is_wanted = requests if partition.topic == self._topics.candidates else state
            (self._consumer.resume if is_wanted else self._consumer.pause)(partition)

    async def _serve_when_caught_up(self) -> None:
        if await self._in_time(asyncio.create_task(self._wait_for_group())):
            log.info("caught up on items and events; serving requests")
        else:
            self._metrics.catch_up_cut.inc()
            log.error(
                "items and events are still behind after %g s; serving requests without the newest of them",
                self._most_seconds,
            )
        self._waited = 0.0
        self._read(state=True, requests=True)
        self._status.serving.set()

    async def _in_time(self, waiting: asyncio.Task[None]) -> bool:
        """An outage is not counted, since requests could not have been served during it."""
        try:
            while not waiting.done() and self._waited < self._most_seconds:
                await asyncio.wait([waiting], timeout=TICK_SECONDS)
                if self._status.held_by is None and self._status.kafka_answers:
                    self._waited += TICK_SECONDS
            return waiting.done() and waiting.exception() is None
        finally:
            waiting.cancel()

    async def _wait_for_group(self) -> None:
        while True:
            try:
                partitions = [*self._partitions(self._topics.items), *self._partitions(self._topics.events)]
                for partition, end in (await self._consumer.end_offsets(partitions)).items():
                    while end > 0 and (await self._consumer.committed(partition) or 0) < end:
                        await asyncio.sleep(CHECK_SECONDS)
                return
            except KafkaError as error:
                log.warning("cannot tell yet whether items and events have caught up: %r", error)
                await asyncio.sleep(RETRY_SECONDS)

    def _partitions(self, topic: str) -> list[TopicPartition]:
        numbers = self._consumer.partitions_for_topic(topic)
        if not numbers:
            raise UnknownTopicOrPartitionError(topic)
        return [TopicPartition(topic, number) for number in numbers]
