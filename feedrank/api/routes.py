"""What each path answers. Nothing here waits for the store, so probes answer while a batch is blocked."""

import time
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from aiohttp import HttpVersion11, web
from aiohttp.typedefs import Handler
from prometheus_client import Counter

from feedrank.api import openapi
from feedrank.api.access import check_caller
from feedrank.api.bodies import Admission, check_size, entries_of, format_of, parts_of
from feedrank.api.errors import HttpError, unavailable
from feedrank.api.jobs import Job, JobQueue
from feedrank.api.settings import ServeSettings
from feedrank.formats.mapping_file import IGNORED
from feedrank.messages import BadInput, Format, encode_answer, pack
from feedrank.messages.errors import UnknownEventType
from feedrank.service.refusals import as_bad_input, decoded
from feedrank.worker.health import tracing
from feedrank.worker.health.endpoints import METRICS
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status

MOST_NAMED = 100  # of a list's refused entries
_MOST_TYPES, _LONGEST_TYPE = 10, 100
# They tell nothing of the feed, and neither a probe nor a browser's address bar sends a token.
_OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/readyz"}
_PATHS = "POST to /v1/rerank, /v1/events or /v1/items; GET /docs describes them"
_HINT = ". The body was read as JSON, since its Content-Type is not application/msgpack"
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Health(NamedTuple):
    """Of the whole server, which may be several processes."""

    not_ready: Callable[[], str | None]
    metrics: Callable[[], bytes]


class Routes:
    def __init__(
        self,
        jobs: JobQueue,
        settings: ServeSettings,
        status: Status,
        metrics: Metrics,
        health: Health,
        spans: tracing.Tracing | None,
    ) -> None:
        self._jobs, self._settings, self._status, self._metrics = jobs, settings, status, metrics
        self._health, self._spans = health, spans
        self.admission = Admission(settings.max_queue)
        self._errors = Counter(
            "feedrank_http_errors", "Answers that were not 200.", ["status"], registry=metrics.registry
        )
        for code in ("400", "422", "500", "503"):  # a series that begins at 1 shows no increase
            self._errors.labels(code)

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guarded])
        post = partial(app.router.add_post, expect_handler=self._invite_body)
        post("/v1/rerank", self._rerank)
        post("/v1/events", partial(self._update, "events"))
        post("/v1/items", partial(self._update, "items"))
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/readyz", self._readyz)
        app.router.add_get("/metrics", self._scrape)
        app.add_routes(openapi.routes)
        return app

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._check(request)
            response = await handler(request)
        except HttpError as error:
            response = self._error(request, error)
        except web.HTTPException as error:  # the router's
            response = self._error(request, HttpError(error.status, "invalid", f"{error.reason}: {_PATHS}"))
            if "Allow" in error.headers:
                response.headers["Allow"] = error.headers["Allow"]
        except Exception as error:
            response = self._error(request, HttpError.of(as_bad_input(error)))
        if self._status.stopping.is_set():
            response.force_close()
        return response

    def _check(self, request: web.Request) -> None:
        if not (self._settings.serve_token and request.path in _OPEN_PATHS):
            check_caller(request.headers, self._settings.serve_token)
        check_size(request.content_length)

    async def _invite_body(self, request: web.Request) -> web.StreamResponse | None:
        """For `Expect: 100-continue`, so that a body which would be refused is never sent."""
        try:
            self._check(request)
        except HttpError as error:
            (response := self._error(request, error)).force_close()
            return response
        if request.version == HttpVersion11 and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return None

    async def _rerank(self, request: web.Request) -> web.Response:
        began_at, format = time.time(), format_of(request)
        with self.admission.place() as body:
            await self._read(request, body)
            # A slate must not count as served if its caller has hung up.
            job = Job("requests", [bytes(body)], format, time.time(), lambda: request.transport is not None)
            [answer] = await self._jobs.submit(job)
        # Not every payload has a JSON form.
        encoded = answer if isinstance(answer, BadInput) else decoded(encode_answer, answer.packed, format)
        if isinstance(encoded, BadInput):
            response = self._error(request, HttpError.of(answer := encoded))
        else:
            response = web.Response(body=encoded, content_type=f"application/{format}")
        if self._spans:
            parent = {name: request.headers[name] for name in tracing.HEADERS if name in request.headers}
            response.headers.update(self._spans.record(parent, began_at, answer, is_http=True))
        self._metrics.count_wait(began_at * 1000)
        return response

    async def _update(self, kind: Literal["items", "events"], request: web.Request) -> web.Response:
        format, results = format_of(request), list[BadInput | None]()
        with self.admission.place() as body:
            await self._read(request, body)
            received_at = time.time()
            for part in parts_of(entries_of(bytes(body), format, kind), self._settings.max_batch):
                results += await self._jobs.submit(Job(kind, part, format, received_at))
        status, receipt = _receipt(results, kind)
        return self._answer(status, receipt, format)

    async def _read(self, request: web.Request, body: bytearray) -> None:
        if self._status.held_by:
            raise unavailable(f"waiting for {self._status.held_by}")
        await self.admission.read(request, body)

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readyz(self, _: web.Request) -> web.Response:
        reason = self._health.not_ready()
        return web.Response(status=503 if reason else 200, text=f"{reason or 'ready'}\n")

    async def _scrape(self, _: web.Request) -> web.Response:
        return web.Response(body=self._health.metrics(), headers={"Content-Type": METRICS})

    def _error(self, request: web.Request, error: HttpError) -> web.Response:
        if error.text.startswith("not valid JSON") and request.content_type != "application/json":
            error.text += _HINT
        return self._answer(error.status, error.body, format_of(request))

    def _answer(self, status: int, body: dict[str, object], format: Format) -> web.Response:
        if status != 200:
            self._errors.labels(str(status)).inc()
        return web.Response(
            status=status,
            body=encode_answer(pack(body), format),
            content_type=f"application/{format}",
            headers=_ERROR_HEADERS.get(status),
        )


def _receipt(results: list[BadInput | None], noun: str) -> tuple[int, dict[str, object]]:
    """(the status, what became of a list)"""
    ignored = [each.name for each in results if isinstance(each, UnknownEventType)]
    refused = [(at, each) for at, each in enumerate(results) if each and type(each) is not UnknownEventType]
    named = [{"index": at, **HttpError.of(each).body} for at, each in refused[:MOST_NAMED]]
    applied = len(results) - len(ignored) - len(refused)
    receipt = {"applied": applied, "ignored": len(ignored), "refused": named}
    if unknown := [name[:_LONGEST_TYPE] for name in dict.fromkeys(ignored) if name != IGNORED]:
        receipt["unknown_types"] = unknown[:_MOST_TYPES]
    if not refused:
        return 200, receipt
    status = 500 if any(each.cause == "internal" for _, each in refused) else 422
    summary = f"{len(refused):,} of {len(results):,} {noun} refused, and the rest went through"
    return status, {"cause": named[0]["cause"], "error": summary, **receipt}
