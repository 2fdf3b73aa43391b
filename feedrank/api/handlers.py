"""From the bytes of messages to the service, and the metrics of each batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from feedrank.api.jobs import Job, Kind
from feedrank.formats.mapping import Mapping
from feedrank.formats.mapping_file import IGNORED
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
from feedrank.messages.errors import UnknownEventType
from feedrank.messages.item import NO_OFFSET, Origin, withdrawal_in
from feedrank.service import Answer, Service
from feedrank.service.refusals import decoded, results_of
from feedrank.state.request_sample import RequestSample
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.sampler import Sampler


class _Message(NamedTuple):
    data: bytes
    format: Format
    received_at: float


class Handlers:
    def __init__(self, service: Service, mapping: Mapping, metrics: Metrics, keeps_sample: bool) -> None:
        self._service, self._mapping, self._metrics = service, mapping, metrics
        self._sampler = Sampler(RequestSample(service.store, service.keys)) if keeps_sample else None
        self._handlers = {"items": self._items, "events": self._events, "requests": self._requests}

    def handle(self, kind: Kind, jobs: Sequence[Job]) -> list[list[Any]]:
        """For each job, a result for each message. Raises `StoreUnavailable`, and is then safe to repeat."""
        messages = [_Message(data, job.format, job.received_at) for job in jobs for data in job.messages]
        with self._metrics.timing(kind):
            results = self._handlers[kind](messages)
        self._count("candidates" if kind == "requests" else kind, results)
        remaining = iter(results)
        return [[next(remaining) for _ in job.messages] for job in jobs]

    def _requests(self, messages: list[_Message]) -> Sequence[Answer | BadInput]:
        requests = [decoded(self._read_request, each) for each in messages]
        answers = results_of(self._service.rerank, requests)
        self._metrics.count_slates([each for each in answers if not isinstance(each, BadInput)])
        self._metrics.count_cache(self._service.cache)
        if self._sampler:
            self._sampler.offer(each for each in requests if isinstance(each, Request))
        return answers

    def _events(self, messages: list[_Message]) -> Sequence[BadInput | None]:
        return results_of(self._service.apply_events, [decoded(self._read_event, each) for each in messages])

    def _items(self, messages: list[_Message]) -> Sequence[BadInput | None]:
        rows = [decoded(self._read_item, each) for each in messages]
        updates = [
            self._withdrawal_in(message) or row if isinstance(row, BadInput) else row
            for message, row in zip(messages, rows, strict=True)
        ]
        refusals = results_of(self._apply_items, updates)
        return [row if isinstance(row, BadInput) else each for row, each in zip(rows, refusals, strict=True)]

    def _apply_items(self, updates: list[ItemUpdate]) -> list[BadInput | None]:
        """Each field notes when it was set, so that loading an older file later does not undo it."""
        for update in updates:
            update.origin, update.is_from_the_past = Origin(NO_OFFSET, int(update.received_at * 1000)), True
        refusals = self._service.apply_items(updates)
        if not any(update.is_outdated for update in updates):
            return refusals
        # The last writer's clock may be ahead of ours, and only `updated_at` may make a live update lose.
        for update in updates:
            update.origin, update.is_from_the_past = None, False
        return self._service.apply_items(updates)

    def _read_request(self, message: _Message) -> Request:
        return decode_request(*self._mapping.requests(message.data, message.format), message.received_at)

    def _read_event(self, message: _Message) -> Event:
        return decode_event(*self._mapping.events(message.data, message.format), message.received_at)

    def _read_item(self, message: _Message) -> ItemUpdate:
        return decode_item(*self._mapping.items(message.data, message.format), message.received_at)

    def _withdrawal_in(self, message: _Message) -> ItemUpdate | None:
        """A takedown holds even if the rest of its row is refused."""
        mapped = decoded(self._mapping.items, message.data, message.format)
        data, format = (message.data, message.format) if isinstance(mapped, BadInput) else mapped
        withdrawal = withdrawal_in(data, format, message.received_at)
        return withdrawal if withdrawal and withdrawal.id else None

    def _count(self, topic: str, results: Sequence[object]) -> None:
        self._metrics.count_batch(topic, len(results))
        self._metrics.count_forgotten(self._service.users.dropped)
        for result in results:
            if isinstance(result, UnknownEventType):
                self._metrics.unused_events.labels("ignored" if result.name == IGNORED else "unknown").inc()
            elif isinstance(result, BadInput):
                self._metrics.refused.labels(topic, result.cause).inc()
