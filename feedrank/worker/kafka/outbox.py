"""Sending records, and waiting for the broker to acknowledge every one."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError
from aiokafka.partitioner import murmur2

from feedrank.worker.outgoing import OutgoingRecord
from feedrank.worker.steps import OnStep, Step

# Called after a failed attempt, with the reason. It waits, or raises to give the batch up.
type Hold = Callable[[str], Awaitable[None]]


class Outbox:
    """Builds record batches itself: the producer's `send` costs a future and a metadata look-up a record."""

    def __init__(self, producer: AIOKafkaProducer, limits: Mapping[str, int], on_step: OnStep) -> None:
        self._producer, self.limits, self._on_step = producer, limits, on_step

    async def follow(self, topics: list[str]) -> None:
        """From now on `partition_count` knows of these topics."""
        await self._producer.client.set_topics(topics)

    def partition_count(self, topic: str) -> int:
        """As of the last refresh of the metadata; 0 for a topic that does not exist."""
        return len(self._producer.client.cluster.partitions_for_topic(topic) or ())

    async def deliver(self, outgoing: list[OutgoingRecord], hold: Hold) -> None:
        """Returns once each record, or what it was turned into, is with the broker."""
        while outgoing:
            runs, outgoing = self._by_partition(outgoing)
            async with asyncio.TaskGroup() as group:
                sends = [group.create_task(self._send(*place, run, hold)) for place, run in runs.items()]
            if outgoing:
                outgoing = await self._readdressed(outgoing, hold)
            outgoing += [message for send in sends for message in send.result()]

    def _by_partition(
        self, outgoing: list[OutgoingRecord]
    ) -> tuple[dict[tuple[str, int], list[OutgoingRecord]], list[OutgoingRecord]]:
        """Also returns those with no place to go. Keys go where the Java client would put them."""
        counts = {topic: self.partition_count(topic) for topic in {each.topic for each in outgoing}}
        keyless = random.getrandbits(31)  # these travel together
        runs, placeless = defaultdict(list), []
        for message in outgoing:
            count, code = counts[message.topic], message.partition
            if (code or 0) >= count:
                placeless.append(message)
                continue
            if code is None:
                code = keyless if message.key is None else murmur2(message.key) & 0x7FFFFFFF
            runs[message.topic, code % count].append(message)
        return runs, placeless

    async def _readdressed(self, outgoing: list[OutgoingRecord], hold: Hold) -> list[OutgoingRecord]:
        await self._producer.client.force_metadata_update()
        again = []
        for message in outgoing:
            is_gone = (message.partition or 0) >= self.partition_count(message.topic)
            again += message.bounce() if is_gone and message.bounce else [message]
        if missing := [topic for topic in {each.topic for each in again} if not self.partition_count(topic)]:
            await hold(f"cannot find the topic {missing[0]}")
        return again

    async def _send(
        self, topic: str, partition: int, outgoing: list[OutgoingRecord], hold: Hold
    ) -> list[OutgoingRecord]:
        """Sends in order. Returns what replaces the records that are too big, and any left placeless."""
        instead = []
        start, most = 0, len(outgoing)
        while start < len(outgoing) and partition < self.partition_count(topic):
            batch = self._producer.create_batch()
            for _, key, value, headers, _, _, _ in outgoing[start : start + most]:
                if batch.append(timestamp=None, key=key, value=value, headers=list(headers)) is None:
                    break
            count = batch.record_count()
            try:
                await (await self._producer.send_batch(batch, topic, partition=partition))
                start += count
            except MessageSizeTooLargeError, RecordListTooLargeError:
                # The broker's limit is on the record batch, so the records may still fit apart.
                if count == 1:
                    instead += outgoing[start].smaller()
                    start += 1
                most = count // 2 or len(outgoing)
            except KafkaError as error:
                await hold(f"cannot write to {topic}: {error}")
        self._on_step(Step.PARTITION_SENT, None)
        return instead + outgoing[start:]
