"""What a run left in Kafka, read with librdkafka and the `msgpack` package."""

from contextlib import closing
from typing import NamedTuple

import msgpack
from confluent_kafka import Consumer, KafkaError, TopicPartition

from tests.chaos.traffic import BAD

PATIENCE_SECONDS = 60


class Evidence(NamedTuple):
    requests: list  # the good messages, decoded, in each partition's order
    events: list
    items: list
    bad: dict  # (topic, partition, offset) -> the bytes that were sent to be refused
    answers: list  # as sent
    dead_letters: list  # (origin, value, whether it was cut)


def gather(brokers):
    good, bad = {}, {}
    for topic in ("feed.candidates", "feed.events", "feed.items"):
        good[topic] = []
        records = _records(brokers, topic)
        for record in sorted(records, key=lambda each: each.timestamp()) if "items" in topic else records:
            if BAD in (record.headers() or []):
                bad[topic, record.partition(), record.offset()] = record.value()
            elif record.value() is None:
                good[topic].append({"id": record.key().decode(), "deleted": True})
            else:
                good[topic].append(_without_noise(msgpack.unpackb(record.value())))
    answers = [record.value() for record in _records(brokers, "feed.slates")]
    return Evidence(*good.values(), bad, answers, list(map(_letter, _records(brokers, "feed.dead-letter"))))


def _without_noise(message):
    """Of a request's candidates only the ids matter, best first."""
    if "candidates" in message:
        message["is_counted"] = "paid" in message["candidates"][0]
        message["candidates"] = [candidate["id"] for candidate in message["candidates"]]
    return message


def _letter(record):
    notes = {name.removeprefix("feedrank-dead-"): value.decode() for name, value in record.headers()}
    return (notes["topic"], int(notes["partition"]), int(notes["offset"])), record.value(), "cut" in notes


def _records(brokers, topic):
    reading = {"enable.partition.eof": True, "enable.auto.commit": False, "isolation.level": "read_committed"}
    with closing(Consumer({"bootstrap.servers": brokers, "group.id": "verifier", **reading})) as consumer:
        unfinished = set(consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, 0) for number in unfinished])
        while unfinished:
            record = consumer.poll(PATIENCE_SECONDS)
            assert record is not None, f"cannot read {topic}"
            if record.error() is None:
                yield record
            else:
                assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
                unfinished.discard(record.partition())
