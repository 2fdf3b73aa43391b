"""Reading the dead-letter topic, and sending a letter back to where it came from."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import InvalidTimestampError, MessageSizeTooLargeError, RecordListTooLargeError

from feedrank.cli.kafka_clients import PATIENCE_SECONDS, reader_of, started
from feedrank.worker import WorkerError, WorkerSettings
from feedrank.worker.batch import Record
from feedrank.worker.letters import NOTE_PREFIX, REPLAY_HEADER


class DeadLetter(NamedTuple):
    record: Record
    notes: dict[str, str]  # the worker's headers, without their prefix

    @property
    def id(self) -> str:
        return f"{self.record.partition}:{self.record.offset}"

    def number(self, note: str) -> int | None:
        text = self.notes.get(note, "")
        return int(text) if text.isdecimal() and len(text) < 19 else None


class NotReplayable(Exception):
    """The text says why."""


async def read_letters(settings: WorkerSettings) -> AsyncGenerator[DeadLetter]:
    """Those that are there at the start, so that a replay never meets the letters that it causes."""
    topic = settings.topics.dead_letter
    async with reader_of(settings, topic) as consumer:
        ends = await consumer.end_offsets(consumer.assignment())
        for partition, end in sorted(ends.items()):
            while await asyncio.wait_for(consumer.position(partition), PATIENCE_SECONDS) < end:
                fetched = await consumer.getmany(partition, timeout_ms=PATIENCE_SECONDS * 1000)
                if not fetched and await consumer.position(partition) < end:
                    raise WorkerError(
                        f"Kafka stopped answering for partition {partition.partition} of {topic}"
                    )
                for record in fetched.get(partition, ()):
                    if record.offset < end:
                        yield DeadLetter(record, _notes(record))


class Replayer:
    def __init__(self, producer: AIOKafkaProducer, settings: WorkerSettings) -> None:
        topics = settings.topics
        self._producer, self._inputs = producer, (topics.candidates, topics.events, topics.items)
        self._items = topics.items

    async def send_back(self, letter: DeadLetter) -> None:
        """With its first timestamp, which is the time of a message that gives none. Raises NotReplayable."""
        topic, partition, record = letter.notes.get("topic"), letter.number("partition"), letter.record
        if "cut" in letter.notes:
            raise NotReplayable("it was cut to fit, so it is not the whole message")
        if topic not in self._inputs or partition not in await self._producer.partitions_for(topic):
            raise NotReplayable("it names no partition of this feed's requests, events or items")
        batch = self._producer.create_batch()
        headers = [header for header in record.headers if not header[0].startswith(NOTE_PREFIX)]
        if topic == self._items and REPLAY_HEADER not in dict(headers):
            headers.append((REPLAY_HEADER, letter.notes.get("offset", "0").encode()))
        batch.append(
            timestamp=letter.number("timestamp"), key=record.key, value=record.value, headers=headers
        )
        try:
            await (await self._producer.send_batch(batch, topic, partition=partition))
        except (InvalidTimestampError, MessageSizeTooLargeError, RecordListTooLargeError) as error:
            raise NotReplayable(f"{topic} refused it: {error.message}") from error


@asynccontextmanager
async def replayer(settings: WorkerSettings) -> AsyncIterator[Replayer]:
    async with started(AIOKafkaProducer, settings, acks="all") as producer:
        yield Replayer(producer, settings)


def _notes(record: Record) -> dict[str, str]:
    return {
        name.removeprefix(NOTE_PREFIX): (value or b"").decode(errors="backslashreplace")
        for name, value in record.headers
        if name.startswith(NOTE_PREFIX)
    }
