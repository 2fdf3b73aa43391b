"""The store as batches see it: each round trip is timed, and no read passes a loss of data unnoticed."""

import time
from collections.abc import Sequence

from feedrank.state.store import Commit, Increments, Store, StoreUnavailable
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.steps import OnStep, Step


class StoreChanged(StoreUnavailable):
    """The store may not be the one that was last checked, so what was read is not to be used."""


class WatchedStore:
    def __init__(self, store: Store, integrity_key: bytes, metrics: Metrics, on_step: OnStep) -> None:
        self._store, self._key, self._count_time, self._on_step = (
            store,
            integrity_key,
            metrics.count_time,
            on_step,
        )
        # The value of the key and the count of losses, as last checked. With None, anything passes.
        self.expected: tuple[bytes | None, int] | None = None

    @property
    def losses(self) -> int:
        return self._store.losses

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        if not keys:
            return []
        began_at = time.perf_counter()
        values = self._store.read([*keys, self._key])
        self._count_time("store_read", time.perf_counter() - began_at)
        if self.expected not in ((values.pop(), self._store.losses), None):
            raise StoreChanged
        return values

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        if not commits:
            return []
        began_at = time.perf_counter()
        made = self._store.commit(commits)
        self._count_time("store_write", time.perf_counter() - began_at)
        self._on_step(Step.STORE_WRITTEN, commits)
        return made

    def append(self, log: bytes, entry: bytes, lifetime: int) -> None:
        began_at = time.perf_counter()
        self._store.append(log, entry, lifetime)
        self._count_time("store_write", time.perf_counter() - began_at)

    def add(self, increments: Sequence[Increments]) -> list[bytes]:
        replies = self._store.add(increments)
        if self.expected and self.expected[1] != self._store.losses:  # an emptied store would grant anything
            raise StoreChanged
        return replies

    def counters(self, keys: Sequence[bytes]) -> list[bytes]:
        return self._store.counters(keys)

    def close(self) -> None:
        self._store.close()
