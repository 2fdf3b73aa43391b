"""Shares the goals' counts between batches, so that no request has to."""

import time
from contextlib import suppress

from feedrank.service import Service
from feedrank.state.store import StoreUnavailable
from feedrank.worker.health.metrics import Metrics

SYNC_SECONDS = 0.5
REPORT_SECONDS = 5


class GoalKeeper:
    def __init__(self, service: Service, metrics: Metrics) -> None:
        self._service, self._metrics = service, metrics
        self._served_at = self._sync_at = self._report_at = 0.0

    def note_requests(self) -> None:
        self._served_at = time.monotonic()

    def tend_if_due(self) -> None:
        """Raises StoreUnavailable."""
        if not self._service.pacer.has_goals or (now := time.monotonic()) < self._sync_at:
            return
        self._sync_at = now + SYNC_SECONDS
        self._service.tend_goals(now - self._served_at)
        if now >= self._report_at or not self._service.pacer.has_goals:
            self._report_at = now + REPORT_SECONDS
            self._metrics.show_goals(self._service.pacer.progress())

    def give_back(self) -> None:
        with suppress(StoreUnavailable):  # the leases are then lost to the budget, as in a crash
            self._service.pacer.close()
