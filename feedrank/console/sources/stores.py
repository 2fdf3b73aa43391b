"""Two variants of the store in memory."""

import threading
from collections.abc import Sequence

from feedrank.state.memory import MemoryStore
from feedrank.state.store import Commit, Increments, Store


class SharedMemory(MemoryStore):
    """Threads may share one, and then take turns."""

    def __init__(self) -> None:
        super().__init__()
        self._turn = threading.RLock()

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._turn:
            return super().read(keys)

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        with self._turn:
            return super().commit(commits)

    def append(self, log: bytes, entry: bytes, lifetime: int) -> None:
        with self._turn:
            super().append(log, entry, lifetime)

    def add(self, increments: Sequence[Increments]) -> list[bytes]:
        with self._turn:
            return super().add(increments)

    def counters(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._turn:
            return super().counters(keys)


class Unwritten(MemoryStore):
    """Reads another store and never writes to it. Goals are counted here, so a preview spends no budget."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return self._store.read(keys)

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        return [True] * len(commits)
