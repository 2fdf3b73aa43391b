"""Updates of metrics that wait until someone looks."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from prometheus_client import Metric

_MOST_WAITING = 1000


class DeferredUpdates:
    """Made one by one, each would find the CPU's caches cold. Register it ahead of the metrics."""

    def __init__(self, after_each_flush: Callable[[], None]) -> None:
        self._waiting: deque[tuple[Callable[[Any], None], Any]] = deque()
        self._after_each_flush, self._turn = after_each_flush, threading.Lock()

    def add[Value](self, update: Callable[[Value], None], value: Value) -> None:
        self._waiting.append((update, value))
        if len(self._waiting) > _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        with self._turn:
            for _ in range(len(self._waiting)):
                update, value = self._waiting.popleft()
                update(value)
            self._after_each_flush()

    def collect(self) -> list[Metric]:
        self.flush()
        return []
