"""Requests from a file through a service, with each event counting from its time on."""

import math
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from feedrank.messages import BadInput, Event, Request, decode_request
from feedrank.service.batch import Answer
from feedrank.service.files import Line, OnRefusal
from feedrank.service.loading import apply_all
from feedrank.service.service import Service


class Turn(NamedTuple):
    order: int  # in the file, from 0
    line: Line
    request: Request | BadInput


def in_file_order(lines: Iterable[Line]) -> Iterator[Turn]:
    for order, line in enumerate(lines):
        yield _turn(order, line, time.time())


def in_time_order(lines: Iterable[Line]) -> Iterator[Turn]:
    """Equal times keep the file's order. The requests wait in a temporary file, not in memory."""
    started, schedule = time.time(), []
    with tempfile.TemporaryFile() as spool:
        for order, line in enumerate(lines):
            turn = _turn(order, line, started)
            if isinstance(turn.request, BadInput):
                yield turn
                continue
            schedule.append(
                (turn.request.now, order, spool.tell(), spool.write(line.data), line._replace(data=b""))
            )
        for _, order, start, length, line in sorted(schedule):
            spool.seek(start)
            yield _turn(order, line._replace(data=spool.read(length)), started)


def _turn(order: int, line: Line, clock: float) -> Turn:
    try:
        request = decode_request(line.data, line.format, clock)
    except BadInput as refusal:
        return Turn(order, line, refusal)
    request.history_time = request.now  # in a replay, a request is received at its own time
    if request.deadline is not None:
        request.deadline = -math.inf if request.deadline < request.now else None
    return Turn(order, line, request)


def replay(
    service: Service, turns: Iterable[Turn], events: Iterable[tuple[Line, Event]], on_refusal: OnRefusal
) -> Iterator[tuple[Turn, Answer | BadInput]]:
    """With events, `turns` must be in time order. An event that gives no time counts from the start."""
    waiting = deque(sorted(events, key=lambda pair: _stated_time(pair[1])))
    for turn in turns:
        if isinstance(turn.request, BadInput):
            yield turn, turn.request
            continue
        sum(apply_all(_due(waiting, turn.request.now), service.apply_events, on_refusal))
        yield turn, service.rerank([turn.request])[0]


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
