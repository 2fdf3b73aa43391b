"""The Faust app, and the only code that touches Faust's internals.

Faust runs the producer, and the consumer on a thread of its own, where heartbeats go on while a batch
blocks. Its streams are left out: they cost several tasks a message, and can commit past a message that
was never answered. Whole batches come from the `Inbox` instead, which also commits.
"""

import asyncio
import logging
from collections.abc import Coroutine, Iterable
from typing import Any, cast

import aiokafka.util
import faust
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.app.base import BootStrategy
from faust.types import TP, ServiceT

from feedrank.worker.kafka.fetch_reader import install_fetch_reader
from feedrank.worker.settings import WorkerSettings

# Faust's driver imports this name, which aiokafka 0.15 removed. It calls it only for a fixed API version.
aiokafka.util.parse_kafka_version = None
from faust.transport.drivers import aiokafka as driver  # noqa: E402

log = logging.getLogger(__name__)
log.setLevel(logging.WARNING)  # the subclasses below would announce each start and stop here

# One fetch is one batch, so these bound memory and the time between commits. A larger record still comes.
FETCH_BYTES = 4 * 2**20
PARTITION_FETCH_BYTES = 2**20
# Under Kafka's default limit for a record batch.
PRODUCE_BATCH_BYTES = 2**19
LEAVE_SECONDS = 3
# New partitions, and topics that were only just created, show at the next refresh.
METADATA_AGE_MS = 10_000
# A worker that holds a batch for longer leaves its group, and joins again.
MAX_POLL_MS = 300_000


class _ClientsOnly(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        return [self.app.producer, self.app.consumer]


class App(faust.App):
    BootStrategy = _ClientsOnly

    def __init__(self, settings: WorkerSettings) -> None:
        install_fetch_reader()
        self.settings = settings
        super().__init__(
            settings.group,
            broker=[f"kafka://{address}" for address in settings.brokers.split(",")],
            broker_client_id="feedrank",
            broker_credentials=settings.faust_credentials(),
            env={},  # or variables such as BROKER_URL, meant for something else, would win
            producer_acks=-1,
            producer_max_batch_size=PRODUCE_BATCH_BYTES,
            producer_metadata_max_age_ms=METADATA_AGE_MS,
            producer_request_timeout=10,
            web_enabled=False,
        )

    @property
    def kafka_producer(self) -> AIOKafkaProducer:
        return cast(driver.Producer, self.producer)._ensure_producer()

    @property
    def kafka_consumer(self) -> AIOKafkaConsumer:
        """Only for coroutines that are passed to `in_consumer_thread`."""
        return self._consumer_thread._ensure_consumer()

    def in_consumer_thread[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._consumer_thread.thread_loop))

    @property
    def _consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return cast(_Consumer, self.consumer)._thread

    def _new_transport(self) -> driver.Transport:
        return _Transport(self.conf.broker_consumer, self)

    async def on_first_start(self) -> None:
        """There are no tables, so make no data folders."""

    async def on_started(self) -> None:
        """There are no tables, so wait for no recovery."""

    async def on_stop(self) -> None:
        """Every answer that counts has been acknowledged, so there is nothing to drain or flush."""


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        # Faust fixes the fetch wait at 1.5 s, and reads aborted transactions.
        settings = cast(App, self.app).settings
        session_ms = round(settings.session_timeout * 1000)
        return AIOKafkaConsumer(
            bootstrap_servers=driver.server_list(transport.url, transport.default_port),
            client_id=self.app.conf.broker_client_id,
            group_id=settings.group,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=round(settings.fetch_wait * 1000),
            fetch_max_bytes=FETCH_BYTES,
            max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
            metadata_max_age_ms=METADATA_AGE_MS,
            max_poll_interval_ms=MAX_POLL_MS,
            session_timeout_ms=session_ms,
            # A worker learns of a rebalance from a heartbeat, and the whole group waits until it has.
            heartbeat_interval_ms=min(500, session_ms // 4),
            # Joining the group is one request, which may last a whole session timeout.
            request_timeout_ms=session_ms + 20_000,
            **settings.aiokafka_options(),
        )

    async def on_thread_stop(self) -> None:
        if not await _closes(super().on_thread_stop()):
            log.warning("could not leave the group; Kafka will notice after the session timeout")


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report its streams as stuck, since nothing flows through them."""


class _Producer(driver.Producer):
    async def on_stop(self) -> None:
        if not await _closes(super().on_stop()):
            log.warning("left with answers unsent; their requests will be read again")


class _Transport(driver.Transport):
    Consumer = _Consumer
    Producer = _Producer


async def _closes(closing: Coroutine[Any, Any, None]) -> bool:
    """A client that is backing off ends its closing with CancelledError, and Faust would never stop."""
    task = asyncio.create_task(closing)
    await asyncio.wait([task], timeout=LEAVE_SECONDS)
    was_unfinished = task.cancel()
    return not (was_unfinished or task.cancelled() or task.exception())


def read_positions(consumer: AIOKafkaConsumer) -> dict[Any, Any]:
    """The offsets to commit once all that was read is answered, transaction markers and gaps included."""
    return cast(dict[Any, Any], consumer._subscription.subscription.assignment.all_consumed_offsets())


def rejoin(consumer: AIOKafkaConsumer) -> None:
    """Nothing else starts heartbeats again once an error has ended them."""
    consumer._coordinator.request_rejoin()


async def is_member(consumer: AIOKafkaConsumer) -> bool:
    """Sends a heartbeat of its own, since aiokafka does not tell when one last got through."""
    return bool(await consumer._coordinator._do_heartbeat())
