"""The records of one partition that have been fetched and not yet handled."""

from collections import deque
from itertools import islice
from typing import Any

from feedrank.worker.kafka.clients import Place

# What a message takes in memory beyond its value.
MESSAGE_BYTES = 400


class Backlog:
    """In order of offset: records that were read again, a gap, and records that were kept.

    Items and events are fetched as fast as they come, to be scanned for urgent ones. If too many pile up,
    those that have been scanned are dropped. That leaves the gap, which is read again when its turn comes.
    """

    def __init__(self, place: Place, start: int) -> None:
        self.place = place
        self.next = start  # the offset to fetch; negative until it is known
        self.reread: deque[Any] = deque()
        self.gap = range(0)
        self.kept: deque[Any] = deque()
        self.kept_bytes = 0
        self.unscanned = 0  # how many of the last that were kept

    @property
    def is_empty(self) -> bool:
        return not (self.kept or self.reread or self.gap)

    @property
    def ready(self) -> deque[Any]:
        """The messages that are next in turn."""
        return self.reread if self.reread or self.gap else self.kept

    @property
    def handled(self) -> int:
        """Every record before this offset is."""
        if ready := self.ready:
            return int(ready[0].offset())
        return self.gap.start if self.gap else self.next

    @property
    def scanned(self) -> int:
        return int(self.kept[-self.unscanned].offset()) if self.unscanned else self.next

    def unscanned_messages(self) -> list[Any]:
        return list(islice(reversed(self.kept), self.unscanned))[::-1]

    def pop(self) -> None:
        if self.reread:
            self.reread.popleft()
            return
        self.kept_bytes -= len(self.kept.popleft()) + MESSAGE_BYTES
        if self.unscanned > len(self.kept):
            self.unscanned -= 1

    def drop_kept(self) -> None:
        """Only once they are all scanned."""
        if self.kept:
            self.gap = range(
                self.gap.start if self.gap else self.kept[0].offset(), self.kept[-1].offset() + 1
            )
            self.kept.clear()
            self.kept_bytes = 0
