"""Slow work on a thread of its own, with progress and a way to cancel it."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from feedrank.console.errors import Refused
from feedrank.console.kernels import await_kernels
from feedrank.rules import Rules

_KEPT, _AT_ONCE = 64, 8
_ABANDONED_SECONDS = 120  # a tab in the background may ask only once a minute


class _Cancelled(Exception):
    pass


class Job:
    def __init__(self) -> None:
        self.id, self.started = secrets.token_urlsafe(12), time.monotonic()
        self.is_running, self.is_cancelled = True, False
        self.step: dict[str, Any] = {"what": "starting", "done": 0, "total": None}
        self.totals: dict[str, int] = {}  # for steps that come from a stream
        self.result: Any = None
        self.held: Any = None  # what a later call needs, and the browser must not supply
        self.error: Exception | None = None
        self.asked_at = self.started

    def progress[Step](self, steps: Iterable[Step], what: str, /) -> Iterator[Step]:
        total = len(steps) if isinstance(steps, Sized) else self.totals.get(what)
        for done, step in enumerate(steps):
            self._report(what=what, done=done, total=total)
            yield step

    def await_kernels(self, *versions: Rules) -> None:
        await_kernels(list(versions), lambda methods: self._report(compiling=methods))

    def run(self, work: Callable[[Job], Any]) -> None:
        try:
            with suppress(_Cancelled):
                self.result = work(self)
        except Exception as error:  # raised again to whoever asks for the result
            self.error = error
        self.is_running = False

    def _report(self, **step: Any) -> None:
        self.is_cancelled |= time.monotonic() - self.asked_at > _ABANDONED_SECONDS
        if self.is_cancelled:
            raise _Cancelled
        self.step = step


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._turn = threading.Lock()

    def start(self, work: Callable[[Job], Any]) -> dict[str, str]:
        job = Job()
        with self._turn:
            if sum(each.is_running and not each.is_cancelled for each in self._jobs.values()) >= _AT_ONCE:
                raise Refused("The console is busy with other people's checks. Try again in a moment.")
            for old in [each for each in self._jobs.values() if not each.is_running][:-_KEPT]:
                del self._jobs[old.id]
            self._jobs[job.id] = job
        threading.Thread(
            target=job.run, args=(work,), name="job", daemon=True, context=copy_context()
        ).start()
        return {"job": job.id}

    def get(self, job_id: str) -> Job:
        if (job := self._jobs.get(job_id)) is None:
            raise Refused("The console no longer has that check. Run it again.")
        job.asked_at = time.monotonic()
        return job
