"""Finds the request to explain, and brings a service to the state in which that request found it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from feedrank.formats.files import STANDARD_INPUT, Line, read_lines
from feedrank.messages import BadInput, Request
from feedrank.ops.errors import Ambiguous, NotFound
from feedrank.ops.progress import Progress
from feedrank.ops.replay import Replay, ReplayedRequest, in_file_order
from feedrank.rules.problems import closest, quoted
from feedrank.state.keys import repeat_digest, request_digest

_MOST_NAMED = 5


class FoundRequest(NamedTuple):
    line: Line
    visits: list[Line]  # of that user, also from before signing in. Others' leave no trace on this one


def find_request(path: Path, request_id: str | None, number: int | None, progress: Progress) -> FoundRequest:
    """Raises NotFound unless there is exactly one, not counting its repeats."""
    held = list(read_lines(path, "requests")) if path == STANDARD_INPUT else None
    _, line, request = _only_match(
        path, progress(held or read_lines(path, "requests"), "requests"), request_id, number
    )
    if isinstance(request, BadInput):
        raise NotFound(f"{line.place}: {request}")
    if request.owner is None:
        return FoundRequest(line, [line])
    owners = {request.owner}
    for _, _, each in in_file_order(held or read_lines(path, "requests")):
        if isinstance(each, Request) and each.owner == request.owner:
            owners.add(each.visitor or request.owner)
    turns = in_file_order(held or read_lines(path, "requests"))
    return FoundRequest(
        line, [t.line for t in turns if isinstance(t.request, Request) and is_among(t.request, owners)]
    )


def is_among(request: Request, owners: set[str]) -> bool:
    """Another user in one of these sessions counts too, who may have taken over what its visitor did."""
    return request.owner in owners or request.visitor in owners


def replay_up_to(replay: Replay, found: FoundRequest, at: float | None) -> Request:
    """Serves what came before, in the order of `feedrank rerank`. Returns the request, with `record` off."""
    turns = list(replay.schedule(found.visits))
    own = next(index for index, turn in enumerate(turns) if turn.line.number == found.line.number)
    *earlier, request = [turn.request for turn in turns[: own + 1] if isinstance(turn.request, Request)]
    return serve_earlier(replay, earlier, request, found.line, at)


def serve_earlier(
    replay: Replay, earlier: list[Request], request: Request, line: Line, at: float | None
) -> Request:
    """As `replay_up_to`, for requests that are decoded and in order."""
    if at is not None:
        earlier = [each for each in earlier if each.now <= at]
        request = replace(request, now=at, history_time=at, deadline=None)
    request = replace(request, record=False)
    # The request itself comes last, to bring in the events up to its time.
    served = [*(each for each in earlier if _identity(each) != _identity(request)), request]
    timeline = [ReplayedRequest(order, line, each) for order, each in enumerate(served)]
    for turn in replay.arrivals(timeline, replay.service.apply_events):
        replay.service.rerank([served[turn.order]])
    return request


def _only_match(
    path: Path, lines: Iterable[Line], request_id: str | None, number: int | None
) -> ReplayedRequest:
    matches: dict[object, ReplayedRequest] = {}
    ids: list[str] = []
    unnamed: list[ReplayedRequest] = []
    for turn in in_file_order(lines):
        if turn.request.request_id is None:
            unnamed = unnamed or [turn]
            continue
        ids.append(str(turn.request.request_id))
        is_wanted = request_id in (None, ids[-1]) and number in (None, turn.line.number)
        if is_wanted and len(matches) < _MOST_NAMED:
            matches.setdefault(_identity(turn.request), turn)
    if len(matches) > 1:
        raise _ambiguity(path, list(matches.values()), request_id)
    if not matches:
        guess = request_id and number is None and closest(request_id, ids)
        wanted = (f" {quoted(request_id)}" if request_id else "") + (f" on line {number}" if number else "")
        missing = f"{path}: has no request{wanted}" + (f": did you mean {guess}?" if guess else "")
        raise NotFound("\n".join([*(f"{turn.line.place}: {turn.request}" for turn in unnamed), missing]))
    return next(iter(matches.values()))


def _identity(request: Request | BadInput) -> object:
    if isinstance(request, BadInput):
        return request
    return request.owner, repeat_digest(request, request_digest(request))


def _ambiguity(path: Path, turns: list[ReplayedRequest], request_id: str | None) -> Ambiguous:
    if request_id is None:
        ids = ", ".join(str(turn.request.request_id) for turn in turns)
        return Ambiguous(f"{path}: has several requests: choose one with --request, such as {ids}")
    lines = ", ".join(str(turn.line.number) for turn in turns)
    return Ambiguous(f"{path}: several requests have that id: choose one with --line, such as {lines}")
