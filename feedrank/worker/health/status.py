"""How a worker is doing. Its threads write here, and probes and the watchdog read."""

import threading
import time


class Status:
    def __init__(self) -> None:
        # Set while the worker is in its group and takes requests.
        self.serving = threading.Event()
        self.stopping = threading.Event()
        # What the worker waits for.
        self.held_by: str | None = None
        self.kafka_answers = True
        self._progress_at = self._excused_at = time.monotonic()

    @property
    def not_ready(self) -> str | None:
        """The reason, in words that quote no address and no error."""
        if self.stopping.is_set():
            return "stopping"
        if self.held_by is not None:
            return f"waiting for {self.held_by}"
        if not self.kafka_answers:
            return "waiting for Kafka"
        return None if self.serving.is_set() else "joining the group or catching up"

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - max(self._progress_at, self._excused_at)

    def progressed(self, at: float) -> None:
        self._progress_at = at

    def excuse(self) -> None:
        """The lack of progress so far is due to an outage, which a restart would not end."""
        self._excused_at = time.monotonic()
