"""Reads the feed's topics for a recording: the requests, and then their slates and events."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from feedrank.formats.records import format_of
from feedrank.ops.recording.recording import ReceivedMessage, Recording
from feedrank.worker.kafka.clients import Place
from feedrank.worker.kafka.cluster import Cluster
from feedrank.worker.kafka.reader import Reader
from feedrank.worker.kafka.topics import places_of
from feedrank.worker.signals import stopped_by_signals

_LAST_ANSWERS_SECONDS = 3


class Extent(NamedTuple):
    back: float  # seconds before now
    ahead: float
    requests: int


def record_topics(
    cluster: Cluster, recording: Recording, extent: Extent, on_start: Callable[[], None]
) -> None:
    """Ctrl-C or SIGTERM ends the wait for requests, and the rest is still read."""
    settings, stop = cluster.clients.settings, threading.Event()
    topics = settings.topics
    starts = {
        topic: _starts(cluster, topic, extent.back)
        for topic in (topics.candidates, topics.events, topics.slates)
    }

    def read(
        topic: str, take: Callable[[ReceivedMessage], None], linger: float, is_enough: Callable[[], bool]
    ) -> None:
        ends = cluster.ends(starts[topic])
        stretches = {place: range(start, ends[place]) for place, start in starts[topic].items()}
        for record in reader.read(stretches, linger, is_enough):
            format = format_of(record.headers, settings.format)
            take(ReceivedMessage(record.key, record.value, format, max(0, record.timestamp) / 1000))

    with closing(Reader(cluster.clients)) as reader, stopped_by_signals(stop.set):
        on_start()
        most = extent.requests
        read(
            topics.candidates,
            recording.add_request,
            extent.ahead,
            lambda: stop.is_set() or len(recording) >= most,
        )
        read(topics.slates, recording.add_answer, _LAST_ANSWERS_SECONDS, lambda: recording.is_answered)
        read(topics.events, recording.add_event, 0, lambda: False)


def _starts(cluster: Cluster, topic: str, seconds_back: float) -> dict[Place, int]:
    offsets = cluster.ends(places_of(cluster, topic))
    if seconds_back:
        found = cluster.first_since(offsets, max(0, int((time.time() - seconds_back) * 1000)))
        offsets |= {place: offset for place, offset in found.items() if offset >= 0}
    return offsets
