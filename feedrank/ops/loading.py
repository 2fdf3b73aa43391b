"""Bulk loading of items and events from files.

A file's messages count as received when the file was written, not when it is read. So reading it again
changes nothing, and an old file does not undo what has happened since.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

from feedrank.formats.files import STANDARD_INPUT, Line, OnRefusal, decode_lines, files_in
from feedrank.messages import BadInput, Event, Format, ItemUpdate, decode_event, decode_item
from feedrank.messages.item import NO_OFFSET, Origin, withdrawal_in
from feedrank.ops.progress import Progress
from feedrank.service.service import Service

_AT_ONCE = 2000


def _times_of(path: Path) -> tuple[float, float]:
    """(when it was written, by its own account; when it came here, which cannot be set back)"""
    now = time.time()
    if path == STANDARD_INPUT or not (path.is_file() or path.is_dir()):
        return now, now
    statuses = [each.stat() for each in files_in(path)]
    written_at = max(each.st_mtime for each in statuses)
    return min(now, written_at), min(now, max(written_at, *(each.st_ctime for each in statuses)))


def read_events(path: Path, on_refusal: OnRefusal) -> Iterator[tuple[Line, Event]]:
    _, received_at = _times_of(path)
    return decode_lines(
        path, "events", lambda data, format: decode_event(data, format, received_at), on_refusal
    )


def load_items(
    service: Service,
    path: Path,
    on_refusal: OnRefusal,
    progress: Progress,
    on_item: Callable[[ItemUpdate], object] = lambda update: None,
) -> int:
    """Returns how many it applied. `on_item` is called with each update, once that has been tried."""
    written_at, received_at = _times_of(path)

    withdrawals: list[ItemUpdate] = []  # in rows that are refused

    def dated(update: ItemUpdate) -> ItemUpdate:
        update.origin, update.is_from_the_past = Origin(NO_OFFSET, int(written_at * 1000)), True
        return update

    def decode(data: bytes, format: Format) -> ItemUpdate:
        try:
            return dated(decode_item(data, format, received_at))
        except BadInput:
            if (withdrawal := withdrawal_in(data, format, received_at)) and withdrawal.id:
                withdrawals.append(dated(withdrawal))
            raise

    def apply(updates: Sequence[ItemUpdate]) -> list[BadInput | None]:
        refusals = service.apply_items(updates)
        for update in updates:
            on_item(update)
        return refusals

    applied = apply_all(progress(decode_lines(path, "items", decode, on_refusal), "items"), apply, on_refusal)
    service.apply_items(withdrawals)
    return applied


def apply_all[Decoded](
    messages: Iterable[tuple[Line, Decoded]],
    apply: Callable[[Sequence[Decoded]], list[BadInput | None]],
    on_refusal: OnRefusal,
) -> int:
    applied = 0
    for part in batched(messages, _AT_ONCE, strict=False):
        for (line, _), refusal in zip(part, apply([message for _, message in part]), strict=True):
            applied += refusal is None
            if refusal:
                on_refusal(line, refusal)
    return applied
