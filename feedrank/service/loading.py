"""Bulk loading of items and events from files."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

from feedrank.messages import BadInput, Event, decode_event, decode_item
from feedrank.service.files import Line, OnRefusal, decode_lines
from feedrank.service.service import Service

_AT_ONCE = 2000


def read_events(path: Path, on_refusal: OnRefusal) -> Iterator[tuple[Line, Event]]:
    return decode_lines(path, lambda data, format: decode_event(data, format, time.time()), on_refusal)


def load_items(service: Service, path: Path, on_refusal: OnRefusal) -> Iterator[int]:
    """Loads as it is iterated, and yields how many each step applied."""
    return apply_all(decode_lines(path, decode_item, on_refusal), service.apply_items, on_refusal)


def load_events(service: Service, path: Path, on_refusal: OnRefusal) -> Iterator[int]:
    return apply_all(read_events(path, on_refusal), service.apply_events, on_refusal)


def apply_all[Decoded](
    messages: Iterable[tuple[Line, Decoded]],
    apply: Callable[[Sequence[Decoded]], list[BadInput | None]],
    on_refusal: OnRefusal,
) -> Iterator[int]:
    for part in batched(messages, _AT_ONCE, strict=False):
        refusals = apply([message for _, message in part])
        for (line, _), refusal in zip(part, refusals, strict=True):
            if refusal:
                on_refusal(line, refusal)
        yield refusals.count(None)
