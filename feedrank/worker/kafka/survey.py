"""Asks Kafka every second what its topics look like, on a thread of its own so that no batch waits."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from confluent_kafka import KafkaException

from feedrank.worker.health.logs import Reminder
from feedrank.worker.health.status import Status
from feedrank.worker.kafka.clients import Place, text_of
from feedrank.worker.kafka.cluster import Cluster

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 1


class Extent(NamedTuple):
    start: int
    end: int  # as far as can be read
    high_watermark: int  # past the end while a transaction is open


class Survey:
    def __init__(self, cluster: Cluster, status: Status) -> None:
        self._cluster, self._status, self._topics = cluster, status, cluster.clients.settings.all_topics
        self.places: list[Place] = []  # whose extents to ask for
        self.partition_counts: dict[str, int] = {}  # 0 for a topic that does not exist
        self.extents: dict[Place, Extent] | None = None  # whoever uses them sets this to None

    @contextmanager
    def running(self, producer: Any) -> Iterator[None]:
        """Asks through the producer, so that it knows each partition that is counted."""
        self._count_partitions(producer)
        stop = threading.Event()
        threading.Thread(target=self._repeat, args=(producer, stop), name="survey", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _repeat(self, producer: Any, stop: threading.Event) -> None:
        cluster, reminder = self._cluster, Reminder(log)
        while not stop.wait(INTERVAL_SECONDS):
            try:
                self._count_partitions(producer)
                places = [place for place in self.places if place[1] < self.partition_counts[place[0]]]
                starts, ends, highs = (
                    cluster.starts(places),
                    cluster.ends(places),
                    cluster.high_watermarks(places),
                )
                self.extents = {place: Extent(starts[place], ends[place], highs[place]) for place in places}
                self._status.kafka_answers = True
            except KafkaException as error:
                reminder.warn("cannot ask Kafka about its topics: %s", text_of(error))
                self._status.kafka_answers = False
            cluster.admin.poll(0)  # reports its errors

    def _count_partitions(self, producer: Any) -> None:
        found = self._cluster.partitions(self._topics, producer)
        self.partition_counts = {topic: len(found.get(topic, ())) for topic in self._topics}
