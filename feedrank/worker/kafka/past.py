"""Reads what a topic holds, from some time up to now, outside any group."""

import time
from collections.abc import Iterator
from contextlib import closing

from feedrank.formats.record_reader import Kind, RecordReader
from feedrank.formats.records import Record
from feedrank.messages import BadInput
from feedrank.ops.recording.recording import ReceivedMessage
from feedrank.worker.kafka.clients import Place
from feedrank.worker.kafka.cluster import Cluster
from feedrank.worker.kafka.reader import Reader
from feedrank.worker.kafka.topics import places_of


def slates_and_events(cluster: Cluster, start: float) -> list[Iterator[ReceivedMessage]]:
    """`start` is in Unix seconds. Each connects once it is iterated. Raises WorkerError and RegistryError."""
    topics = cluster.clients.settings.topics
    return [_since(cluster, topics.slates, "slates", start), _since(cluster, topics.events, "events", start)]


def _since(cluster: Cluster, topic: str, kind: Kind, start: float) -> Iterator[ReceivedMessage]:
    starts = offsets_back(cluster, topic, max(0.0, time.time() - start))
    ends = cluster.ends(starts)
    with (
        closing(Reader(cluster.clients)) as reader,
        closing(cluster.clients.settings.open_reader()) as formats,
    ):
        for record in reader.read({place: range(first, ends[place]) for place, first in starts.items()}):
            yield received(record, formats, kind)


def offsets_back(cluster: Cluster, topic: str, seconds: float) -> dict[Place, int]:
    offsets = cluster.ends(places_of(cluster, topic))
    if seconds:
        found = cluster.first_since(offsets, max(0, int((time.time() - seconds) * 1000)))
        offsets |= {place: offset for place, offset in found.items() if offset >= 0}
    return offsets


def received(record: Record, formats: RecordReader, kind: Kind) -> ReceivedMessage:
    try:
        data, format = formats.message(record.value, record.headers, kind)
    except BadInput:
        data, format = None, formats.format
    return ReceivedMessage(record.key, data, format, max(0, record.timestamp) / 1000)
