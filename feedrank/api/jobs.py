"""The queue between the HTTP thread and the thread that owns the service."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Literal

from feedrank.messages import Format

type Kind = Literal["items", "events", "requests"]
KINDS: tuple[Kind, ...] = ("items", "events", "requests")  # in the order that a batch takes them
BATCH_BYTES = 2**20


@dataclass(slots=True)
class Job:
    """One request, or a part of a list of items or events."""

    kind: Kind
    messages: Sequence[bytes]
    format: Format
    received_at: float
    is_wanted: Callable[[], bool] = lambda: True
    outcome: asyncio.Future[Sequence[Any]] = field(default_factory=asyncio.Future)


class JobQueue:
    def __init__(self) -> None:
        self._jobs = SimpleQueue[Job]()

    async def submit(self, job: Job) -> Sequence[Any]:
        """A result for each message. Raises HttpError."""
        self._jobs.put(job)
        return await job.outcome

    def take(self, most_messages: int, wait: float) -> list[Job]:
        """Waits for one job, and never for a second."""
        jobs, messages, size = list[Job](), 0, 0
        with suppress(Empty):
            while messages < most_messages and size < BATCH_BYTES:
                job = self._jobs.get_nowait() if jobs else self._jobs.get(timeout=wait)
                jobs.append(job)
                messages, size = messages + len(job.messages), size + sum(map(len, job.messages))
        return jobs


def finish(jobs: Sequence[Job], outcomes: Sequence[Sequence[Any] | Exception]) -> None:
    """From the service's thread. It wakes the HTTP thread once for all of them."""
    if jobs:
        with suppress(RuntimeError):  # the HTTP thread has ended, and its callers with it
            jobs[0].outcome.get_loop().call_soon_threadsafe(_settle, jobs, outcomes)


def _settle(jobs: Sequence[Job], outcomes: Sequence[Sequence[Any] | Exception]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if job.outcome.done():
            continue
        if isinstance(outcome, Exception):
            job.outcome.set_exception(outcome)
        else:
            job.outcome.set_result(outcome)
