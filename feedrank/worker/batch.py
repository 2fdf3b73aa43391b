"""What one fetch brought."""

import heapq
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import attrgetter
from typing import Any

from feedrank.formats.records import Record


class Ownership(Enum):
    """Set by the consumer's thread."""

    OWNED = auto()
    REVOKED = auto()  # the group wants the partitions back, and waits for this batch
    LOST = auto()  # it has stopped waiting


class Course(Enum):
    """How outages have affected a batch."""

    NORMAL = auto()
    HELD = auto()  # it waited for one to end, so a backlog may have built up
    DEGRADED = auto()  # it goes on without the store, so its items and events must be read again
    RECOVERED = auto()  # it was degraded, and the store has come back since


@dataclass
class FetchedBatch:
    by_partition: dict[Any, list[Record]] = field(default_factory=dict)
    # What to commit once every record is dealt with.
    positions: dict[Any, Any] = field(default_factory=dict)
    ownership: Ownership = Ownership.OWNED
    course: Course = Course.NORMAL

    def records(self, topic: str) -> list[Record]:
        """Oldest first, keeping each partition's own order."""
        runs = [records for partition, records in self.by_partition.items() if partition.topic == topic]
        if len(runs) < 2:
            return runs[0] if runs else []
        return list(heapq.merge(*runs, key=attrgetter("timestamp")))
