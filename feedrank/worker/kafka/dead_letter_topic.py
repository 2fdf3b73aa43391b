"""Reading the dead-letter topic, and sending its letters back to where they came from."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from aiokafka import AIOKafkaProducer
from aiokafka.errors import InvalidTimestampError, MessageSizeTooLargeError, RecordListTooLargeError

from feedrank.ops.dead_letters import DeadLetter, LetterFilter, NotReplayable
from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.clients import read_to_end, reader_of, started
from feedrank.worker.settings import Topics, WorkerSettings


async def read_letters(settings: WorkerSettings, wanted: LetterFilter) -> AsyncGenerator[DeadLetter]:
    """Of those that are there at the start, so that a replay never meets the letters that it causes."""
    topic, missing = settings.topics.dead_letter, set(wanted.ids)
    async with reader_of(settings, topic) as consumer:
        for partition, end in sorted((await consumer.end_offsets(consumer.assignment())).items()):
            async for record in read_to_end(consumer, {partition: end}):
                if record.offset < end:
                    missing.discard((letter := DeadLetter(record)).id)
                    if wanted.takes(letter):
                        yield letter
    if missing:
        raise WorkerError(f"{topic} has no letter {', '.join(sorted(missing))}")


async def replay_letters(
    settings: WorkerSettings, wanted: LetterFilter, report: Callable[[DeadLetter, NotReplayable | None], None]
) -> None:
    async with (
        started(AIOKafkaProducer, settings, acks="all") as producer,
        aclosing(read_letters(settings, wanted)) as letters,
    ):
        async for letter in letters:
            try:
                await _send_back(producer, letter, settings.topics)
                report(letter, None)
            except NotReplayable as reason:
                report(letter, reason)


async def _send_back(producer: AIOKafkaProducer, letter: DeadLetter, topics: Topics) -> None:
    """With its first timestamp, which is the time of a message that gives none."""
    topic, partition, record = letter.notes.get("topic"), letter.number("partition"), letter.record
    headers, inputs = (
        letter.headers_for_replay(topic == topics.items),
        (topics.candidates, topics.events, topics.items),
    )
    if topic not in inputs or partition not in await producer.partitions_for(topic):
        raise NotReplayable("it names no partition of this feed's requests, events or items")
    batch = producer.create_batch()
    batch.append(timestamp=letter.number("timestamp"), key=record.key, value=record.value, headers=headers)
    try:
        await (await producer.send_batch(batch, topic, partition=partition))
    except (InvalidTimestampError, MessageSizeTooLargeError, RecordListTooLargeError) as error:
        raise NotReplayable(f"{topic} refused it: {error.message}") from error
