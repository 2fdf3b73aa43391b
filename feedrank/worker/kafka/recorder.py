"""Reads the feed's topics for a recording: the requests, and then their slates and events."""

import asyncio
import signal
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from feedrank.formats.records import format_of
from feedrank.ops.recording.recording import ReceivedMessage, Recording
from feedrank.worker import WorkerSettings
from feedrank.worker.kafka.clients import read_to_end, reader_of

_LAST_ANSWERS_SECONDS = 3


class Extent(NamedTuple):
    back: float  # seconds before now
    ahead: float
    requests: int


async def record_topics(
    settings: WorkerSettings, recording: Recording, extent: Extent, on_start: Callable[[], None]
) -> None:
    """Ctrl-C or SIGTERM ends the wait for requests, and the rest is still read."""
    topics, stop = settings.topics, asyncio.Event()
    async with reader_of(settings, topics.candidates, topics.events, topics.slates) as consumer:

        async def read(
            topic: str, take: Callable[[ReceivedMessage], None], linger: float, is_enough: Callable[[], bool]
        ) -> None:
            ends = await consumer.end_offsets([each for each in consumer.assignment() if each.topic == topic])
            async for record in read_to_end(consumer, ends, linger, is_enough):
                format = format_of(record.headers, settings.format)
                take(ReceivedMessage(record.key, record.value, format, max(0, record.timestamp) / 1000))

        await _rewind(consumer, extent.back)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        on_start()
        most = extent.requests
        await read(
            topics.candidates,
            recording.add_request,
            extent.ahead,
            lambda: stop.is_set() or len(recording) >= most,
        )
        await read(topics.slates, recording.add_answer, _LAST_ANSWERS_SECONDS, lambda: recording.is_answered)
        await read(topics.events, recording.add_event, 0, lambda: False)


async def _rewind(consumer: Any, seconds: float) -> None:
    partitions = list(consumer.assignment())
    offsets = await consumer.end_offsets(partitions)
    if seconds:
        since = max(0, int((time.time() - seconds) * 1000))
        found = await consumer.offsets_for_times(dict.fromkeys(partitions, since))
        offsets |= {partition: first.offset for partition, first in found.items() if first}
    for partition, offset in offsets.items():
        consumer.seek(partition, offset)
