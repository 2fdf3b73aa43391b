"""Reading the dead-letter topic, and sending its letters back to where they came from."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from feedrank.ops.dead_letters import DeadLetter, LetterFilter, NotReplayable
from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.clients import Place
from feedrank.worker.kafka.cluster import Cluster
from feedrank.worker.kafka.reader import Reader
from feedrank.worker.kafka.topics import places_of

_ABOUT_ONE_RECORD = {
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
}


def read_letters(cluster: Cluster, wanted: LetterFilter) -> Iterator[DeadLetter]:
    """Of those that are there at the start, so that a replay never meets the letters that it causes."""
    topic, missing = cluster.clients.settings.topics.dead_letter, set(wanted.ids)
    places = places_of(cluster, topic)
    starts, ends = cluster.starts(places), cluster.ends(places)
    with closing(Reader(cluster.clients)) as reader:
        for place in sorted(places):
            for record in reader.read({place: range(starts[place], ends[place])}):
                if record.offset < ends[place]:
                    missing.discard((letter := DeadLetter(record)).id)
                    if wanted.takes(letter):
                        yield letter
    if missing:
        raise WorkerError(f"{topic} has no letter {', '.join(sorted(missing))}")


def replay_letters(
    cluster: Cluster, wanted: LetterFilter, report: Callable[[DeadLetter, NotReplayable | None], None]
) -> None:
    inputs = set(cluster.places(cluster.clients.settings.input_topics))
    producer = Producer(cluster.clients.for_writing)
    for letter in read_letters(cluster, wanted):
        try:
            _send_back(producer, letter, inputs)
            report(letter, None)
        except NotReplayable as reason:
            report(letter, reason)


def _send_back(producer: Any, letter: DeadLetter, inputs: set[Place]) -> None:
    """With its first timestamp, which is the time of a message that gives none."""
    topic, partition, record = letter.notes.get("topic"), letter.number("partition"), letter.record
    headers, errors = list(letter.headers_for_replay()), list[KafkaError | None]()
    if (topic, partition) not in inputs:
        raise NotReplayable("it names no partition of this feed's requests, events or items")
    producer.produce(
        topic,
        record.value,
        record.key,
        partition,
        on_delivery=lambda error, _: errors.append(error),
        timestamp=letter.number("timestamp") or 0,  # 0 is now
        headers=headers,
    )
    producer.flush()  # the message's own time-out ends it
    if error := errors[0]:
        if error.code() not in _ABOUT_ONE_RECORD:
            raise KafkaException(error)
        raise NotReplayable(f"{topic} refused it: {error.str()}")
