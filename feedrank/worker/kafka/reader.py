"""Reading stretches of partitions, outside the group."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from feedrank.formats.records import Record
from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.clients import PATIENCE_SECONDS, Clients, Place, record_of

# Told of the offsets in a partition that retention deleted before they were read.
type OnSkip = Callable[[Place, range], None]

AT_ONCE = 2000
_POLL_SECONDS = 0.2
_HOPELESS = {
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    # librdkafka would go on after the records that it cannot read.
    KafkaError._BAD_MSG,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._FATAL,
}


def fetched(consumer: Any, wait: float) -> list[Any]:
    """Waits only for the first message, where `consume` would wait for them all."""
    if not wait:
        return list(consumer.consume(AT_ONCE, 0))
    first = consumer.poll(wait)
    return [] if first is None else [first, *consumer.consume(AT_ONCE, 0)]


def note_error(clients: Clients, message: Any) -> None:
    error = message.error()
    if error.code() in _HOPELESS:
        raise WorkerError(f"cannot read {message.topic() or 'from Kafka'}: {error.str()}")
    clients.note(error)


def deleted_between(consumer: Any, place: Place, expected: int, found: int) -> range:
    """Transactions and compaction leave gaps too. One of retention's ends where the log now starts."""
    start = consumer.get_watermark_offsets(TopicPartition(*place), cached=True)[0]
    return range(expected, start) if 0 <= expected < start <= found else range(0)


class Reader:
    def __init__(self, clients: Clients, on_skip: OnSkip = lambda place, offsets: None) -> None:
        self._clients, self._on_skip = clients, on_skip
        self._consumer: Any = Consumer(clients.for_reading | {"enable.partition.eof": True})
        self.positions: dict[Place, int] = {}  # the next offset in each partition that is being read

    def begin(self, place: Place, offset: int) -> None:
        self._consumer.incremental_assign([TopicPartition(*place, offset)])
        self.positions[place] = offset

    def end(self, place: Place) -> None:
        if self.positions.pop(place, None) is not None:
            self._consumer.incremental_unassign([TopicPartition(*place)])

    def take(self, wait: float = 0) -> list[Any]:
        """librdkafka's messages. Raises `WorkerError`."""
        messages = []
        for message in fetched(self._consumer, wait):
            error, place, offset = message.error(), (message.topic(), message.partition()), message.offset()
            if error and error.code() != KafkaError._PARTITION_EOF:
                note_error(self._clients, message)
            elif (expected := self.positions.get(place)) is not None:
                if offset != expected and (gone := deleted_between(self._consumer, place, expected, offset)):
                    self._on_skip(place, gone)
                self.positions[place] = offset if error else offset + 1
                if not error:
                    messages.append(message)
        return messages

    def close(self) -> None:
        self._consumer.close()

    def read(
        self,
        stretches: Mapping[Place, range],
        linger: float = 0,
        is_enough: Callable[[], bool] = lambda: False,
    ) -> Iterator[Record]:
        """Reads at least these offsets, and for at least `linger` seconds. Raises `WorkerError`."""
        for place, offsets in stretches.items():
            self.begin(place, offsets.start)
        began = heard_at = time.monotonic()
        while not is_enough():
            behind = [place for place, offsets in stretches.items() if self.positions[place] < offsets.stop]
            if not behind and time.monotonic() >= began + linger:
                break
            if messages := self.take(_POLL_SECONDS):
                yield from (record_of(message) for message in messages if not is_enough())
                heard_at = time.monotonic()
            elif behind and time.monotonic() - heard_at > PATIENCE_SECONDS:
                raise WorkerError(f"Kafka stopped answering for {behind[0][0]}")
        for place in stretches:
            self.end(place)
