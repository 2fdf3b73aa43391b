"""The demo's pipeline: the real worker, between librdkafka's embedded broker and the in-memory store."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from feedrank.messages import Slate, pack
from feedrank.rules import Rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from feedrank.worker import Topics, WorkerError, WorkerSettings, running

type Message = dict[str, Any]

PATIENCE_SECONDS = 120
# The embedded broker sleeps through a whole fetch wait, even when a record has arrived.
FETCH_WAIT_MS = 10
# It also warns that it is a mock.
ERRORS_ONLY = {"log_level": 3}


class EmbeddedClient:
    """Stands where the ranker and the app would, and asks one question at a time."""

    def __init__(self, producer: Producer, consumer: Consumer, topics: Topics) -> None:
        self._producer = producer
        self._consumer = consumer
        self._topics = topics
        consumer.assign([TopicPartition(topics.slates, n, OFFSET_BEGINNING) for n in self._partitions()])

    def send(self, topic: str, messages: Sequence[Message]) -> None:
        for message in messages:
            self._producer.produce(topic, pack(message))
        self._producer.flush(PATIENCE_SECONDS)

    def ask(self, request: Message) -> Slate:
        """Blocks until the answer arrives. Raises `WorkerError` if it is not a slate."""
        self.send(self._topics.candidates, [request])
        record = self._consumer.poll(PATIENCE_SECONDS)
        if record is None or record.error():
            raise WorkerError(f"the worker did not answer request {request['request_id']}")
        answer = msgspec.msgpack.decode(record.value() or b"")
        if "error" in answer:
            raise WorkerError(f"the worker refused request {request['request_id']}: {answer['error']}")
        return msgspec.convert(answer, Slate)

    def _partitions(self) -> list[int]:
        metadata = self._producer.list_topics(self._topics.slates, PATIENCE_SECONDS)
        return list(metadata.topics[self._topics.slates].partitions)


@contextmanager
def pipeline(rules: Rules, items: Sequence[Message], events: Sequence[Message]) -> Iterator[EmbeddedClient]:
    """The block starts once the worker has read the items and events. Raises `WorkerError`."""
    producer = Producer({"test.mock.num.brokers": 1, **ERRORS_ONLY})
    [broker] = producer.list_topics(timeout=PATIENCE_SECONDS).brokers.values()
    # Constructed directly, so that FEEDRANK_* variables meant for a real worker are not read.
    settings = WorkerSettings.model_construct(
        brokers=f"{broker.host}:{broker.port}", fetch_wait=FETCH_WAIT_MS / 1000
    )
    for topic in settings.topics:
        producer.list_topics(topic, PATIENCE_SECONDS)  # asking for a topic creates it
    reading = {"group.id": "demo", "enable.auto.commit": False, "fetch.wait.max.ms": FETCH_WAIT_MS}
    with closing(Consumer({"bootstrap.servers": settings.brokers, **reading, **ERRORS_ONLY})) as consumer:
        caller = EmbeddedClient(producer, consumer, settings.topics)
        caller.send(settings.topics.items, items)
        caller.send(settings.topics.events, events)
        with running(Service(MemoryStore(), rules), settings, timeout=600):
            yield caller
