"""Starting and stopping a worker."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from feedrank.worker.batch_loop import BatchLoop
from feedrank.worker.errors import WorkerError
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.health.store_watch import StoreWatch
from feedrank.worker.health.tracing import Tracing
from feedrank.worker.kafka.clients import Clients
from feedrank.worker.kafka.cluster import Cluster
from feedrank.worker.kafka.faust_app import App
from feedrank.worker.kafka.group_history import group_history
from feedrank.worker.kafka.topics import AnswerTopics
from feedrank.worker.settings import WorkerSettings
from feedrank.worker.steps import OnStep, unwatched

STOP_CHECK_SECONDS = 0.2


class Worker:
    """Serves from topics that exist (see `prepare_topics`)."""

    def __init__(
        self,
        service: Service,
        settings: WorkerSettings,
        metrics: Metrics | None = None,
        answer_topics: AnswerTopics | None = None,
        on_step: OnStep = unwatched,
        tracing: Tracing | None = None,
    ) -> None:
        """`answer_topics` is what `prepare_topics` returns. Raises `RulesError` for a bad mapping."""
        self._service, self._settings, self._on_step = service, settings, on_step
        self._answer_topics = answer_topics or AnswerTopics()
        self._reader, self._tracing = settings.open_reader(), tracing
        self.metrics = metrics or Metrics()
        self.status = status = Status()
        self.metrics.ready.set_function(lambda: status.not_ready is None)
        self.metrics.stalled.set_function(lambda: status.stalled_seconds)
        if registry := self._reader.registry:
            self.metrics.registry_down.set_function(lambda: registry.outage is not None)
        self.serving = status.serving
        """Set while the worker is in its group and has caught up on items and events."""
        self._starts_empty = isinstance(service.store, MemoryStore)  # so that is no loss
        self._store = StoreWatch(service, self.metrics, on_step)

    def run(self) -> None:
        """Blocks until `stop`. Raises `WorkerError`, `OtherFormat`, `LoginRefused` and `RegistryError`."""
        # Before joining, or the partitions would sit idle with this worker while it compiles.
        self._service.warm_up()
        cluster = Cluster(Clients(self._settings, logs_errors=True)).connect()
        with cluster.clients.explained(), closing(self._store), closing(self._reader):
            if not self._starts_empty:
                self._store.history = group_history(cluster)
            asyncio.run(self._serve(cluster))

    def stop(self) -> None:
        """Asks `run` to finish its batch, commit and return. Safe from any thread or a signal handler."""
        self.status.stopping.set()

    async def _serve(self, cluster: Cluster) -> None:
        loop = BatchLoop(
            self._service,
            self._store,
            cluster,
            self._answer_topics,
            self._reader,
            self.status,
            self.metrics,
            self._tracing,
            self._on_step,
        )
        app = App(self._settings, loop.inbox, loop.outbox)
        try:
            await app.start()
            loop.run()
        finally:
            self.serving.clear()
            await app.stop()


@contextmanager
def running(
    service: Service, settings: WorkerSettings, timeout: float = 60, answer_topics: AnswerTopics | None = None
) -> Iterator[Worker]:
    """A worker on a background thread, serving by the time the block starts. Its errors are raised here."""
    service.warm_up()  # however long that takes
    worker = Worker(service, settings, answer_topics=answer_topics)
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
