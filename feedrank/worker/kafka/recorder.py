"""Reads the feed's topics for a recording: the requests, and then their slates and events."""

import threading
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from feedrank.formats.record_reader import Kind
from feedrank.ops.recording.recording import ReceivedMessage, Recording
from feedrank.worker.kafka.cluster import Cluster
from feedrank.worker.kafka.past import offsets_back, received
from feedrank.worker.kafka.reader import Reader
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
        topic: offsets_back(cluster, topic, extent.back)
        for topic in (topics.candidates, topics.events, topics.slates)
    }

    def read(
        topic: str,
        kind: Kind,
        take: Callable[[ReceivedMessage], None],
        linger: float,
        is_enough: Callable[[], bool],
    ) -> None:
        ends = cluster.ends(starts[topic])
        stretches = {place: range(start, ends[place]) for place, start in starts[topic].items()}
        for record in reader.read(stretches, linger, is_enough):
            take(received(record, formats, kind))

    with (
        closing(Reader(cluster.clients)) as reader,
        closing(settings.open_reader()) as formats,
        stopped_by_signals(stop.set),
    ):
        on_start()
        most = extent.requests
        read(
            topics.candidates,
            "requests",
            recording.add_request,
            extent.ahead,
            lambda: stop.is_set() or len(recording) >= most,
        )
        read(
            topics.slates,
            "slates",
            recording.add_answer,
            _LAST_ANSWERS_SECONDS,
            lambda: recording.is_answered,
        )
        read(topics.events, "events", recording.add_event, 0, lambda: False)
