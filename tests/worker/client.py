"""A feed's other end, on librdkafka and the `msgpack` package, so that it shares no code with the worker."""

import shutil
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

import msgpack
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

PATIENCE_SECONDS = 30
JSON = [("content-type", b"application/json")]


class Received(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list
    partition: int

    @property
    def body(self):
        return msgpack.unpackb(self.value)

    def note(self, name):
        value = dict(self.headers).get(f"feedrank-dead-{name}")
        return None if value is None else value.decode()


def wait_until(condition, seconds=PATIENCE_SECONDS, pause=0.02):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)


def kcat(arguments, text=b""):
    if shutil.which("kcat") is None:
        pytest.skip("kcat is not installed")
    run = subprocess.run(["kcat", *arguments], input=text, capture_output=True, timeout=PATIENCE_SECONDS)
    assert run.returncode == 0, run.stderr
    return run.stdout


class Client:
    def __init__(self, settings, log_level=2):
        self.settings = settings
        self.topics = settings.topics
        self.config = {
            "bootstrap.servers": settings.brokers,
            "log_level": log_level,
            "reconnect.backoff.max.ms": 500,
            "retry.backoff.ms": 10,
            "retry.backoff.max.ms": 50,
        }
        self.admin = AdminClient(self.config)
        self._producer = Producer({**self.config, "message.max.bytes": 20_000_000, "linger.ms": 1})
        self._group = Consumer({**self.config, "group.id": settings.group})
        self._readers, self.added_partitions = {}, Counter()

    def close(self):
        for consumer in (self._group, *self._readers.values()):
            consumer.close()

    def create_topic(self, topic, config):
        self.admin.create_topics([NewTopic(topic, self.settings.partitions, config=config)])[topic].result()

    def add_partition(self, topic):
        """Returns its number."""
        number = len(self._partitions(topic))
        self.admin.create_partitions([NewPartitions(topic, number + 1)])[topic].result()
        for client in (self._producer, self._group):  # each keeps its own copy of the metadata
            wait_until(lambda: number in client.list_topics(topic, 10).topics[topic].partitions)  # noqa: B023
        self.added_partitions[topic] += 1
        return number

    @contextmanager
    def refusing(self, topic):
        """The broker rejects every record whose timestamp is not its own time to the millisecond."""
        names = "message.timestamp.before.max.ms", "message.timestamp.after.max.ms"
        self.configure(topic, dict.fromkeys(names, "0"), AlterConfigOpType.SET)
        yield
        self.configure(topic, dict.fromkeys(names), AlterConfigOpType.DELETE)

    def configure(self, topic, values, operation):
        entries = [
            ConfigEntry(name, value, incremental_operation=operation) for name, value in values.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()

    def send(self, topic, *values, **fields):
        """Dictionaries go as MessagePack. `fields` are the record's key, headers, partition and so on."""
        self.send_each(topic, [(value, fields) for value in values])

    def send_each(self, topic, records):
        errors = []
        for value, fields in records:
            packed = msgpack.packb(value) if isinstance(value, dict) else value
            self._producer.produce(topic, packed, on_delivery=lambda error, _: errors.append(error), **fields)
        assert self._producer.flush(PATIENCE_SECONDS) == 0
        assert not any(errors), errors

    def slates(self, count):
        return self.receive(self.topics.slates, count)

    def dead_letters(self, count):
        return self.receive(self.topics.dead_letter, count)

    def receive(self, topic, count):
        """The next `count` records."""
        if topic not in self._readers:
            self._readers[topic] = Consumer(
                {**self.config, "group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
            )
            self._readers[topic].list_topics(topic, PATIENCE_SECONDS)
            self._readers[topic].assign(self._partitions(topic))
        records = self._readers[topic].consume(count, PATIENCE_SECONDS)
        assert [record.error() for record in records] == [None] * count
        return [Received(r.key(), r.value(), r.headers() or [], r.partition()) for r in records]

    def count(self, topic):
        return sum(self.ends(topic))

    def ends(self, topic):
        return [self._group.get_watermark_offsets(each, 10)[1] for each in self._partitions(topic)]

    def commits(self, topic):
        """Negative for a partition that has had none."""
        return [each.offset for each in self._group.committed(self._partitions(topic), 10)]

    def commit_all(self, topic):
        ends = [TopicPartition(topic, number, end) for number, end in enumerate(self.ends(topic))]
        self._group.commit(offsets=ends, asynchronous=False)

    def rewind(self, topic):
        self._group.commit(offsets=self._partitions(topic), asynchronous=False)

    def committed(self, topic):
        return sum(max(offset, 0) for offset in self.commits(topic))

    def _partitions(self, topic):
        return [
            TopicPartition(topic, number, 0)
            for number in range(self.added_partitions[topic] + self.settings.partitions)
        ]
