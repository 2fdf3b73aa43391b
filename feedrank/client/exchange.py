"""Sends requests, and hands each answer to the call that waits for it."""

import itertools
import random
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from feedrank.client.errors import ClientError, NoAnswer, Refused
from feedrank.client.records import CONTENT_TYPE, Record
from feedrank.client.settings import ClientSettings
from feedrank.client.trouble import Trouble
from feedrank.messages.errors import MAX_MESSAGE_BYTES

POLL_SECONDS = 0.1
_METADATA_SECONDS = 1
_CORRELATION = "kafka_correlationId"

WRITING = {
    "partitioner": "murmur2_random",  # the Java client's, so that a user has one partition whoever sends
    "linger.ms": 0,
    "message.max.bytes": 2 * MAX_MESSAGE_BYTES,  # the topic's own limit decides
    "batch.size": 2**19,  # under Kafka's default limit for a record batch
}
# While Kafka is away, requests whose callers have given up must not pile up.
_ASKING = WRITING | {"message.timeout.ms": 10_000, "queue.buffering.max.kbytes": 64 * 1024}
_READING = {
    "group.id": "feedrank-client",  # librdkafka wants one, though the client joins no group
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 50,
    "fetch.queue.backoff.ms": 2,
}


class Exchange:
    """One thread reads one partition of the reply topic, which other clients may read too."""

    def __init__(self, settings: ClientSettings, trouble: Trouble) -> None:
        """Connects in the background, for as long as that takes. Raises KafkaException for a wrong option."""
        self._settings, self._trouble = settings, trouble
        self._topic, self._reply_topic = (
            settings.topic("candidates"),
            settings.reply_topic or settings.topic("slates"),
        )
        # Connected to every broker beforehand, so that no request waits for a handshake.
        own = {"error_cb": trouble.note, "enable.sparse.connections": False}
        self._producer: Any = Producer(settings.config(_ASKING | own))
        self._consumer: Any = Consumer(settings.config(_READING | {"error_cb": trouble.note}))
        self._name, self._numbers = uuid.uuid4().bytes, itertools.count()
        self._headers: list[tuple[str, bytes]] = []
        self._lock = threading.Lock()
        self._calls: dict[bytes, Future[bytes]] = {}  # by correlation id
        self._unsent: dict[
            bytes, Record
        ] = {}  # until the client is listening, or it could miss their answers
        self.is_listening = self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="feedrank-client", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return len(self._calls)

    @contextmanager
    def asking(self, record: Record) -> Iterator[Future[bytes]]:
        """Never blocks. Once the block ends, nothing of the call is kept, and its answer is passed over."""
        call, answer = self._name + next(self._numbers).to_bytes(8), Future[bytes]()
        try:
            with self._lock:
                if self._is_closed:
                    raise ClientError("the client is closed")
                self._calls[call] = answer
                if self.is_listening:
                    self._send(call, record)
                else:
                    self._unsent[call] = record
            yield answer
        finally:
            with self._lock:
                self._calls.pop(call, None)
                self._unsent.pop(call, None)

    def close(self) -> None:
        with self._lock:
            self._is_closed, calls = True, list(self._calls)
        for call in calls:
            self._settle(call, NoAnswer("the client was closed"))
        self._thread.join()

    def _run(self) -> None:
        while not self._is_closed:
            try:
                self._turn()
            except KafkaException as error:
                self._trouble.note(error.args[0])
        self._producer.purge(blocking=False)
        self._producer.poll(0)
        self._consumer.close()
        self._producer = None

    def _turn(self) -> None:
        self._producer.poll(0)
        message = self._consumer.poll(POLL_SECONDS if self._headers or self._trouble.mistake else 0)
        if not self._headers:
            self._assign()
        elif message is None:
            return
        elif (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
            self._trouble.note(error)
        elif not self.is_listening:  # a record or the partition's end shows that the position is settled
            self._send_unsent()
        elif not error and (call := dict(message.headers() or ()).get(_CORRELATION)):
            self._trouble.mistake = None
            self._settle(call, message.value())

    def _assign(self) -> None:
        has_requests_topic = bool(self._partitions(self._producer, self._topic))
        partitions, chosen = (
            self._partitions(self._consumer, self._reply_topic),
            self._settings.reply_partition,
        )
        if partitions and chosen not in (None, *partitions):
            self._trouble.note_mistake(f"has no partition {chosen} in {self._reply_topic}")
        elif partitions and has_requests_topic:
            # Not `random.choice`, or pods that all seed it alike would share one partition.
            partition = random.SystemRandom().choice(partitions) if chosen is None else chosen
            self._consumer.assign([TopicPartition(self._reply_topic, partition, OFFSET_END)])
            route = {
                "kafka_replyTopic": self._reply_topic.encode(),
                "kafka_replyPartition": partition.to_bytes(4),
            }
            self._headers = [CONTENT_TYPE, *route.items()]

    def _partitions(self, client: Any, topic: str) -> list[int]:
        found = client.list_topics(topic, _METADATA_SECONDS).topics[topic]
        if found.error and found.error.code() != KafkaError.LEADER_NOT_AVAILABLE:
            self._trouble.note_mistake(f"does not offer the topic {topic}: {found.error.str()}")
        return list(found.partitions)

    def _send_unsent(self) -> None:
        with self._lock:
            for call, record in self._unsent.items():
                self._send(call, record)
            self._unsent.clear()
            self.is_listening, self._trouble.mistake = True, None

    def _send(self, call: bytes, record: Record) -> None:
        headers, on_delivery = [*self._headers, (_CORRELATION, call)], partial(self._on_delivery, call)
        try:
            self._producer.produce(
                self._topic, record.value, record.key, headers=headers, on_delivery=on_delivery
            )
        except BufferError:
            self._settle(call, NoAnswer("too many requests are waiting for Kafka"))
        except KafkaException as error:
            self._on_delivery(call, error.args[0])

    def _on_delivery(self, call: bytes, error: KafkaError | None, _: object = None) -> None:
        if error:
            self._settle(call, failure_of(error, self._topic))

    def _settle(self, call: bytes, outcome: bytes | Exception) -> None:
        if (answer := self._calls.get(call)) is None:  # another client's, or too late
            return
        with suppress(InvalidStateError):  # a worker may answer twice, and a caller may just have given up
            if isinstance(outcome, Exception):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome)


def failure_of(error: KafkaError, topic: str) -> ClientError:
    if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
        return Refused(f"the message is larger than max.message.bytes of {topic}")
    return NoAnswer(f"Kafka has not confirmed a message to {topic}: {error.str()}")
