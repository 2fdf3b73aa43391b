"""The worker's place in its group: fetching, rebalances, and which records wait."""

import heapq
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, Protocol

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from feedrank.formats.records import Record
from feedrank.worker.health.status import Status
from feedrank.worker.kafka.backlog import MESSAGE_BYTES, Backlog
from feedrank.worker.kafka.clients import Clients, Place, record_of, text_of
from feedrank.worker.kafka.cluster import Bookmark, bookmarks_of
from feedrank.worker.kafka.reader import AT_ONCE, Reader, deleted_between, fetched, note_error

log = logging.getLogger(__name__)

# Requests past this stay in Kafka, and items and events are dropped once they are scanned.
BACKLOG_BYTES = 32 * 2**20
# The most that one call spends on taking records from the client, so that a flood holds no request up.
RECEIVE_SECONDS = 0.02
_FLOOD_RECORDS = 1000  # unfetched, in one partition
_TRICKLE_BYTES = 2**15  # half of what a flood brings of a partition in one fetch
_FETCH_SECONDS = 0.05  # ample for the next fetch of a flood to arrive
_RETRY_SECONDS = 0.2


class Listener(Protocol):
    """Its methods are called from within the inbox's."""

    def on_assigned(self) -> None: ...

    def on_revoked(self, may_commit: bool) -> None: ...

    def on_committed(self, error: Any, commits: list[TopicPartition]) -> None: ...

    def on_skip(self, place: Place, offsets: range) -> None: ...


