"""Reads what a topic holds, from some time up to now, outside any group."""

import time
from collections.abc import Iterator
from contextlib import closing

from feedrank.formats.records import format_of
from feedrank.ops.recording.recording import ReceivedMessage
from feedrank.worker.kafka.cluster import Cluster
from feedrank.worker.kafka.reader import Reader
from feedrank.worker.kafka.recorder import _starts


def messages_since(cluster: Cluster, topic: str, start: float) -> Iterator[ReceivedMessage]:
    """`start` is in Unix seconds. It connects once it is iterated. Raises WorkerError."""
    starts = _starts(cluster, topic, max(0.0, time.time() - start))
    ends, default = cluster.ends(starts), cluster.clients.settings.format
    with closing(Reader(cluster.clients)) as reader:
        for record in reader.read({place: range(first, ends[place]) for place, first in starts.items()}):
            format = format_of(record.headers, default)
            yield ReceivedMessage(record.key, record.value, format, max(0, record.timestamp) / 1000)
