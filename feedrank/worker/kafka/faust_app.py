"""The Faust app, with librdkafka as its transport, and the only code that touches Faust's internals.

Faust starts and stops the consumer and the producer. Its streams are left out: they cost several tasks a
message, and can commit past a message that was never answered. So is its own driver for librdkafka, which
drops headers and takes no login.
"""

import asyncio
import logging
import threading
from collections.abc import Iterable
from typing import Any, Protocol

import faust
from faust.app.base import BootStrategy
from faust.transport import base
from faust.types import ServiceT

from feedrank.worker.settings import WorkerSettings

log = logging.getLogger(__name__)
log.setLevel(logging.WARNING)  # the services below would announce each start and stop here

CLOSE_SECONDS = 8


class Client(Protocol):
    def open(self) -> None: ...

    def close(self) -> None:
        """May block for as long as Kafka is away."""


class _ClientsOnly(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        return [self.app.producer, self.app.consumer]  # they stop in the opposite order


class App(faust.App):
    BootStrategy = _ClientsOnly

    def __init__(self, settings: WorkerSettings, inbox: Client, outbox: Client) -> None:
        self._inbox, self._outbox = inbox, outbox
        # With no `env`, variables such as BROKER_URL, meant for something else, would be read.
        super().__init__(settings.group, env={}, web_enabled=False)

    def _new_transport(self) -> _Transport:
        return _Transport(self, self._inbox, self._outbox)

    async def on_first_start(self) -> None:
        """There are no tables, so make no data folders."""

    async def on_started(self) -> None:
        """There are no tables, so wait for no recovery."""

    async def on_stop(self) -> None:
        """There are no streams to drain."""


class _Transport(base.Transport):
    driver_version = "librdkafka"

    def __init__(self, app: App, inbox: Client, outbox: Client) -> None:
        super().__init__([], app)
        self._inbox, self._outbox = inbox, outbox

    def create_consumer(self, callback: Any, **options: Any) -> Any:
        return _ClientService(self._inbox)

    def create_producer(self, **options: Any) -> Any:
        return _ClientService(self._outbox)


class _ClientService(faust.Service):
    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client

    async def on_start(self) -> None:
        self._client.open()

    async def on_stop(self) -> None:
        closing = threading.Thread(target=self._client.close, name="closing", daemon=True)
        closing.start()
        await asyncio.to_thread(closing.join, CLOSE_SECONDS)
        if closing.is_alive():
            log.warning("could not leave the group; Kafka will notice after the session timeout")
