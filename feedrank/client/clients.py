"""The client for asyncio, and its blocking twin."""

import asyncio
import atexit
import os
import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any, Self

import msgspec
from confluent_kafka import KafkaException

from feedrank.client.errors import ClientError, NoAnswer, Refused
from feedrank.client.exchange import Exchange
from feedrank.client.fallback import ranker_order
from feedrank.client.records import OWNER_FIELDS, Message, Record, keyed_records, request_record
from feedrank.client.settings import ClientSettings
from feedrank.client.trouble import Trouble
from feedrank.client.updates import Updates

type Slate = dict[str, Any]

DEFAULT_TIMEOUT = 1.0
_LONGEST_TIMEOUT = 86400
_CHECK_SECONDS = 0.01


class _Client:
    def __init__(self, brokers: str | None = None, **settings: Any) -> None:
        """Takes the fields of `ClientSettings`, and starts to connect. Raises ValueError and ClientError."""
        self._settings = ClientSettings(**(settings if brokers is None else settings | {"brokers": brokers}))
        self._trouble, self._pid = Trouble(self._settings.brokers), os.getpid()
        try:
            self._exchange = Exchange(self._settings, self._trouble)
        except KafkaException as error:
            raise ClientError(f"the Kafka client cannot start: {error.args[0].str()}") from None
        self._updates = Updates(self._settings, self._trouble)
        atexit.register(self._close)  # librdkafka's threads must not outlive the interpreter

    @property
    def is_connected(self) -> bool:
        """Whether it has ever reached Kafka and found its topics."""
        return self._exchange.is_listening

    @property
    def waiting(self) -> int:
        """How many calls wait for a slate."""
        return self._exchange.waiting

    def _connect(self) -> None:
        """Kafka being away is no error, since a feed should start and serve fallbacks."""
        self._check_process()
        deadline = time.monotonic() + self._settings.connect_timeout
        while not (self.is_connected or self._trouble.mistake) and time.monotonic() < deadline:
            time.sleep(_CHECK_SECONDS)
        if mistake := self._trouble.mistake:
            self._close()
            raise ClientError(mistake)
        if not self.is_connected:
            self._trouble.warn("Kafka at %s does not answer; still trying", self._settings.brokers)

    def _close(self) -> None:
        atexit.unregister(self._close)
        if os.getpid() == self._pid:
            self._exchange.close()
            self._updates.close()

    def _check_process(self) -> None:
        if os.getpid() != self._pid:
            raise ClientError("a client does not survive a fork; make one in each process")

    def _record(self, request: Message, timeout: float) -> Record:
        self._check_process()
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            raise ValueError(f"timeout is in seconds, above 0 and up to {_LONGEST_TIMEOUT:,}")
        return request_record(request, timeout)

    def _without_answer(self, record: Record, error: TimeoutError, timeout: float, fallback: bool) -> Slate:
        reason = str(error) or self._trouble.mistake or self._silence(timeout)
        if not fallback:
            raise NoAnswer(reason) from None
        self._trouble.warn("falling back to the ranker's order: %s", reason)
        return ranker_order(msgspec.msgpack.decode(record.value), self._settings.fallback_size)

    def _silence(self, timeout: float) -> str:
        if not self.is_connected:
            return f"not yet connected to Kafka at {self._settings.brokers}"
        own = self._settings.reply_topic
        listed = f", with {own} in its --reply-topics" if own else ""
        return (
            f"no answer in {timeout:g} s; is a worker reading {self._settings.topic('candidates')}{listed}?"
        )

    def _send_events(self, events: Iterable[Message]) -> Future[None]:
        self._check_process()
        return self._updates.send(
            self._settings.topic("events"), keyed_records(events, "event", OWNER_FIELDS)
        )

    def _send_items(self, items: Iterable[Message]) -> Future[None]:
        self._check_process()
        return self._updates.send(self._settings.topic("items"), keyed_records(items, "item", ("id",)))


def _slate_in(packed: bytes) -> Slate:
    answer: Slate = msgspec.msgpack.decode(packed)
    if answer.get("error") == "expired":
        raise NoAnswer("by the worker's clock, the deadline had passed")
    if "error" in answer:
        raise Refused(answer["error"])
    return answer


class Client(_Client):
    """Make one for each process, and share it between tasks. `async with` waits until it is connected."""

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def connect(self) -> None:
        """Waits up to `connect_timeout`. Raises ClientError for a wrong login, certificate or topic."""
        await asyncio.to_thread(self._connect)

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    async def rerank(
        self, request: Message, timeout: float = DEFAULT_TIMEOUT, fallback: bool = True
    ) -> Slate:
        """The slate, or after `timeout` seconds the ranker's order with `"fallback": True`.

        Raises Refused for a wrong request, and with `fallback=False` NoAnswer.
        """
        record = self._record(request, timeout)
        try:
            with self._exchange.asking(record) as answer:
                async with asyncio.timeout(timeout):
                    return _slate_in(await asyncio.wrap_future(answer))
        except TimeoutError as error:
            return self._without_answer(record, error, timeout, fallback)

    async def send_events(self, events: Iterable[Message]) -> None:
        """Returns once Kafka has them. Raises Refused and NoAnswer."""
        await asyncio.wrap_future(self._send_events(events))

    async def send_items(self, items: Iterable[Message]) -> None:
        """Returns once Kafka has them. Raises Refused and NoAnswer."""
        await asyncio.wrap_future(self._send_items(items))


class BlockingClient(_Client):
    """The methods of `Client`, without `await`. Threads may share one."""

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self) -> None:
        self._connect()

    def close(self) -> None:
        self._close()

    def rerank(self, request: Message, timeout: float = DEFAULT_TIMEOUT, fallback: bool = True) -> Slate:
        record = self._record(request, timeout)
        try:
            with self._exchange.asking(record) as answer:
                return _slate_in(answer.result(timeout))
        except TimeoutError as error:
            return self._without_answer(record, error, timeout, fallback)

    def send_events(self, events: Iterable[Message]) -> None:
        self._send_events(events).result()

    def send_items(self, items: Iterable[Message]) -> None:
        self._send_items(items).result()
