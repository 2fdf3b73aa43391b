"""Finds the request to explain, and brings a service to the state in which that request found it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

from feedrank.cli.inputs import Refusals, with_progress
from feedrank.cli.terminal import fail
from feedrank.messages import BadInput, Request
from feedrank.rules.problems import closest, quoted
from feedrank.service import Service
from feedrank.service.files import STANDARD_INPUT, Line, read_lines
from feedrank.service.loading import read_events
from feedrank.service.replay import Turn, in_file_order, in_time_order, replay
from feedrank.state.keys import repeat_digest, request_digest

_MOST_NAMED = 5


class Found(NamedTuple):
    line: Line
    visits: list[Line]  # all of that user's requests: those of others leave no trace on this one


def find_request(path: Path, request_id: str | None, number: int | None) -> Found:
    """Ends the command unless there is exactly one, not counting its repeats."""
    held = list(read_lines(path)) if path == STANDARD_INPUT else None
    _, line, request = _only_match(path, held or read_lines(path), request_id, number)
    if isinstance(request, BadInput):
        fail(f"{line.place}: {request}")
    if request.owner is None:
        return Found(line, [line])
    turns = in_file_order(held or read_lines(path))
    return Found(line, [t.line for t in turns if getattr(t.request, "owner", None) == request.owner])


def replay_up_to(
    service: Service, found: Found, at: float | None, events: Path | None, refusals: Refusals
) -> Request:
    """Serves what came before, in the order of `feedrank rerank`. Returns the request, with `record` off."""
    turns = list((in_time_order if events else in_file_order)(found.visits))
    own = next(index for index, turn in enumerate(turns) if turn.line.number == found.line.number)
    *earlier, request = [turn.request for turn in turns[: own + 1] if isinstance(turn.request, Request)]
    if at is not None:
        earlier, request = (
            [each for each in earlier if each.now <= at],
            replace(request, now=at, history_time=at, deadline=None),
        )
    request = replace(request, record=False)
    # The request itself comes last, to bring in the events up to its time.
    served = [*(each for each in earlier if _identity(each) != _identity(request)), request]
    timeline = [Turn(order, found.line, each) for order, each in enumerate(served)]
    for _ in replay(service, timeline, read_events(events, refusals) if events else (), refusals):
        pass
    return request


def _only_match(path: Path, lines: Iterable[Line], request_id: str | None, number: int | None) -> Turn:
    matches: dict[object, Turn] = {}
    ids: list[str] = []
    unnamed: list[Turn] = []
    for turn in with_progress(in_file_order(lines), "requests"):
        if turn.request.request_id is None:
            unnamed = unnamed or [turn]
            continue
        ids.append(str(turn.request.request_id))
        if (
            request_id in (None, ids[-1])
            and number in (None, turn.line.number)
            and len(matches) < _MOST_NAMED
        ):
            matches.setdefault(_identity(turn.request), turn)
    if len(matches) > 1:
        _ask_which(path, list(matches.values()), request_id)
    if not matches:
        guess = request_id and number is None and closest(request_id, ids)
        wanted = (f" {quoted(request_id)}" if request_id else "") + (f" on line {number}" if number else "")
        missing = f"{path}: has no request{wanted}" + (f": did you mean {guess}?" if guess else "")
        fail("\n".join([*(f"{turn.line.place}: {turn.request}" for turn in unnamed), missing]))
    return next(iter(matches.values()))


def _identity(request: Request | BadInput) -> object:
    if isinstance(request, BadInput):
        return request
    return request.owner, repeat_digest(request, request_digest(request))


def _ask_which(path: Path, turns: list[Turn], request_id: str | None) -> NoReturn:
    if request_id is None:
        ids = ", ".join(str(turn.request.request_id) for turn in turns)
        fail(f"{path}: has several requests: choose one with --request, such as {ids}", status=2)
    lines = ", ".join(str(turn.line.number) for turn in turns)
    fail(f"{path}: several requests have that id: choose one with --line, such as {lines}", status=2)
