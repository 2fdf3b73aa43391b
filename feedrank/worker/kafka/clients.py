"""What all of our librdkafka clients share: their configuration, their errors and their records."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from operator import methodcaller
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from feedrank.connecting.librdkafka import COMMON_CONFIG
from feedrank.formats.records import Headers, Record
from feedrank.worker.errors import WorkerError
from feedrank.worker.health.logs import Reminder
from feedrank.worker.outgoing import MAX_RECORD_BYTES
from feedrank.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

type Place = tuple[str, int]  # a topic and a partition

PATIENCE_SECONDS = 20
# `headers` can return with an exception set, which a direct call would leave for some later line to raise.
_checked_headers = methodcaller("headers")


class Clients:
    """The configuration for one worker's or one command's clients, which report their errors here."""

    def __init__(self, settings: WorkerSettings, logs_errors: bool = False) -> None:
        self.settings = settings
        self._reminder = Reminder(log) if logs_errors else None
        self.fatal: str | None = None  # what no waiting will put right
        self.has_failed = False
        self.config: dict[str, Any] = {
            **COMMON_CONFIG,
            "bootstrap.servers": settings.brokers,
            "client.id": "feedrank",
            "error_cb": self.note,
            # New partitions show at the next refresh.
            "topic.metadata.refresh.interval.ms": 2000,
            "metadata.max.age.ms": 900_000,
            **settings.client_security(),
        }

    @property
    def for_reading(self) -> dict[str, Any]:
        return self.config | {
            "group.id": self.settings.group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "check.crcs": True,
            "fetch.wait.max.ms": round(self.settings.fetch_wait * 1000),
            "fetch.error.backoff.ms": 100,
            # All partitions share one queue. Kept short, it holds no record up behind those of other topics.
            # A record larger than a fetch still comes.
            "fetch.max.bytes": 4 * 2**20,
            "max.partition.fetch.bytes": 2**16,
            "queued.min.messages": 2000,
            "queued.max.messages.kbytes": 8 * 1024,
            "fetch.queue.backoff.ms": 2,
            "receive.message.max.bytes": 2**31 - 1,
        }

    @property
    def for_writing(self) -> dict[str, Any]:
        return self.config | {
            "acks": "all",
            "partitioner": "murmur2_random",  # the Java client's
            "linger.ms": 0,
            "message.max.bytes": 2 * MAX_RECORD_BYTES,  # the topic's own limit decides
            "message.timeout.ms": 10_000,
            "topic.metadata.propagation.max.ms": 2000,
        }

    def note(self, error: KafkaError) -> None:
        self.has_failed = True
        if problem := self.settings.login_problem(self.settings.brokers, error.str()):
            self.fatal = problem
        elif error.fatal():
            self.fatal = f"the Kafka client has failed: {error.str()}"
        elif self._reminder:
            self._reminder.warn("Kafka: %s", error.str())

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a failure of Kafka's into a `WorkerError`."""
        try:
            yield
        except KafkaException as error:
            raise WorkerError(self.fatal or f"Kafka at {self.settings.brokers}: {text_of(error)}") from error


def text_of(error: KafkaException) -> str:
    return str(error.args[0].str() if isinstance(error.args[0], KafkaError) else error)


def record_of(message: Any) -> Record:
    try:
        headers: Any = _checked_headers(message)
    except SystemError as error:
        headers = _mended_headers(message, error)
    return Record(
        message.topic(),
        message.partition(),
        message.offset(),
        message.timestamp()[1],
        message.key(),
        message.value(),
        headers or (),
    )


def _mended_headers(message: Any, error: BaseException) -> Headers:
    """Kafka accepts a header name that is not UTF-8, and confluent-kafka fails on it, once.

    It keeps the list, with a null pointer for each such name. Only the collector can look at that safely.
    The first bad name survives in the exception; any other header with one is left out.
    """
    while error.__cause__:
        error = error.__cause__
    names = [error.object.decode(errors="backslashreplace")] if isinstance(error, UnicodeDecodeError) else []
    headers = []
    for header in message.headers():
        if len(parts := gc.get_referents(header)) == 2:
            headers.append(header)
        elif names:
            headers.append((names.pop(), parts[0]))
    message.set_headers(headers)
    return headers
