"""Sends events and items, in order, and tells when Kafka has them."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from feedrank.client.errors import ClientError, NoAnswer
from feedrank.client.exchange import POLL_SECONDS, WRITING, failure_of
from feedrank.client.records import CONTENT_TYPE, Record
from feedrank.client.settings import ClientSettings
from feedrank.client.trouble import Trouble

DELIVERY_SECONDS = 10
_UPDATING = WRITING | {
    "enable.idempotence": True,  # a retry must not put an older update after a takedown
    "message.timeout.ms": 1000 * DELIVERY_SECONDS,
    "queue.buffering.max.messages": 0,  # only their bytes are bounded
    "queue.buffering.max.kbytes": 256 * 1024,
}


class _Shipment:
    def __init__(self, topic: str, count: int) -> None:
        self.topic, self.done = topic, Future[None]()
        self.done.set_running_or_notify_cancel()  # what was sent cannot be called back
        self._left, self._lock = count, threading.Lock()

    def note(self, error: KafkaError | None, _: object = None) -> None:
        with self._lock:
            self._left -= 1
            if error and not self.done.done():
                self.done.set_exception(failure_of(error, self.topic))
            elif not (self._left or self.done.done()):
                self.done.set_result(None)


class Updates:
    """A producer of its own, so that a bulk of items delays no request. It starts with the first update."""

    def __init__(self, settings: ClientSettings, trouble: Trouble) -> None:
        self._config = partial(settings.config, _UPDATING | {"error_cb": trouble.note})
        self._producer: Any = None
        self._lock, self._is_closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._run, name="feedrank-updates", daemon=True)

    def send(self, topic: str, records: Sequence[Record]) -> Future[None]:
        shipment = _Shipment(topic, len(records) + 1)
        with self._lock:
            if self._is_closed:
                raise ClientError("the client is closed")
            if self._producer is None:
                self._producer = Producer(self._config())
                self._thread.start()
            try:
                for key, value in records:
                    self._producer.produce(
                        topic, value, key, headers=[CONTENT_TYPE], on_delivery=shipment.note
                    )
            except BufferError:
                raise NoAnswer("too much is waiting for Kafka; send the list again, in parts") from None
            except KafkaException as error:
                raise failure_of(error.args[0], topic) from None
        shipment.note(None)
        return shipment.done

    def close(self) -> None:
        """Waits until what was sent is delivered, or has timed out."""
        with self._lock:
            self._is_closed = True
        if self._producer is not None:
            self._thread.join()
            self._producer = None

    def _run(self) -> None:
        while not self._is_closed or len(self._producer):
            self._producer.poll(POLL_SECONDS)