class Inbox:
    """A record waits here until it is removed. After a rebalance, every partition starts at its commit."""

    def __init__(self, clients: Clients, status: Status, listener: Listener) -> None:
        self._clients, self._status, self._listener = clients, status, listener
        self._settings, self._topics = clients.settings, clients.settings.topics
        self.consumer: Any = None
        self.is_assigned = False
        self.backlogs: dict[Place, Backlog] = {}
        self._by_topic: dict[str, list[Backlog]] = {topic: [] for topic in self._settings.input_topics}
        # By topic, the backlogs that are not empty. At light load that is one of many.
        self._holding: dict[str, list[Backlog]] = {topic: [] for topic in self._by_topic}
        self._most_kept_bytes = 0  # over all topics; exact only just after `_regulate`
        self.paused: set[str] = set()  # topics
        self._rereader: Reader | None = None
        self._flooded_until = 0.0

    def open(self) -> None:
        session_ms = round(self._settings.session_timeout * 1000)
        membership = {
            "partition.assignment.strategy": "roundrobin",
            "session.timeout.ms": session_ms,
            # A worker learns of a rebalance from a heartbeat, and the whole group waits until it has.
            "heartbeat.interval.ms": min(500, session_ms // 4),
            # A worker whose batch takes longer leaves the group, and joins again.
            "max.poll.interval.ms": max(10_000, 3 * session_ms),
            "on_commit": self._listener.on_committed,
        }
        self.consumer = Consumer(self._clients.for_reading | membership)
        self.consumer.subscribe(
            self._settings.input_topics,
            on_assign=self._assign,
            on_revoke=lambda *_: self._let_go(may_commit=True),
            on_lost=lambda *_: self._let_go(may_commit=False),
        )

    def close(self) -> None:
        if self.consumer is not None:
            self.consumer.close()
        self._close_rereader()

    def receive(self, wait: float) -> None:
        """Takes what has been fetched, after waiting for a first record."""
        messages = fetched(self.consumer, wait)
        until = time.monotonic() + RECEIVE_SECONDS
        self._keep(messages)
        while len(messages) >= AT_ONCE and time.monotonic() < until:
            self._keep(messages := fetched(self.consumer, 0))
        if self._most_kept_bytes > BACKLOG_BYTES or self.paused:
            self._regulate()
        if self._rereader:
            self._reread(self._rereader)
        if messages and self._is_far_behind():
            self._flooded_until = time.monotonic() + _FETCH_SECONDS

    @property
    def is_flooded(self) -> bool:
        """Whether items or events are coming in as fast as they can, with many more to come."""
        return time.monotonic() < self._flooded_until

    @property
    def is_rereading(self) -> bool:
        return self._rereader is not None

    def has_ready(self, topic: str) -> bool:
        return bool(holding := self._holding[topic]) and any(backlog.ready for backlog in holding)

    def is_empty(self, topic: str) -> bool:
        return not self._holding[topic]

    def ready(self, topic: str) -> Iterator[Record]:
        """Oldest first, keeping each partition's own order."""
        return _merged([map(record_of, each.ready) for each in self._holding[topic]])

    def remove(self, records: Sequence[Record]) -> None:
        """The first of one topic's that were `ready`."""
        for record in records:
            self.backlogs[record.topic, record.partition].pop()
        self._drop_empty(records[0].topic)

    def waiting(self, topic: str) -> tuple[int, int]:
        """How many records have been scanned, and how many have not."""
        scanned = unscanned = 0
        for backlog in self._holding[topic]:
            scanned += len(backlog.reread) + len(backlog.gap) + len(backlog.kept) - backlog.unscanned
            unscanned += backlog.unscanned
        return scanned, unscanned

    def unscanned(self, topic: str, is_wanted: Callable[[bytes | None], bool] | None = None) -> list[Record]:
        runs = [backlog.unscanned_messages() for backlog in self._holding[topic] if backlog.unscanned]
        if is_wanted:
            runs = [[each for each in run if is_wanted(each.value())] for run in runs]
        return list(_merged([map(record_of, run) for run in runs]))

    def mark_scanned(self, topic: str) -> None:
        is_full = self._most_kept_bytes > BACKLOG_BYTES and self._kept_bytes(topic) > BACKLOG_BYTES
        for backlog in self._holding[topic]:
            backlog.unscanned = 0
            if is_full and backlog.kept:
                backlog.drop_kept()
                self._rereader = self._rereader or Reader(self._clients, self._listener.on_skip)
                if backlog.place not in self._rereader.positions:
                    self._rereader.begin(backlog.place, backlog.gap.start)

    def bookmarks(self, places: Iterable[Place]) -> dict[Place, Bookmark]:
        return bookmarks_of(self.consumer, places)

    def pass_markers(self) -> None:
        """The client also moves past the markers of transactions, which come as no message."""
        for at in self.consumer.position([TopicPartition(*place) for place in self.backlogs]):
            if at.offset > (backlog := self.backlogs[at.topic, at.partition]).next:
                self._note_jump(backlog, at.offset)
                backlog.next = at.offset

    def _keep(self, messages: list[Any]) -> None:
        backlogs = self.backlogs
        for message in messages:
            if message.error():
                note_error(self._clients, message)
            elif (backlog := backlogs.get((message.topic(), message.partition()))) is not None:
                if (offset := message.offset()) != backlog.next:
                    self._note_jump(backlog, offset)
                if not backlog.kept and backlog.is_empty:
                    self._holding[backlog.place[0]].append(backlog)
                backlog.next = offset + 1
                backlog.kept.append(message)
                backlog.kept_bytes += (size := len(message) + MESSAGE_BYTES)
                backlog.unscanned += 1
                self._most_kept_bytes += size

    def _drop_empty(self, topic: str) -> None:
        self._holding[topic] = [backlog for backlog in self._holding[topic] if not backlog.is_empty]

    def _note_jump(self, backlog: Backlog, offset: int) -> None:
        if offset < backlog.next:
            log.warning(
                "%s partition %d goes back to offset %d: it was cut or made anew", *backlog.place, offset
            )
        elif gone := deleted_between(self.consumer, backlog.place, backlog.next, offset):
            self._listener.on_skip(backlog.place, gone)

    def _is_far_behind(self) -> bool:
        for backlog in self._holding[self._topics.items] + self._holding[self._topics.events]:
            if backlog.unscanned and backlog.kept_bytes > _TRICKLE_BYTES:
                end = self.consumer.get_watermark_offsets(TopicPartition(*backlog.place), cached=True)[1]
                if end - backlog.next > _FLOOD_RECORDS:
                    return True
        return False

    def _kept_bytes(self, topic: str) -> int:
        return sum(backlog.kept_bytes for backlog in self._holding[topic])

    def _regulate(self) -> None:
        """Items and events reach twice the limit only while they cannot be scanned."""
        self._most_kept_bytes = sum(map(self._kept_bytes, self._by_topic))
        for topic, backlogs in self._by_topic.items():
            most = BACKLOG_BYTES * (1 if topic == self._topics.candidates else 2)
            was_paused = topic in self.paused
            if (self._kept_bytes(topic) > (most // 2 if was_paused else most)) != was_paused:
                switch = self.consumer.resume if was_paused else self.consumer.pause
                switch([TopicPartition(*backlog.place) for backlog in backlogs])
                self.paused ^= {topic}

    def _reread(self, reader: Reader) -> None:
        if any(len(self.backlogs[place].reread) >= AT_ONCE for place in reader.positions):
            return
        if (
            sum(len(each) for place in reader.positions for each in self.backlogs[place].reread)
            > BACKLOG_BYTES
        ):
            return
        for message in reader.take():
            backlog = self.backlogs[message.topic(), message.partition()]
            if message.offset() in backlog.gap:
                backlog.reread.append(message)
        for place, position in list(reader.positions.items()):
            backlog = self.backlogs[place]
            backlog.gap = range(position, backlog.gap.stop)
            if not backlog.gap:
                reader.end(place)
                self._drop_empty(place[0])
        if not reader.positions:
            self._close_rereader()

    def _close_rereader(self) -> None:
        if self._rereader:
            self._rereader.close()
            self._rereader = None

    def _assign(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        starts = self._starts(partitions)
        consumer.assign(
            [TopicPartition(*place, OFFSET_BEGINNING if at < 0 else at) for place, at in starts.items()]
        )
        consumer.resume([TopicPartition(*place) for place in starts])  # a pause outlasts a rebalance
        self._use([Backlog(place, start) for place, start in starts.items()])
        self.is_assigned = True
        log.info("assigned %d partitions", len(starts))
        self._listener.on_assigned()

    def _starts(self, partitions: list[TopicPartition]) -> dict[Place, int]:
        """Asks until Kafka tells, since a guess would answer old requests again."""
        while partitions and not self._status.stopping.is_set():
            try:
                marks = self.bookmarks((each.topic, each.partition) for each in partitions)
                return {place: mark.offset for place, mark in marks.items()}
            except KafkaException as error:
                log.warning("cannot read the group's offsets yet: %s", text_of(error))
                time.sleep(_RETRY_SECONDS)
        return {}

    def _let_go(self, may_commit: bool) -> None:
        self.is_assigned = False
        self._listener.on_revoked(may_commit)
        self._close_rereader()
        self._use([])

    def _use(self, backlogs: list[Backlog]) -> None:
        self.backlogs, self.paused = {backlog.place: backlog for backlog in backlogs}, set()
        self._by_topic = {
            topic: [each for each in backlogs if each.place[0] == topic] for topic in self._by_topic
        }
        self._holding = {topic: [] for topic in self._by_topic}


def _merged(runs: list[Any]) -> Iterator[Record]:
    return iter(runs[0]) if len(runs) == 1 else heapq.merge(*runs, key=attrgetter("timestamp"))
