"""Offset commits, kept off the path of a request. Everything here runs on the consumer's thread."""

import asyncio
import logging
import time
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError

from feedrank.worker.steps import OnStep, Step

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.5
TIMEOUT_SECONDS = 2


class Commits:
    """A commit that fails costs only repeats, so it is logged and tried again with the next one."""

    def __init__(self, consumer: AIOKafkaConsumer, on_step: OnStep) -> None:
        self._consumer, self._on_step = consumer, on_step
        self.finished: dict[Any, Any] = {}
        self._committed: dict[Any, Any] = {}
        self._due_at = 0.0
        self._sending: asyncio.Task[None] | None = None

    def commit_if_due(self, eager: bool) -> None:
        now = time.monotonic()
        if (eager or now >= self._due_at) and (self._sending is None or self._sending.done()):
            self._due_at = now + INTERVAL_SECONDS
            self._sending = asyncio.create_task(self._commit())

    async def flush(self) -> None:
        """Commit what is finished and forget it, since the partitions are about to change hands."""
        if self._sending is not None:
            self._sending.cancel()
        self._sending = asyncio.create_task(self._commit())
        await asyncio.wait([self._sending])
        self.finished, self._committed = {}, {}

    async def _commit(self) -> None:
        positions = self.finished
        if positions == self._committed:
            return
        try:
            self._on_step(Step.COMMITTING, None)
            await asyncio.wait_for(self._consumer.commit(positions), TIMEOUT_SECONDS)
        except (KafkaError, TimeoutError) as error:
            log.warning("could not commit offsets, so some records may be read again: %r", error)
        else:
            self._committed = positions
            self._on_step(Step.COMMITTED, None)
