"""Sending records, and knowing which the broker has yet to acknowledge."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from feedrank.formats.records import Record
from feedrank.worker.kafka.clients import Clients, Place
from feedrank.worker.kafka.topics import AnswerTopics
from feedrank.worker.outgoing import OutgoingRecord
from feedrank.worker.steps import OnStep, Step

MOST_UNSENT = 2048
BATCH_BYTES = 2**19  # under Kafka's default limit for a record batch
RETRY_SECONDS = 0.2
ACK_WAIT_SECONDS = 0.002
# Waiting for an acknowledgement, in order to time it, costs a wake-up. So only a sample of batches is timed.
_SECONDS_BETWEEN_TIMINGS, _TIMINGS_AT_ONCE = 0.05, 10

_TOO_BIG = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE}
_INVALID = {KafkaError.INVALID_RECORD, KafkaError.INVALID_MSG, KafkaError._INVALID_DIFFERENT_RECORD}
_ABSENT = {KafkaError._UNKNOWN_TOPIC, KafkaError._UNKNOWN_PARTITION, KafkaError.UNKNOWN_TOPIC_OR_PART}
_FORBIDDEN = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.POLICY_VIOLATION,
}


@dataclass(eq=False, slots=True)
class _Shipment:
    """What a batch sends. Its records are not committed until the broker has it all."""

    records: Sequence[Record]
    unsent: int
    on_sent: Callable[[float], None] | None
    began_at: float


type _Parcel = tuple[_Shipment, OutgoingRecord]


class Outbox:
    """The worker goes on with its next batch while the broker acknowledges the last."""

    def __init__(self, clients: Clients, topics: AnswerTopics, on_step: OnStep) -> None:
        self._clients, self._topics, self._on_step = clients, topics, on_step
        self.producer: Any = None
        self._shipments: dict[_Shipment, None] = {}  # oldest first
        self._awaited: set[_Shipment] = set()  # those that are timed, or have had a record refused
        self._unsent = 0
        self._failed: list[tuple[_Parcel, KafkaError, bool]] = []  # the flag says that it travelled alone
        # The broker refuses a whole record batch for one record, so these are tried again one by one.
        self._suspects: deque[_Parcel] = deque()
        self._held: list[_Parcel] = []
        self._retry_at = self._heard_at = self._timed_until = 0.0
        self.problems: dict[str, str] = {}  # by topic: why it has not taken the last record

    def open(self) -> None:
        batch_bytes = max(1000, min([BATCH_BYTES, *self._topics.limits.values()]) // 2)
        self.producer = Producer(self._clients.for_writing | {"batch.size": batch_bytes})

    def close(self) -> None:
        if self.producer is not None:
            self.forget()

    @property
    def is_full(self) -> bool:
        """Dead letters that have to wait hold nothing up until there are many."""
        if self._suspects or self._unsent >= MOST_UNSENT:
            return True
        return bool(self.problems) and bool(
            self.problems.keys() - {self._clients.settings.topics.dead_letter}
        )

    @property
    def expects_ack(self) -> bool:
        """Whether one is so near that it is worth waiting for."""
        is_wanted = self._awaited or self._unsent >= MOST_UNSENT
        return bool(is_wanted) and not self.problems and self.silent_seconds < 0.05

    @property
    def silent_seconds(self) -> float:
        """For how long records have been out, and the broker has said nothing of any."""
        return time.monotonic() - self._heard_at if self._shipments else 0.0

    def first_unsent(self) -> dict[Place, int]:
        """In each input partition, the first record for which something is yet to be acknowledged."""
        records = [record for shipment in self._shipments for record in shipment.records]
        return {(record.topic, record.partition): record.offset for record in reversed(records)}

    def send(
        self, records: Sequence[Record], outgoing: list[OutgoingRecord], on_sent: Callable[[float], None]
    ) -> None:
        """`outgoing` is what `records` led to. `on_sent` may be told how many seconds the broker took."""
        shipment = _Shipment(records, 0, None, now := time.monotonic())
        if self._timed_until < now + _TIMINGS_AT_ONCE * _SECONDS_BETWEEN_TIMINGS:
            self._timed_until = max(self._timed_until, now) + _SECONDS_BETWEEN_TIMINGS
            shipment.on_sent = on_sent
            self._awaited.add(shipment)
        if not self._shipments:
            self._heard_at = shipment.began_at
        self._shipments[shipment] = None
        self._add(shipment, outgoing)

    def poll(self, wait: float = 0) -> None:
        """Takes in acknowledgements, and deals with what the broker refused. Raises `WorkerError`."""
        self.producer.poll(wait)
        while self._failed:
            self._handle_failure(*self._failed.pop(0))
        if self._suspects:
            if not len(self.producer):
                self._produce(self._suspects.popleft(), is_alone=True)
        elif self._held and time.monotonic() >= self._retry_at:
            held, self._held = self._held, []
            for parcel in held:
                self._produce(parcel)

    def drain(self, seconds: float) -> None:
        give_up_at = time.monotonic() + seconds
        while self._shipments and not self.problems and time.monotonic() < give_up_at:
            self.poll(ACK_WAIT_SECONDS)

    def forget(self) -> None:
        """Whatever is unsent stays uncommitted, so its records are read again."""
        self._shipments.clear()
        self._awaited.clear()
        self.producer.purge(in_flight=False)
        self.producer.poll(0)
        self._unsent, self._failed, self._held, self.problems = 0, [], [], {}
        self._suspects.clear()

    def _add(self, shipment: _Shipment, outgoing: list[OutgoingRecord]) -> None:
        shipment.unsent += len(outgoing)
        self._unsent += len(outgoing)
        for record in outgoing:
            self._produce((shipment, record))

    def _produce(self, parcel: _Parcel, is_alone: bool = False) -> None:
        record, report = parcel[1], partial(self._on_report, parcel, is_alone)
        partition = -1 if record.partition is None else record.partition
        try:
            self.producer.produce(
                record.topic, record.value, record.key, partition, report, headers=list(record.headers)
            )
        except KafkaException as error:
            report(error.args[0], None)
        except BufferError:
            report(KafkaError(KafkaError._QUEUE_FULL), None)

    def _on_report(self, parcel: _Parcel, is_alone: bool, error: KafkaError | None, _: object) -> None:
        if parcel[0] not in self._shipments:
            return
        if error is not None:
            self._failed.append((parcel, error, is_alone))
            return
        self._on_step(Step.RECORD_SENT, None)
        self._settle(parcel)

    def _settle(self, parcel: _Parcel) -> None:
        shipment, self._heard_at = parcel[0], time.monotonic()
        shipment.unsent -= 1
        self._unsent -= 1
        if self.problems:
            self.problems.pop(parcel[1].topic, None)
        if not shipment.unsent:
            del self._shipments[shipment]
            self._awaited.discard(shipment)
            if shipment.on_sent:
                shipment.on_sent(self._heard_at - shipment.began_at)
            self._on_step(Step.ALL_SENT, None)

    def _handle_failure(self, parcel: _Parcel, error: KafkaError, was_alone: bool) -> None:
        (shipment, record), code = parcel, error.code()
        self._awaited.add(shipment)
        if code in _TOO_BIG | _INVALID and not was_alone:
            self._suspects.append(parcel)
        elif (instead := _instead_of(record, error)) is not None:
            self._add(shipment, instead)
            self._settle(parcel)
        else:
            self._held.append(parcel)
            self.problems[record.topic] = f"cannot write to {record.topic}: {error.str()}"
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if code != KafkaError._MSG_TIMED_OUT:
                self._heard_at = time.monotonic()


def _instead_of(record: OutgoingRecord, error: KafkaError) -> list[OutgoingRecord] | None:
    """None if the record is to wait, since the trouble may pass or is not its own."""
    code = error.code()
    if code in _TOO_BIG:
        return record.smaller()
    if code in _INVALID and record.key is None and record.spare_key is not None:
        return [record._replace(key=record.spare_key)]
    if record.bounce and (code in _INVALID or (record.has_own_route and code in _ABSENT | _FORBIDDEN)):
        return record.bounce("does not exist" if code in _ABSENT else f"refused it ({error.str()})")
    return None
