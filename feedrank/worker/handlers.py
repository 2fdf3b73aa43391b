"""From records to records: decode, call the service, and say what to send. Blocks."""

import time
from collections.abc import Callable, Sequence

from feedrank.formats.records import Headers, Record, format_of
from feedrank.messages import (
    BadInput,
    Event,
    Format,
    ItemUpdate,
    Request,
    decode_event,
    decode_item,
    decode_request,
)
from feedrank.messages.item import Origin, withdrawal
from feedrank.messages.tombstone import ids_in_key
from feedrank.ops.dead_letters import REPLAY_HEADER
from feedrank.service import Answer, Service
from feedrank.service.refusals import as_bad_input, results_of
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.kafka.outbox import Outbox
from feedrank.worker.outgoing import Caller, OutgoingRecord, RecordBuilder, no_such_route
from feedrank.worker.replies import Route, reply_route
from feedrank.worker.settings import WorkerSettings
from feedrank.worker.slate_size_guard import Asked, SlateSizeGuard
from feedrank.worker.tombstones import Tombstone, resolve


class Handlers:
    """Each method raises only `StoreUnavailable`, and is then safe to call again with the same records."""

    def __init__(self, service: Service, settings: WorkerSettings, outbox: Outbox, metrics: Metrics) -> None:
        self._service, self._settings, self._metrics = service, settings, metrics
        self._outbox, self._size_guard = outbox, SlateSizeGuard(service, outbox.limits)
        self._builder = RecordBuilder(settings.topics, self._count_refusal)

    def items(self, records: Sequence[Record]) -> list[OutgoingRecord]:
        return self._apply("items", records, _read_item, self._apply_items)

    def events(self, records: Sequence[Record]) -> list[OutgoingRecord]:
        return self._apply("events", records, _read_event, self._service.apply_events)

    def requests(self, records: Sequence[Record], degraded: bool = False) -> list[OutgoingRecord]:
        rerank = self._rerank_degraded if degraded else self._size_guard.rerank
        with self._metrics.timing("requests"):
            read = [self._read_request(record) for record in records]
            answers = results_of(
                rerank, [each if isinstance(each, BadInput) else (caller, each) for caller, each in read]
            )
            outgoing = []
            for (caller, _), answer in zip(read, answers, strict=True):
                outgoing += self._answer(caller, answer)
        self._metrics.count_batch("candidates", len(records))
        self._metrics.count_slates([each for each in answers if not isinstance(each, BadInput)])
        self._metrics.count_cache(self._service.cache)
        self._metrics.count_forgotten(self._service.users.dropped)
        return outgoing

    def _apply_items(self, changes: list[ItemUpdate | Tombstone]) -> list[BadInput | None]:
        updates = resolve(changes, self._service, self._metrics)
        refusals = iter(self._service.apply_items([update for each in updates for update in each]))
        return [next(filter(None, [next(refusals) for _ in each]), None) for each in updates]

    def _rerank_degraded(self, asked: Sequence[Asked]) -> list[Answer | BadInput]:
        return self._service.rerank_degraded([request for _, request in asked])

    def _apply[Message](
        self,
        name: str,
        records: Sequence[Record],
        read: Callable[[Record, Format], Message],
        apply: Callable[[list[Message]], Sequence[BadInput | None]],
    ) -> list[OutgoingRecord]:
        with self._metrics.timing(name):
            formats = [format_of(record.headers, self._settings.format) for record in records]
            errors = results_of(apply, [_decoded(read, *each) for each in zip(records, formats, strict=True)])
        self._metrics.count_batch(name, len(records))
        self._metrics.count_forgotten(self._service.users.dropped)
        outcomes = zip(records, errors, formats, strict=True)
        return [
            self._builder.dead_letter(record, error, format) for record, error, format in outcomes if error
        ]

    def _read_request(self, record: Record) -> tuple[Caller, Request | BadInput]:
        format = format_of(record.headers, self._settings.format)
        request = _decoded(_read_request, record, format)
        try:
            return Caller(record, format, request.request_id, self._route(record.headers)), request
        except BadInput as error:  # before reranking, since a slate that nobody gets must not count
            return Caller(record, format, request.request_id, self._builder.usual_route), error

    def _route(self, headers: Headers) -> Route:
        usual = self._builder.usual_route
        route = reply_route(headers, usual.topic, self._settings.reply_topics) if headers else usual
        if route == usual:
            return usual
        if (route.partition or 0) >= self._outbox.partition_count(route.topic):
            raise no_such_route(route)
        return route

    def _answer(self, caller: Caller, answer: Answer | BadInput) -> list[OutgoingRecord]:
        if isinstance(answer, BadInput):
            return self._builder.refusal(caller, answer)
        try:
            return [self._builder.slate(caller, answer.packed)]
        except Exception as error:  # not every MessagePack value has a JSON form
            return self._builder.refusal(caller, as_bad_input(error))

    def _count_refusal(self, record: Record, error: BadInput) -> None:
        self._metrics.refused.labels(record.topic.rpartition(".")[2], error.cause).inc()


def _decoded[Message](
    read: Callable[[Record, Format], Message], record: Record, format: Format
) -> Message | BadInput:
    try:
        return read(record, format)
    except Exception as error:
        return as_bad_input(error)


def _read_item(record: Record, format: Format) -> ItemUpdate | Tombstone:
    received_at = _time_of(record)
    if record.value is None:
        readings = [withdrawal(item_id, received_at) for item_id in ids_in_key(record.key)]
        return Tombstone(record.key or b"", [_with_origin(each, record) for each in readings])
    return _with_origin(decode_item(record.value, format, received_at), record)


def _with_origin(update: ItemUpdate, record: Record) -> ItemUpdate:
    first_offset = dict(record.headers).get(REPLAY_HEADER) or b""
    update.is_from_the_past = first_offset.isdigit() and len(first_offset) < 19
    offset = int(first_offset) if update.is_from_the_past else record.offset
    update.origin = Origin(
        offset, record.timestamp if record.timestamp >= 0 else int(update.received_at * 1000)
    )
    return update


def _read_event(record: Record, format: Format) -> Event:
    return decode_event(record.value, format, _time_of(record))


def _read_request(record: Record, format: Format) -> Request:
    return decode_request(record.value, format, _time_of(record))


def _time_of(record: Record) -> float:
    """When it was received. The record's own time makes a replay repeatable, but its producer may set it."""
    now = time.time()
    return min(now, record.timestamp / 1000) if record.timestamp >= 0 else now
