"""Questions to Kafka about topics and offsets. Asking joins no group and commits nothing."""

import copy
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.clients import PATIENCE_SECONDS, Clients, Place
from feedrank.worker.settings import WorkerSettings

ASK_SECONDS = 3
_CONNECT_SECONDS = 10
_ATTEMPT_SECONDS = 1
_PAUSE_SECONDS = 0.1
# What a partition answers while it is being created or its leader changes.
_BETWEEN_LEADERS = {
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.OFFSET_NOT_AVAILABLE,
}


class Bookmark(NamedTuple):
    """A partition's commit, with what a worker notes beside its offset."""

    offset: int = -1  # negative if there is none
    scanned: int = -1  # every urgent record before this offset is applied
    is_used: bool = False  # the store held items, or events, from Kafka or from a file
    is_ours: bool = False  # as it is not once an operator has reset the offset

    @classmethod
    def of(cls, commit: TopicPartition) -> Bookmark:
        if commit.error:  # never to be taken for a partition that has no commit
            raise KafkaException(commit.error)
        match (commit.metadata or "").split():
            case ["feedrank", scanned, use] if scanned.isdecimal():
                return cls(commit.offset, int(scanned), use == "used", True)
        return cls(commit.offset, commit.offset)

    def as_commit(self, place: Place) -> TopicPartition:
        note = f"feedrank {self.scanned} {'used' if self.is_used else 'unused'}"
        return TopicPartition(*place, self.offset, note)


def bookmarks_of(
    consumer: Any, places: Iterable[Place], patience: float = ASK_SECONDS
) -> dict[Place, Bookmark]:
    partitions = [TopicPartition(*place) for place in places]
    commits = consumer.committed(partitions, patience) if partitions else []
    return {(each.topic, each.partition): Bookmark.of(each) for each in commits}


class Cluster:
    """Each question blocks, and may raise `KafkaException`. Threads may share one."""

    def __init__(self, clients: Clients, patience: float = ASK_SECONDS) -> None:
        self.clients, self._patience = clients, patience
        self.admin: Any = AdminClient(clients.config)

    def with_patience(self, seconds: float) -> Cluster:
        other = copy.copy(self)
        other._patience = seconds
        return other

    def connect(self) -> Cluster:
        """Raises `WorkerError` with the cause."""
        clients, settings = self.clients, self.clients.settings
        give_up_at, failures = time.monotonic() + _CONNECT_SECONDS, 0
        while not clients.fatal and failures < 2 and time.monotonic() < give_up_at:
            try:
                self.admin.list_topics(settings.topics.items, _ATTEMPT_SECONDS)
            except KafkaException:
                clients.has_failed = False
                self.admin.poll(0)
                failures += clients.has_failed
            else:
                return self
        raise WorkerError(clients.fatal or settings.connection_problem(settings.brokers))

    def partitions(self, topics: Iterable[str], client: Any = None) -> dict[str, dict[int, Any]]:
        """Of the topics that exist. A given `client` does the asking, and so learns the answer too."""
        found = {}
        for topic in topics:
            described = (client or self.admin).list_topics(topic, self._patience).topics.get(topic)
            code = described.error.code() if described and described.error else None
            if code == KafkaError.TOPIC_AUTHORIZATION_FAILED or code == KafkaError.UNKNOWN_TOPIC_OR_PART:
                continue
            if described:
                found[topic] = described.partitions
        return found

    def places(self, topics: Iterable[str]) -> list[Place]:
        return [(topic, number) for topic, numbers in self.partitions(topics).items() for number in numbers]

    def starts(self, places: Iterable[Place]) -> dict[Place, int]:
        return self._offsets(places, OffsetSpec.earliest())

    def ends(self, places: Iterable[Place]) -> dict[Place, int]:
        """As far as can be read, which is to the first record of any open transaction."""
        return self._offsets(places, OffsetSpec.latest())

    def high_watermarks(self, places: Iterable[Place]) -> dict[Place, int]:
        return self._offsets(places, OffsetSpec.latest(), IsolationLevel.READ_UNCOMMITTED)

    def first_since(self, places: Iterable[Place], milliseconds: int) -> dict[Place, int]:
        """Negative where no record is that new."""
        return self._offsets(places, OffsetSpec.for_timestamp(milliseconds))

    def bookmarks(self, places: Iterable[Place]) -> dict[Place, Bookmark]:
        """The admin client could ask too, but after a broker's restart it may hang, or abort the process."""
        with closing(Consumer(self.clients.for_reading)) as outsider:
            return bookmarks_of(outsider, places, self._patience)

    def _offsets(
        self, places: Iterable[Place], spec: Any, isolation: Any = IsolationLevel.READ_COMMITTED
    ) -> dict[Place, int]:
        if not (asked := {TopicPartition(*place): spec for place in places}):
            return {}
        give_up_at, is_first_try = time.monotonic() + self._patience, True
        while True:
            try:
                return self._ask_for(asked, isolation)
            except KafkaException as error:
                may_wait = error.args[0].code() in _BETWEEN_LEADERS and time.monotonic() < give_up_at
                if not (may_wait or is_first_try):
                    raise
            time.sleep(0 if is_first_try else _PAUSE_SECONDS)
            # The old client would never learn that a leader has changed.
            self.admin, is_first_try = AdminClient(self.clients.config), False

    def _ask_for(self, asked: dict[TopicPartition, Any], isolation: Any) -> dict[Place, int]:
        admin = self.admin  # its answers are lost with it, and another thread may replace it
        answers = admin.list_offsets(asked, isolation_level=isolation, request_timeout=self._patience)
        return {(each.topic, each.partition): answer.result().offset for each, answer in answers.items()}


@contextmanager
def connected(settings: WorkerSettings) -> Iterator[Cluster]:
    """For a caller that can wait. Raises `WorkerError` if Kafka fails now or within the block."""
    with (clients := Clients(settings)).explained():
        yield Cluster(clients, PATIENCE_SECONDS).connect()
