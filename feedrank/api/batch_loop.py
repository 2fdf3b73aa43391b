"""The turns of the thread that owns the service: check the store, handle what has come, tend the goals."""

import logging
import time
from collections.abc import Callable
from functools import partial

from feedrank.api.errors import hung_up, unavailable
from feedrank.api.handlers import Handlers
from feedrank.api.jobs import KINDS, Job, JobQueue, finish
from feedrank.api.settings import ServeSettings
from feedrank.formats.mapping import Mapping
from feedrank.service import Service
from feedrank.state.store import StoreUnavailable
from feedrank.worker.goal_keeper import GoalKeeper
from feedrank.worker.health.logs import Reminder
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.health.store_watch import StoreWatch
from feedrank.worker.health.watched_store import StoreChanged
from feedrank.worker.steps import unwatched

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
COUNT_SECONDS = 1
_TRIES = 3  # of a batch whose store keeps changing under it
_STORE, _LOSS = "the store", "lost state to be rebuilt, or feedrank state accept-loss"


class BatchLoop:
    def __init__(
        self, service: Service, mapping: Mapping, settings: ServeSettings, status: Status, metrics: Metrics
    ) -> None:
        self.jobs = JobQueue()
        self._status, self._metrics, self._max_batch = status, metrics, settings.max_batch
        self._store, self._goals = StoreWatch(service, metrics, unwatched), GoalKeeper(service, metrics)
        self._handlers = Handlers(service, mapping, metrics, settings.keep_sample and settings.uses_redis)
        self._reminder, self._count_at = Reminder(log), 0.0

    def run(self, is_done: Callable[[], bool]) -> None:
        """Raises `OtherFormat` and `LoginRefused`."""
        jobs = list[Job]()
        try:
            while not is_done():
                self._turn(jobs)
                self._status.serving.set()
                jobs = self.jobs.take(self._max_batch, IDLE_SECONDS)
            if not self._store.is_away:
                self._goals.give_back()
        finally:
            self._status.stopping.set()
            self._status.held_by = "a restart"
            self._refuse(jobs)
            self._store.close()

    def _turn(self, jobs: list[Job]) -> None:
        """Finishes every job, one way or the other."""
        try:
            self._work(jobs)
        except StoreUnavailable as error:
            self._store.failed(error)
            self._reminder.warn("answering 503, and trying again: %s", self._store.outage or "Redis changed")
        held_by = _STORE if self._store.is_away else _LOSS if self._store.loss else None
        if self._status.held_by and not held_by:
            self._reminder.reset()
            log.info("resumed")
        self._status.held_by = held_by
        if held_by:
            self._refuse(jobs)
        self._status.progressed(now := time.monotonic())
        if now >= self._count_at:
            self._count_at = now + COUNT_SECONDS
            self._metrics.count_rules()

    def _work(self, jobs: list[Job]) -> None:
        self._store.check_if_due()
        for kind in KINDS:
            if own := _still_wanted([job for job in jobs if job.kind == kind]):
                if kind == "requests":
                    self._goals.note_requests()
                else:
                    self._store.note_use(kind)
                if outcomes := self._on_whole_store(partial(self._handlers.handle, kind, own)):
                    finish(own, outcomes)
        self._on_whole_store(self._goals.tend_if_due)

    def _on_whole_store[Result](self, step: Callable[[], Result]) -> Result | None:
        """None if state is lost. Updates wait then too, or a backup put in its place would lose them."""
        tries = 0
        while True:
            self._store.check_if_due()
            try:
                return None if self._store.loss else step()
            except StoreChanged:
                self._store.check_soon()
                if (tries := tries + 1) == _TRIES:
                    raise

    def _refuse(self, jobs: list[Job]) -> None:
        """These, unless they are finished already, and all that wait."""
        while jobs := jobs or self.jobs.take(self._max_batch, 0):
            finish(jobs, [unavailable(f"waiting for {self._status.held_by}") for _ in jobs])
            jobs = []


def _still_wanted(jobs: list[Job]) -> list[Job]:
    wanted = []
    for job in jobs:
        if job.is_wanted():
            wanted.append(job)
        else:
            finish([job], [hung_up()])
    return wanted
