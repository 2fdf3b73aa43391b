"""Starting and stopping a worker."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from aiokafka.errors import KafkaConnectionError

from feedrank.service import Service
from feedrank.worker.batch_loop import BatchLoop
from feedrank.worker.errors import WorkerError
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.kafka.faust_app import App
from feedrank.worker.kafka.inbox import Inbox
from feedrank.worker.kafka.outbox import Outbox
from feedrank.worker.settings import WorkerSettings
from feedrank.worker.steps import OnStep, unwatched

log = logging.getLogger(__name__)

DRAIN_SECONDS = 5
STOP_CHECK_SECONDS = 0.2


class Worker:
    """Serves from topics that exist (see `prepare_topics`)."""

    def __init__(
        self,
        service: Service,
        settings: WorkerSettings,
        metrics: Metrics | None = None,
        limits: Mapping[str, int] = {},
        on_step: OnStep = unwatched,
    ) -> None:
        """`limits` are from `prepare_topics`. With them, a slate too big to send is not recorded."""
        self._service, self._settings, self._limits, self._on_step = service, settings, limits, on_step
        self.metrics = metrics or Metrics()
        self.status = status = Status()
        self.metrics.ready.set_function(lambda: status.not_ready is None)
        self.metrics.stalled.set_function(lambda: status.stalled_seconds)
        self.serving = status.serving
        """Set while the worker is in its group and has caught up on items and events."""

    def run(self) -> None:
        """Blocks until `stop`. Raises `WorkerError` and `OtherFormat`."""
        # Before joining, or the partitions would sit idle with this worker while it compiles.
        self._service.warm_up()
        asyncio.run(self._run())

    def stop(self) -> None:
        """Asks `run` to finish its batch, commit and return. Safe from any thread or a signal handler."""
        self.status.stopping.set()

    async def _run(self) -> None:
        app = App(self._settings)
        try:
            await app.start()
            await self._serve(app)
        except KafkaConnectionError as error:
            raise WorkerError(await self._settings.connection_problem(self._settings.brokers)) from error
        finally:
            await app.stop()

    async def _serve(self, app: App) -> None:
        inbox = Inbox(app.kafka_consumer, self._settings, self.status, self.metrics, self._on_step)
        await app.in_consumer_thread(inbox.join())
        outbox = Outbox(app.kafka_producer, self._limits, self._on_step)
        loop = BatchLoop(app, inbox, outbox, self._service, self.status, self.metrics, self._on_step)
        batches = asyncio.create_task(loop.run())
        while not (batches.done() or self.status.stopping.is_set()):
            await asyncio.wait([batches], timeout=STOP_CHECK_SECONDS)
        try:
            await asyncio.wait_for(batches, DRAIN_SECONDS)
        except TimeoutError:
            log.warning("stopping in the middle of a batch, which will be read again")


@contextmanager
def running(service: Service, settings: WorkerSettings, timeout: float = 60) -> Iterator[Worker]:
    """A worker on a background thread, serving by the time the block starts. Its errors are raised here."""
    service.warm_up()  # however long that takes
    worker = Worker(service, settings)
    with ThreadPoolExecutor(1, thread_name_prefix="feedrank-worker") as thread:
        run = thread.submit(worker.run)
        try:
            for _ in range(round(timeout / STOP_CHECK_SECONDS)):
                if worker.serving.wait(STOP_CHECK_SECONDS):
                    break
                if run.done():
                    run.result()
            else:
                raise WorkerError(f"the worker was not serving after {timeout:g} s")
            yield worker
        finally:
            worker.stop()
            run.result()
