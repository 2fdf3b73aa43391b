"""Bulk loading of items and events from files.

A file's messages count as received when the file was written, not when it is read. So reading it again
changes nothing, and an old file does not undo what has happened since.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

from feedrank.messages import BadInput, Event, Format, ItemUpdate, decode_event, decode_item
from feedrank.messages.item import NO_OFFSET, Origin
from feedrank.service.files import STANDARD_INPUT, Line, OnRefusal, decode_lines
from feedrank.service.service import Service

_AT_ONCE = 2000


def _times_of(path: Path) -> tuple[float, float]:
    """(when it was written, by its own account; when it came here, which cannot be set back)"""
    now = time.time()
    if path == STANDARD_INPUT or not path.is_file():
        return now, now
    status = path.stat()
    return min(now, status.st_mtime), min(now, max(status.st_mtime, status.st_ctime))


def read_events(path: Path, on_refusal: OnRefusal) -> Iterator[tuple[Line, Event]]:
    _, received_at = _times_of(path)
    return decode_lines(path, lambda data, format: decode_event(data, format, received_at), on_refusal)


def read_items(path: Path, on_refusal: OnRefusal) -> Iterator[tuple[Line, ItemUpdate]]:
    written_at, received_at = _times_of(path)
    origin = Origin(NO_OFFSET, int(written_at * 1000))

    def decode(data: bytes, format: Format) -> ItemUpdate:
        update = decode_item(data, format, received_at)
        update.origin, update.is_from_the_past = origin, True
        return update

    return decode_lines(path, decode, on_refusal)


def load_items(service: Service, path: Path, on_refusal: OnRefusal) -> Iterator[int]:
    """Loads as it is iterated, and yields how many each step applied."""
    return apply_all(read_items(path, on_refusal), service.apply_items, on_refusal)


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
