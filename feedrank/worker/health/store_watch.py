"""Whether the store is there, takes writes, still has its data, and holds a format that can be read."""

import asyncio
import logging
import time

from feedrank.state.format_version import FormatCheck
from feedrank.state.store import FOREVER, Store, StoreUnavailable, Write, replacing
from feedrank.worker.health.metrics import Metrics

log = logging.getLogger(__name__)

CHECK_SECONDS = 1
RETRY_SECONDS = 0.2


class StoreWatch:
    def __init__(self, store: Store, namespace: str, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._format = FormatCheck(store, namespace)
        # Deletes a key that never exists. A Redis that is full or read-only refuses even that.
        self._empty_write = replacing(None, Write(namespace.encode() + b":probe", b"", FOREVER))
        self._due_at = 0.0
        self._probe: asyncio.Future[None] | None = None
        self.outage: str | None = None

    def check_if_due(self) -> None:
        """Blocks. Raises `StoreUnavailable` and `OtherFormat`."""
        if time.monotonic() < self._due_at:
            return
        self._store.commit([self._empty_write])
        if self._format.check():
            report_emptied(self._metrics)
        self._due_at, self.outage = time.monotonic() + CHECK_SECONDS, None
        self._metrics.store_up.set(1)

    def failed(self, error: StoreUnavailable) -> None:
        self._due_at, self.outage = 0.0, str(error)
        self._metrics.store_up.set(0)

    def has_returned(self) -> bool:
        """Never blocks: the check runs on another thread, so leave the store alone until this is true."""
        if self._probe is None:
            self._probe = asyncio.create_task(self._check_soon())
        if not self._probe.done():
            return False
        probe, self._probe = self._probe, None
        probe.result()
        return self.outage is None

    async def _check_soon(self) -> None:
        await asyncio.sleep(RETRY_SECONDS)
        try:
            await asyncio.to_thread(self.check_if_due)
        except StoreUnavailable as error:
            self.failed(error)


def report_emptied(metrics: Metrics) -> None:
    metrics.store_emptied_at.set_to_current_time()
    log.critical(
        "the store is empty, or has lost part of its data: takedowns, mutes and history are not applied"
        " until you run feedrank load or replay the items and events topics"
    )
