"""A store that reports how long its round trips take."""

from collections.abc import Sequence

from feedrank.state.store import Commit, Store
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.steps import OnStep, Step


class TimedStore:
    def __init__(self, store: Store, metrics: Metrics, on_step: OnStep) -> None:
        self._store, self._timing, self._on_step = store, metrics.timing, on_step

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._timing("store_read"):
            return self._store.read(keys)

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        with self._timing("store_write"):
            made = self._store.commit(commits)
        self._on_step(Step.STORE_WRITTEN, commits)
        return made

    def append(self, log: bytes, entry: bytes, lifetime: int) -> None:
        with self._timing("store_write"):
            self._store.append(log, entry, lifetime)

    def close(self) -> None:
        self._store.close()
