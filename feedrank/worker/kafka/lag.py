"""Lag, and when each partition last moved. Runs on the consumer's thread, whatever a batch does."""

import asyncio
import time
from collections import Counter

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from feedrank.worker.health.metrics import INPUTS, Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.kafka.commits import Commits
from feedrank.worker.settings import Topics

INTERVAL_SECONDS = 1
TIMEOUT_SECONDS = 5


class Lag:
    """Asks the broker where partitions end, since a consumer that hangs would not learn it from a fetch."""

    def __init__(
        self, consumer: AIOKafkaConsumer, commits: Commits, topics: Topics, status: Status, metrics: Metrics
    ) -> None:
        self._consumer, self._commits, self._status = consumer, commits, status
        self._gauges = {getattr(topics, name): metrics.lag.labels(name) for name in INPUTS}
        self._moved: dict[TopicPartition, tuple[int, float]] = {}
        self._task: asyncio.Task[None] | None = None

    def begin(self) -> None:
        self._task = asyncio.create_task(self._watch(list(self._consumer.assignment())))

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _watch(self, partitions: list[TopicPartition]) -> None:
        while True:
            await asyncio.sleep(INTERVAL_SECONDS)
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    ends = await self._consumer.end_offsets(partitions) if partitions else {}
                    self._note(ends, {partition: await self._position(partition) for partition in ends})
                self._status.kafka_answers = True
            except KafkaError, TimeoutError:
                self._status.kafka_answers = False

    async def _position(self, partition: TopicPartition) -> int:
        finished = self._commits.finished.get(partition)
        return int(finished.offset if finished else await self._consumer.committed(partition) or 0)

    def _note(self, ends: dict[TopicPartition, int], positions: dict[TopicPartition, int]) -> None:
        now, paused, lags, moved = time.monotonic(), self._consumer.paused(), Counter[str](), {}
        for partition, position in positions.items():
            lag = max(0, ends[partition] - position)
            lags[partition.topic] += lag
            before, since = self._moved.get(partition, (position, now))
            is_stuck = lag and position == before and partition not in paused
            moved[partition] = position, since if is_stuck else now
        self._moved = moved
        self._status.progressed(min((since for _, since in moved.values()), default=now))
        for topic, gauge in self._gauges.items():
            gauge.set(lags[topic])
