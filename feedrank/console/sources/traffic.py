"""The requests that rules are previewed on, from a file or from the workers' sample."""

import hashlib
import threading
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from feedrank.console.errors import Refused
from feedrank.console.sources.catalogue import Catalogue
from feedrank.formats.files import Line, OnRefusal, read_lines
from feedrank.messages import BadInput, Request, pack
from feedrank.ops.explain.finding import is_among, serve_earlier
from feedrank.ops.progress import Progress
from feedrank.ops.replay import Replay, in_file_order
from feedrank.ops.review.live_data import LiveCatalogue, LiveData
from feedrank.rules import Rules, load_rules
from feedrank.service import Service

MOST_HELD = 2000
_FRESH_SECONDS = 5
_NO_LINE = Line(Path(), 0, b"", "json")


class SampledTraffic:
    """Its requests have no user, and come as if now."""

    count = None  # of a file's lines

    def __init__(self, live: LiveData) -> None:
        self._live, self._turn = live, threading.Lock()
        self._current: dict[str, Request] = {}
        self._held: dict[str, Request] = {}  # also those that workers have replaced, but a page still shows
        self._read_at = -float("inf")

    def requests(self) -> dict[str, Request]:
        with self._turn:
            if not self._current or time.monotonic() - self._read_at > _FRESH_SECONDS:
                self._current = {_key_of(each): each for each in self._live.requests()}
                self._held = dict(list((self._held | self._current).items())[-MOST_HELD:])
                self._read_at = time.monotonic()
            return self._current

    def request(self, key: str) -> Request:
        if (found := self._held.get(key) or self.requests().get(key)) is None:
            raise Refused("The workers' sample no longer has that request. Choose another.")
        return replace(found, now=time.time(), history_time=time.time())

    def prepared(
        self, rules: Rules, catalogue: Catalogue, request: Request, at: float | None
    ) -> tuple[Service, Request]:
        replay = _replay(rules, catalogue)
        return replay.service, serve_earlier(replay, [], request, _NO_LINE, at)


class RecordedTraffic:
    """The last requests of a file, in the order in which `feedrank rerank` serves them."""

    def __init__(
        self, path: Path | None, events: Path | None, on_refusal: OnRefusal, progress: Progress
    ) -> None:
        self._events = Replay(load_rules(None), None, events, on_refusal, progress).events
        held, self.count = deque[tuple[str, Request]](maxlen=MOST_HELD), 0
        for turn in progress(in_file_order(read_lines(path, "requests") if path else ()), "requests"):
            self.count += 1
            if isinstance(turn.request, BadInput):
                on_refusal(turn.line, turn.request)
            else:
                held.append((str(turn.order), turn.request))
        self._requests = dict(sorted(held, key=lambda each: each[1].now) if events else held)

    def requests(self) -> dict[str, Request]:
        """Newest first."""
        return dict(reversed(self._requests.items()))

    def request(self, key: str) -> Request:
        if key not in self._requests:
            raise Refused("The file has no such request. Choose another.")
        return self._requests[key]

    def prepared(
        self, rules: Rules, catalogue: Catalogue, request: Request, at: float | None
    ) -> tuple[Service, Request]:
        """A service that has served what came before the request, as `feedrank explain` does."""
        replay, held = _replay(rules, catalogue), list(self._requests.values())
        owners = {request.owner} if request.owner else set[str]()
        owners |= {each.visitor for each in held if each.owner in owners and each.visitor}
        # Other users' events reach this slate only through the counts that exploration reads.
        explores = any(layer.exploration for _, layer in rules.layers)
        replay.events = [pair for pair in self._events if explores or pair[1].owner in owners]
        place = next((index for index, each in enumerate(held) if each is request), None)
        before = [each for each in held if each.now <= request.now] if place is None else held[:place]
        earlier = [replace(each) for each in before if is_among(each, owners)]
        return replay.service, serve_earlier(replay, earlier, request, _NO_LINE, at)


def _replay(rules: Rules, catalogue: Catalogue) -> Replay:
    return Replay(rules, None, None, lambda line, refusal: None, store=LiveCatalogue(catalogue))


def _key_of(request: Request) -> str:
    named = pack([request.request_id, request.surface, request.context])
    return hashlib.blake2b(named + request.candidates.packed, digest_size=8).hexdigest()
