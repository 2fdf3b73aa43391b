"""Requests from a file through a service, with each event counting from its time on."""

import math
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from feedrank.formats.files import Line, OnRefusal, read_lines
from feedrank.messages import BadInput, Event, ItemUpdate, Request, decode_request
from feedrank.ops.audience import Audience
from feedrank.ops.loading import apply_all, load_items, read_events
from feedrank.ops.progress import Progress, silently
from feedrank.rules import Rules
from feedrank.service.batch import Answer
from feedrank.service.options import Options
from feedrank.service.service import Service
from feedrank.state.memory import MemoryStore
from feedrank.state.store import Store

type Serve = Callable[[Service, Request], Answer | BadInput]


def serve_alone(service: Service, request: Request) -> Answer | BadInput:
    return service.rerank([request])[0]


class ReplayedRequest(NamedTuple):
    order: int  # in the file, from 0
    line: Line
    request: Request | BadInput


def in_file_order(lines: Iterable[Line]) -> Iterator[ReplayedRequest]:
    for order, line in enumerate(lines):
        yield _turn(order, line, time.time())


def in_time_order(
    lines: Iterable[Line], on_request: Callable[[Request], None] = lambda _: None
) -> Iterator[ReplayedRequest]:
    """Equal times keep the file's order. The requests wait in a temporary file, not in memory.

    `on_request` has seen them all before the first is yielded.
    """
    started, schedule = time.time(), []
    with tempfile.TemporaryFile() as spool:
        for order, line in enumerate(lines):
            turn = _turn(order, line, started)
            if isinstance(turn.request, BadInput):
                yield turn
                continue
            on_request(turn.request)
            start, length = spool.tell(), spool.write(line.data)
            schedule.append((turn.request.now, order, start, length, line._replace(data=b"")))
        for _, order, start, length, line in sorted(schedule):
            spool.seek(start)
            yield _turn(order, line._replace(data=spool.read(length)), started)


def _turn(order: int, line: Line, clock: float) -> ReplayedRequest:
    try:
        request = decode_request(line.data, line.format, clock)
    except BadInput as refusal:
        return ReplayedRequest(order, line, refusal)
    request.history_time = request.now  # in a replay, a request is received at its own time
    if request.deadline is not None:
        request.deadline = -math.inf if request.deadline < request.now else None
    return ReplayedRequest(order, line, request)


class Replay:
    """A service in memory that has the catalogue, and the events that wait for their time."""

    def __init__(
        self,
        rules: Rules,
        items: Path | None,
        events: Path | None,
        on_refusal: OnRefusal,
        progress: Progress = silently,
        on_item: Callable[[ItemUpdate], object] = lambda update: None,
        store: Store | None = None,
    ) -> None:
        self.service = Service(store or MemoryStore(), rules, Options(keeps_expired_items=True))
        self._on_refusal = on_refusal
        if items:
            load_items(self.service, items, on_refusal, progress, on_item)
        read = progress(read_events(events, on_refusal), "events") if events else ()
        self.events = sorted(read, key=lambda pair: _stated_time(pair[1]))
        self.audience, self._has_events = Audience(self.events), events is not None

    def schedule(self, lines: Iterable[Line]) -> Iterator[ReplayedRequest]:
        """With events the requests go in time order, so that no later event reaches an earlier slate."""
        return in_time_order(lines, self.audience.add) if self._has_events else in_file_order(lines)

    def answers(
        self, requests: Path, serve: Serve = serve_alone
    ) -> Iterator[tuple[ReplayedRequest, Answer | BadInput]]:
        # Only exploration reads the items' counts, but another `serve` may bring rules of its own.
        counts_items = self.service.rulebook.explores or serve is not serve_alone
        apply_events = (
            self.service.apply_events if counts_items else partial(self.audience.apply_events, self.service)
        )
        for turn in self.arrivals(self.schedule(read_lines(requests, "requests")), apply_events):
            answer = turn.request if isinstance(turn.request, BadInput) else serve(self.service, turn.request)
            if isinstance(answer, BadInput):
                self._on_refusal(turn.line, answer)
            yield turn, answer

    def arrivals(
        self,
        turns: Iterable[ReplayedRequest],
        apply_events: Callable[[Sequence[Event]], list[BadInput | None]],
    ) -> Iterator[ReplayedRequest]:
        """Each turn, once the events up to its time are applied. One without a time counts from the start.

        A request has its query's intents by then, so that all who replay or measure it see the same.
        """
        waiting = deque(self.events)
        for turn in turns:
            if isinstance(turn.request, Request):
                apply_all(_due(waiting, turn.request.now), apply_events, self._on_refusal)
                turn = turn._replace(request=self.service.with_intents(turn.request))
            yield turn


def _due(waiting: deque[tuple[Line, Event]], now: float) -> Iterator[tuple[Line, Event]]:
    """An event dated ahead counts from its receipt, unless the requests too play out the future."""
    is_simulated = now > time.time()
    while waiting:
        line, event = waiting[0]
        if is_simulated and event.stated_time is not None:
            event = replace(event, time=event.stated_time)
        if min(event.time, _stated_time(event)) > now:
            return
        waiting.popleft()
        yield line, event


def _stated_time(event: Event) -> float:
    return -math.inf if event.stated_time is None else event.stated_time
