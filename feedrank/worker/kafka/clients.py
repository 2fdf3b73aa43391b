"""Kafka clients for commands and checks. They join no group and commit nothing, so no worker notices."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError, KafkaError

from feedrank.formats.records import Record
from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.fetch_reader import install_fetch_reader
from feedrank.worker.settings import WorkerSettings

PATIENCE_SECONDS = 20
_POLL_MS = 200


def run_on_kafka[Result](settings: WorkerSettings, work: Coroutine[Any, Any, Result]) -> Result:
    """Runs a coroutine that uses these clients. If Kafka fails it, raises `WorkerError` with the cause."""
    # The client logs each address that fails, which would bury the one line that matters.
    client_log = logging.getLogger("aiokafka")
    level = client_log.level
    client_log.setLevel(logging.CRITICAL)
    try:
        return asyncio.run(work)
    except (KafkaConnectionError, TimeoutError) as error:
        raise WorkerError(asyncio.run(settings.connection_problem(settings.brokers))) from error
    except KafkaError as error:
        raise WorkerError(f"Kafka at {settings.brokers}: {error}") from error
    finally:
        client_log.setLevel(level)


@asynccontextmanager
async def started(
    client_type: Any, settings: WorkerSettings, *topics: str, **options: Any
) -> AsyncIterator[Any]:
    """aiokafka's own `async with` leaves a client open if its start fails."""
    defaults = {"bootstrap_servers": settings.brokers, "request_timeout_ms": PATIENCE_SECONDS * 1000}
    client = client_type(*topics, **defaults | settings.aiokafka_options() | options)
    try:
        await client.start()
        yield client
    finally:
        await (client.close() if client_type is AIOKafkaAdminClient else client.stop())


@asynccontextmanager
async def reader_of(settings: WorkerSettings, *topics: str) -> AsyncIterator[Any]:
    """A consumer at the start of every partition of the topics. Raises `WorkerError` if one is missing."""
    install_fetch_reader()
    async with started(AIOKafkaConsumer, settings) as consumer:
        known = await consumer.topics()  # asking for one by name could create it
    if missing := [topic for topic in topics if topic not in known]:
        raise WorkerError(f"Kafka has no topic {missing[0]}; check --topic-prefix")
    options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    async with started(AIOKafkaConsumer, settings, *topics, **options) as consumer:
        yield consumer


async def read_to_end(
    consumer: Any, ends: dict[Any, int], linger: float = 0, is_enough: Callable[[], bool] = lambda: False
) -> AsyncIterator[Record]:
    """Reads these partitions at least up to these offsets, and for at least `linger` seconds."""

    async def is_behind() -> bool:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return any([await consumer.position(partition) < end for partition, end in ends.items()])

    consumer.pause(*consumer.assignment())
    consumer.resume(*ends)
    began = heard_at = time.monotonic()
    while not is_enough() and ((behind := await is_behind()) or time.monotonic() < began + linger):
        fetched = await consumer.getmany(*ends, timeout_ms=_POLL_MS)
        for record in (record for records in fetched.values() for record in records if not is_enough()):
            yield record
        if fetched:
            heard_at = time.monotonic()
        elif behind and time.monotonic() - heard_at > PATIENCE_SECONDS:
            raise WorkerError(f"Kafka stopped answering for {next(iter(ends)).topic}")
