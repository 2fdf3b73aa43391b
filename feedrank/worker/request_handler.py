"""From records of requests to slates, error answers and dead letters."""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from feedrank.formats.record_reader import RecordReader
from feedrank.formats.records import PLAIN_ANSWERS, Record, format_of, time_of
from feedrank.messages import BadInput, Request, decode_request
from feedrank.ops.dead_letters import REPLAY_HEADER
from feedrank.service import Answer, Service
from feedrank.service.refusals import as_bad_input, decoded, results_of
from feedrank.state.request_sample import RequestSample
from feedrank.worker.batch_limits import WorkLimit, work_of
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.tracing import HEADERS, Tracing
from feedrank.worker.kafka.topics import AnswerTopics
from feedrank.worker.outgoing import Caller, OutgoingRecord, RecordBuilder, undeliverable
from feedrank.worker.reading.request_records import read_request
from feedrank.worker.replies import Route, reply_route
from feedrank.worker.sampler import Sampler
from feedrank.worker.settings import WorkerSettings
from feedrank.worker.slate_size_guard import Asked, SlateSizeGuard


class RequestHandler:
    def __init__(
        self,
        service: Service,
        settings: WorkerSettings,
        reader: RecordReader,
        builder: RecordBuilder,
        metrics: Metrics,
        topics: AnswerTopics,
        partition_count: Callable[[str], int],
        tracing: Tracing | None,
        before_serving: Callable[[Iterable[Request]], None],
    ) -> None:
        self._reader, self._tracing, self._before_serving = reader, tracing, before_serving
        self._service, self._settings, self._builder, self._metrics = service, settings, builder, metrics
        self._compacted, self._partition_count = topics.compacted, partition_count
        self._size_guard, self._limit = SlateSizeGuard(service, topics.limits), WorkLimit()
        self._sampler = Sampler(RequestSample(service.store, service.keys)) if settings.keep_sample else None
        self._oldest = settings.max_request_age or service.options.retention.slate

    def handle(self, waiting: Iterable[Record], degraded: bool) -> tuple[list[Record], list[OutgoingRecord]]:
        """Takes one batch. Raises only `StoreUnavailable` or `RegistryError`, and is then safe to repeat."""
        began_at, read, work = time.perf_counter(), [], 0.0
        for record in islice(waiting, self._settings.max_batch):
            read.append(self._read(record))
            if (work := work + work_of(record, read[-1][1])) >= self._limit.most:
                break
        if not degraded:
            self._before_serving(each for _, each in read if isinstance(each, Request))
        rerank = self._rerank_degraded if degraded else self._size_guard.rerank
        answers = results_of(
            rerank, [each if isinstance(each, BadInput) else (caller, each) for caller, each in read]
        )
        outgoing = []
        for (caller, _), answer in zip(read, answers, strict=True):
            records = self._answer(caller, answer)
            if self._tracing:
                records = _traced(self._tracing, began_at, caller, answer, records)
            outgoing += records
        self._limit.note(work, seconds := time.perf_counter() - began_at)
        self._metrics.count_time("requests", seconds)
        self._metrics.count_batch("candidates", len(read))
        self._metrics.count_slates([each for each in answers if not isinstance(each, BadInput)])
        self._metrics.count_cache(self._service.cache)
        self._metrics.count_forgotten(self._service.users.dropped)
        if self._sampler and not degraded:
            self._sampler.offer(each for _, each in read if isinstance(each, Request))
        return [caller.record for caller, _ in read], outgoing

    def _rerank_degraded(self, asked: Sequence[Asked]) -> list[Answer | BadInput]:
        return self._service.rerank_degraded([request for _, request in asked])

    def _read(self, record: Record) -> tuple[Caller, Request | BadInput]:
        sent_at = time_of(record)
        if self._reader.changes_nothing:
            plain = format_of(record.headers, self._reader.format)
            format, request = PLAIN_ANSWERS[plain], decoded(decode_request, record.value, plain, sent_at)
        else:
            format, request = read_request(record, self._reader, sent_at)
        if (
            isinstance(request, Request)
            and request.deadline is None
            and REPLAY_HEADER not in dict(record.headers)
        ):
            request.deadline = sent_at + self._oldest
        try:
            return Caller(record, format, request.request_id, self._route(record)), request
        except BadInput as error:  # before reranking, since a slate that nobody gets must not count
            return Caller(record, format, request.request_id, self._builder.usual_route), error

    def _route(self, record: Record) -> Route:
        usual = route = self._builder.usual_route
        if (
            record.headers
            and (own := reply_route(record.headers, usual.topic, self._settings.reply_topics)) != usual
        ):
            if (own.partition or 0) >= self._partition_count(own.topic):
                raise undeliverable(own, "does not exist")
            route = own
        if record.key is None and route.topic in self._compacted:
            raise undeliverable(route, "is compacted, and takes no record without a key")
        return route

    def _answer(self, caller: Caller, answer: Answer | BadInput) -> list[OutgoingRecord]:
        if isinstance(answer, BadInput):
            return self._builder.refusal(caller, answer)
        try:
            return [self._builder.slate(caller, answer.packed)]
        except Exception as error:  # not every MessagePack value has a JSON form
            return self._builder.refusal(caller, as_bad_input(error))


def _traced(
    tracing: Tracing,
    began_at: float,
    caller: Caller,
    answer: Answer | BadInput,
    records: list[OutgoingRecord],
) -> list[OutgoingRecord]:
    """The answer's `traceparent` names the new span. A dead letter keeps the request's."""
    given = {
        name: value.decode("latin-1") for name, value in caller.record.headers if name in HEADERS and value
    }
    onward = tracing.record(given, time.time() - (time.perf_counter() - began_at), answer, is_http=False)

    def with_span(record: OutgoingRecord) -> OutgoingRecord:
        headers = [
            (name, onward[name].encode() if name in onward else value) for name, value in record.headers
        ]
        return record._replace(headers=headers)

    return [with_span(each) if each.topic == caller.route.topic else each for each in records]
