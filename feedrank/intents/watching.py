"""A model that follows its file."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from feedrank.intents.errors import IntentsError
from feedrank.intents.storage import load_model
from feedrank.messages import Id

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class WatchedModel:
    """Call it with a query. Raises IntentsError at first; after that a bad file leaves the last good model.

    A query looks at the file, and reads it if it has changed. So there is no thread to stop, and the object
    carries on after a fork, or when it is sent to another process.
    """

    def __init__(self, path: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self.path, self._clock = path.absolute(), clock
        self.problem: str | None = None  # why the file is not the model in use
        self._judged, self._looked_at = self._state(), clock()
        self._model = load_model(path)
        self._model.warm_up()

    def __setstate__(self, state: dict[str, object]) -> None:
        """In a new process, which has compiled nothing yet."""
        vars(self).update(state)
        self._model.warm_up()

    def __call__(self, query: str) -> dict[Id, float]:
        if (now := self._clock()) - self._looked_at >= POLL_SECONDS:
            self._looked_at = now
            self._refresh()
        return self._model.intents(query)

    def _refresh(self) -> None:
        if (state := self._state()) == self._judged:
            return
        self._judged = state
        try:
            self._model, self.problem = load_model(self.path), None
        except IntentsError as error:
            if isinstance(error.__cause__, OSError):  # which may pass, with the file as it is
                self._judged = ()
            if self.problem != str(error):
                log.error("keeping the last good model of intents: %s", error)
            self.problem = str(error)
        else:
            log.info("using a new model of intents: %s", self.path)

    def _state(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None
