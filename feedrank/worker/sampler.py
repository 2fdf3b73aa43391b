"""Chooses the requests that `feedrank rules` tries new rules on."""

import random
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from feedrank.messages import Request, pack
from feedrank.state.request_sample import SLOTS, RequestSample
from feedrank.state.store import StoreUnavailable

INTERVAL_SECONDS = 10  # for each surface, so that a small one is in the sample too
_AT_THE_START = 50  # taken as they come, so that a new feed soon has a sample
_MOST_SURFACES = 20
_LARGEST_BYTES = 2**19


class Sampler:
    def __init__(self, sample: RequestSample) -> None:
        self._sample, self._slot, self._credit = sample, random.randrange(SLOTS), _AT_THE_START
        self._taken, self._due_at = set[str | None](), 0.0

    def offer(self, requests: Iterable[Request]) -> None:
        if time.monotonic() >= self._due_at:
            self._taken, self._due_at = set(), time.monotonic() + INTERVAL_SECONDS
        chosen = {}
        for request in requests:
            is_wanted = self._credit > 0 or (
                request.surface not in self._taken and len(self._taken) < _MOST_SURFACES
            )
            if is_wanted and request.personalize and len(request.candidates.packed) <= _LARGEST_BYTES:
                self._taken.add(request.surface)
                self._slot, self._credit = self._slot + 1, self._credit - 1
                with suppress(ValueError, RecursionError):
                    chosen[self._slot] = _anonymous(request, self._slot)
        if chosen:
            with suppress(StoreUnavailable):  # the next batch will meet the outage
                self._sample.put(chosen)


def _anonymous(request: Request, number: int) -> bytes:
    names = {
        str(each) for each in (request.user_id, request.session_id, request.request_id) if each is not None
    }
    candidates = msgspec.msgpack.decode(request.candidates.packed)
    return pack(
        {
            "request_id": number,
            "surface": request.surface,
            "size": request.size,
            "page": request.page,
            "context": _without(names, request.context),
            "candidates": [
                {key: value for key, value in each.items() if key != "payload"} for each in candidates
            ],
        }
    )


def _without(names: set[str], context: dict[str, object]) -> dict[str, object]:
    return {
        key: _without(names, value) if isinstance(value, dict) else value
        for key, value in context.items()
        if not (isinstance(value, str) and value in names) and key not in ("user_id", "session_id")
    }
