"""The worker's turns. docs/operations.md gives their steps, and the recovery from a crash at each."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from feedrank.formats.record_reader import RecordReader
from feedrank.formats.records import Record
from feedrank.formats.registry.errors import RegistryUnavailable
from feedrank.messages import Request
from feedrank.service import Service
from feedrank.state.integrity import Part
from feedrank.state.store import StoreUnavailable
from feedrank.worker.batch_limits import state_batch
from feedrank.worker.errors import WorkerError
from feedrank.worker.gathered_events import MOST_EVENTS, GatheredEvents
from feedrank.worker.goal_keeper import GoalKeeper
from feedrank.worker.health.logs import Reminder
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.health.store_watch import RETRY_SECONDS, StoreWatch
from feedrank.worker.health.tracing import Tracing
from feedrank.worker.health.watched_store import StoreChanged
from feedrank.worker.kafka.catch_up import CHECK_SECONDS, CatchUp
from feedrank.worker.kafka.clients import Place, record_of
from feedrank.worker.kafka.cluster import Cluster
from feedrank.worker.kafka.commits import Commits
from feedrank.worker.kafka.inbox import Inbox
from feedrank.worker.kafka.lag import Lag
from feedrank.worker.kafka.outbox import ACK_WAIT_SECONDS, Outbox
from feedrank.worker.kafka.survey import Survey
from feedrank.worker.kafka.topics import AnswerTopics
from feedrank.worker.outgoing import OutgoingRecord, RecordBuilder
from feedrank.worker.reading.mapped_scan import event_scan, item_scan
from feedrank.worker.request_handler import RequestHandler
from feedrank.worker.state_handlers import StateHandlers
from feedrank.worker.steps import OnStep, Step

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
DRAIN_SECONDS = 5
FLOOD_PAUSE_SECONDS = 0.25  # between batches of items or events, while a flood of them is scanned
# Answers that are out for longer mean an outage.
SILENCE_SECONDS = 2
_REGISTRY = "the schema registry"


class _StateTopic(NamedTuple):
    part: Part
    apply: Callable[[Sequence[Record]], list[OutgoingRecord]]
    may_be_urgent: Callable[[bytes | None], bool]
    apply_urgent: Callable[[Sequence[Record]], None]


class BatchLoop:
    """A turn takes at most one batch of each topic, so none can keep another waiting."""

    def __init__(
        self,
        service: Service,
        store: StoreWatch,
        cluster: Cluster,
        answer_topics: AnswerTopics,
        reader: RecordReader,
        status: Status,
        metrics: Metrics,
        tracing: Tracing | None,
        on_step: OnStep,
    ) -> None:
        self._clients, self._store, self._status, self._metrics = cluster.clients, store, status, metrics
        self._settings = settings = cluster.clients.settings
        self._topics, self._on_step, self._registry = settings.topics, on_step, reader.registry
        self.inbox, self.outbox = (
            Inbox(self._clients, status, self),
            Outbox(self._clients, answer_topics, on_step),
        )
        self._survey = Survey(cluster, status)
        self._commits = Commits(self.inbox, self.outbox, settings.session_timeout, on_step)
        self._lag = Lag(self.inbox, self._topics, status, metrics, self.on_skip)
        self._catch_up = CatchUp(cluster, self.inbox, metrics, self._apply_urgent_among, self.on_skip)
        builder = RecordBuilder(self._topics, metrics.count_refusal)
        self._state = state = StateHandlers(service, reader, builder, metrics)
        self._requests = RequestHandler(
            service,
            settings,
            reader,
            builder,
            metrics,
            answer_topics,
            lambda topic: self._survey.partition_counts[topic],
            tracing,
            self._apply_events_of,
        )
        self._state_topics = {
            self._topics.items: _StateTopic(
                "items", state.items, item_scan(reader.mapping.items), state.urgent_items
            ),
            self._topics.events: _StateTopic(
                "events", state.events, event_scan(reader.mapping.events), state.urgent_events
            ),
        }
        self._goals, self._gathered = GoalKeeper(service, metrics), GatheredEvents()
        self._degrades = settings.on_store_outage == "degrade"
        self._retry_at = self._applied_at = 0.0
        self._was_held = False
        self._reminder, self._topic_reminder = Reminder(log), Reminder(log, logging.ERROR)

    def run(self) -> None:
        """Blocks until the worker is stopping."""
        wait = 0.0
        with self._survey.running(self.outbox.producer):
            while not self._status.stopping.is_set():
                wait = self._turn(wait)
        if not self._store.is_away:
            self._goals.give_back()

    def on_assigned(self) -> None:
        self._survey.places = list(self.inbox.backlogs)
        self._commits.note_assignment()
        self._catch_up.begin()

    def on_revoked(self, may_commit: bool) -> None:
        self._status.serving.clear()
        self._gathered.take()
        self._catch_up.begin()
        if may_commit:
            self.outbox.drain(min(DRAIN_SECONDS, self._settings.session_timeout / 2))
            self._commit(wait=True)
        self.outbox.forget()

    def on_committed(self, error: Any, commits: list[Any]) -> None:
        self._commits.on_reply(error, commits)

    def on_skip(self, place: Place, offsets: range) -> None:
        log.error(
            "%s partition %d: Kafka deleted offsets %d to %d before they were read",
            *place,
            offsets[0],
            offsets[-1],
        )
        self._metrics.skipped.labels(place[0].rpartition(".")[2]).inc(len(offsets))
        if topic := self._state_topics.get(place[0]):
            self._store.note_skipped(topic.part)

    def _turn(self, wait: float) -> float:
        """Returns how long the next may wait for a record."""
        if wait and self.outbox.expects_ack:
            self.outbox.poll(ACK_WAIT_SECONDS)
            wait = 0 if self.outbox.expects_ack else wait
        self.inbox.receive(wait)
        self.outbox.poll()
        self._on_step(Step.FETCHED, self.inbox)
        has_more = self._work()
        self._look_around()
        if has_more:
            return 0
        is_expecting = self.inbox.is_flooded or self.inbox.is_rereading or not self._catch_up.is_done
        return CHECK_SECONDS if is_expecting else IDLE_SECONDS

    def _work(self) -> bool:
        """Returns whether there is more that can be done at once."""
        store, has_more = self._store, False
        if self._registry and self._registry.outage:
            self._status.excuse()
            self._registry.retry_if_due()
        try:
            if self._may_use_store():
                store.check_if_due()
                # Applied to an emptied store, they would be lost again when a backup took its place.
                has_more = not store.loss and self._apply_state()
            if self._may_serve():
                has_more |= self._serve(degraded=store.is_away or bool(store.loss))
            if not (store.is_away or store.loss):
                self._goals.tend_if_due()
        except StoreChanged:
            store.check_soon()
            if not self._catch_up.is_done:
                self._catch_up.begin()
            return True
        except StoreUnavailable as error:
            store.failed(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return True
        except RegistryUnavailable:  # the next turn holds
            self._catch_up.begin()
            return True
        return has_more

    def _may_use_store(self) -> bool:
        if not self._store.is_away:
            return True
        self._status.excuse()
        return self._store.has_returned() if self._degrades else time.monotonic() >= self._retry_at

    def _apply_state(self) -> bool:
        """One batch of each topic in its order, and then whatever is urgent in the rest."""
        inbox, has_more, now = self.inbox, False, time.monotonic()
        for name, topic in self._state_topics.items():
            if inbox.is_empty(name):
                continue
            self._store.note_use(topic.part)
            try:
                if topic.part == "items" or not self._gathers_events():
                    if self._may_apply(topic.part, now):
                        self._apply_batch(name)
                        has_more |= inbox.has_ready(name)
                    self._apply_urgent(topic, inbox.unscanned(name, topic.may_be_urgent))
            except RegistryUnavailable:  # the other topic's schemas may all be known
                continue
            inbox.mark_scanned(name)
        if self._state.withdrawn_ahead and inbox.is_empty(self._topics.items):
            self._state.withdrawn_ahead.clear()
        return has_more

    def _may_apply(self, part: Part, now: float) -> bool:
        # In a flood the scan comes first, since requests and urgent records are somewhere behind it.
        is_pausing = self.inbox.is_flooded and now <= self._applied_at + FLOOD_PAUSE_SECONDS
        # Unlike events, late item updates could overwrite newer ones from the partition's next owner.
        return not (self.outbox.is_full or is_pausing) and (part == "events" or self._commits.is_member)

    def _apply_batch(self, name: str) -> None:
        began_at = time.monotonic()
        if records := state_batch(self.inbox.ready(name), self._settings.max_batch):
            self._finish(records, self._state_topics[name].apply(records))
            self._applied_at = began_at

    def _gathers_events(self) -> bool:
        """Whether so few events wait that it has dealt with them all: each is now applied or gathered."""
        name, gathered = self._topics.events, self._gathered
        scanned, unscanned = self.inbox.waiting(name)
        are_few = (
            scanned == len(gathered.records)
            and scanned + unscanned <= min(2 * MOST_EVENTS, self._settings.max_batch)
            and self._catch_up.is_done
            and not self.outbox.is_full
        )
        if are_few and unscanned:
            records = self.inbox.unscanned(name)
            gathered.add(records, self._state.read_events(records))
        if gathered.records and (gathered.is_due or not are_few):
            self._apply_gathered()
        return are_few

    def _apply_events_of(self, requests: Iterable[Request]) -> None:
        """Gathering must not change what a request knows of its user."""
        if self._gathered.records and any(map(self._gathered.concern, requests)):
            self._apply_gathered()

    def _apply_gathered(self) -> None:
        records, events = self._gathered.take()
        self._finish(records, self._state.events(records, events))

    def _apply_urgent_among(self, messages: list[Any]) -> None:
        for name, topic in self._state_topics.items():
            own = [each for each in messages if each.topic() == name and topic.may_be_urgent(each.value())]
            self._apply_urgent(topic, list(map(record_of, own)))

    def _apply_urgent(self, topic: _StateTopic, records: list[Record]) -> None:
        for batch in batched(records, self._settings.max_batch, strict=False):
            topic.apply_urgent(batch)

    def _may_serve(self) -> bool:
        store, status = self._store, self._status
        is_degraded = self._degrades and (store.is_away or bool(store.loss))
        culprit, reason = self._hold()
        status.held_by = None if is_degraded and culprit not in ("Kafka", _REGISTRY) else culprit
        if culprit:
            if reason:
                self._reminder.warn(
                    "%s: %s",
                    "holding, and trying again" if status.held_by else "answering with degraded slates",
                    reason,
                )
            self._was_held = True
            self._catch_up.begin()  # a backlog may build up meanwhile
        elif self._was_held:
            self._was_held = False
            self._reminder.reset()
            log.info("resumed")
        if not culprit and self.inbox.is_assigned and not self._catch_up.is_done:
            self._catch_up.advance()
            if self._catch_up.is_done:
                log.info("caught up on items and events; serving requests")
        may_serve = self.inbox.is_assigned and not status.held_by and (self._catch_up.is_done or is_degraded)
        if may_serve != status.serving.is_set():
            (status.serving.set if may_serve else status.serving.clear)()
        return may_serve and not (self.outbox.is_full or (store.has_untold_loss and not is_degraded))

    def _hold(self) -> tuple[str | None, str | None]:
        """What keeps requests from their slates, if anything, and a reason for the log."""
        if self.outbox.problems and self.outbox.is_full:
            return "Kafka", "; ".join(self.outbox.problems.values())
        if self.outbox.silent_seconds > SILENCE_SECONDS:
            return "Kafka", "it has not acknowledged the last answers"
        if self._registry and self._registry.outage:
            return _REGISTRY, self._registry.outage
        if self._store.is_away:
            return "the store", self._store.outage
        return ("lost state to be rebuilt, or feedrank state accept-loss" if self._store.loss else None), None

    def _serve(self, degraded: bool) -> bool:
        topic = self._topics.candidates
        if not self.inbox.has_ready(topic):
            return False
        self._finish(*self._requests.handle(self.inbox.ready(topic), degraded))
        self._goals.note_requests()
        return self.inbox.has_ready(topic)

    def _finish(self, records: list[Record], outgoing: list[OutgoingRecord]) -> None:
        self._on_step(Step.HANDLED, records[0].topic)
        if outgoing:
            self.outbox.send(records, outgoing, partial(self._count_sent, records[0]))
        self.inbox.remove(records)

    def _count_sent(self, oldest: Record, seconds: float) -> None:
        self._metrics.count_time("send", seconds)
        if oldest.topic == self._topics.candidates:
            self._metrics.count_wait(oldest.timestamp)

    def _look_around(self) -> None:
        if self._clients.fatal:
            raise WorkerError(self._clients.fatal)
        if self.inbox.is_assigned and self._commits.is_due(
            eager=not (self._catch_up.is_done or self._was_held)
        ):
            self.inbox.pass_markers()
            self._commit()
        if (extents := self._survey.extents) is not None:
            self._survey.extents = None
            self._note_topics()
            self._metrics.count_rules()
            if self.inbox.is_assigned:
                self._lag.note(extents, self.outbox.silent_seconds)

    def _commit(self, wait: bool = False) -> None:
        def is_used(name: str) -> bool:
            return name in self._state_topics and self._store.is_used(self._state_topics[name].part)

        if not self._store.has_untold_loss:
            self._commits.send(is_used, wait)

    def _note_topics(self) -> None:
        missing = [topic for topic, count in self._survey.partition_counts.items() if not count]
        self._metrics.topics_missing.set(len(missing))
        self._metrics.sends_refused.set(len(self.outbox.problems))
        if problems := [*(f"the topic {topic} is gone" for topic in missing), *self.outbox.problems.values()]:
            self._topic_reminder.warn("%s", "; ".join(problems))
        if missing:
            self._status.excuse()
