"""Sending letters, and waiting for the broker to acknowledge every one."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError
from aiokafka.partitioner import murmur2

from feedrank.worker.letters import Letter

# Called after a failed attempt, with the reason. It waits, or raises to give the batch up.
type Hold = Callable[[str], Awaitable[None]]


class Outbox:
    """Builds record batches itself: the producer's `send` costs a future and a metadata look-up a record."""

    def __init__(self, producer: AIOKafkaProducer, limits: Mapping[str, int]) -> None:
        self._producer = producer
        self.limits = limits

    async def follow(self, topics: list[str]) -> None:
        """From now on `partition_count` knows of these topics."""
        await self._producer.client.set_topics(topics)

    def partition_count(self, topic: str) -> int:
        """As of the last refresh of the metadata; 0 for a topic that does not exist."""
        return len(self._producer.client.cluster.partitions_for_topic(topic) or ())

    async def deliver(self, letters: list[Letter], hold: Hold) -> None:
        """Returns once each letter, or what it was turned into, is with the broker."""
        while letters:
            runs, letters = self._by_partition(letters)
            async with asyncio.TaskGroup() as group:
                sends = [group.create_task(self._send(*place, run, hold)) for place, run in runs.items()]
            if letters:
                letters = await self._readdressed(letters, hold)
            letters += [letter for send in sends for letter in send.result()]

    def _by_partition(
        self, letters: list[Letter]
    ) -> tuple[dict[tuple[str, int], list[Letter]], list[Letter]]:
        """Also returns those with no place to go. Keys go where the Java client would put them."""
        counts = {topic: self.partition_count(topic) for topic in {each.topic for each in letters}}
        keyless = random.getrandbits(31)  # these travel together
        runs, placeless = defaultdict(list), []
        for letter in letters:
            count, code = counts[letter.topic], letter.partition
            if (code or 0) >= count:
                placeless.append(letter)
                continue
            if code is None:
                code = keyless if letter.key is None else murmur2(letter.key) & 0x7FFFFFFF
            runs[letter.topic, code % count].append(letter)
        return runs, placeless

    async def _readdressed(self, letters: list[Letter], hold: Hold) -> list[Letter]:
        await self._producer.client.force_metadata_update()
        again = []
        for letter in letters:
            is_gone = (letter.partition or 0) >= self.partition_count(letter.topic)
            again += letter.bounce() if is_gone and letter.bounce else [letter]
        if missing := [topic for topic in {each.topic for each in again} if not self.partition_count(topic)]:
            await hold(f"cannot find the topic {missing[0]}")
        return again

    async def _send(self, topic: str, partition: int, letters: list[Letter], hold: Hold) -> list[Letter]:
        """Sends in order. Returns what replaces the letters that are too big, and any left placeless."""
        instead = []
        start, most = 0, len(letters)
        while start < len(letters) and partition < self.partition_count(topic):
            batch = self._producer.create_batch()
            for _, key, value, headers, _, _, _ in letters[start : start + most]:
                if batch.append(timestamp=None, key=key, value=value, headers=list(headers)) is None:
                    break
            count = batch.record_count()
            try:
                await (await self._producer.send_batch(batch, topic, partition=partition))
                start += count
            except MessageSizeTooLargeError, RecordListTooLargeError:
                # The broker's limit is on the record batch, so the letters may still fit apart.
                if count == 1:
                    instead += letters[start].smaller()
                    start += 1
                most = count // 2 or len(letters)
            except KafkaError as error:
                await hold(f"cannot write to {topic}: {error}")
        return instead + letters[start:]
