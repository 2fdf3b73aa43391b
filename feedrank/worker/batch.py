"""What one fetch brought."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Protocol

type Headers = Sequence[tuple[str, bytes | None]]


class Record(Protocol):
    """A Kafka record as it was read. `timestamp` is in milliseconds, and -1 if the producer gave none."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass
class Batch:
    by_partition: dict[Any, list[Record]] = field(default_factory=dict)
    # What to commit once every record is dealt with.
    positions: dict[Any, Any] = field(default_factory=dict)
    # Set by the consumer's thread when the group asks for the partitions back, and when it stops waiting.
    revoked: bool = False
    lost: bool = False
    # Set when an outage held the batch up.
    delayed: bool = False
    # Set when it went on without the store, so that its items and events must be read again.
    degraded: bool = False

    def records(self, topic: str) -> list[Record]:
        """Oldest first, keeping each partition's own order."""
        runs = [records for partition, records in self.by_partition.items() if partition.topic == topic]
        if len(runs) < 2:
            return runs[0] if runs else []
        return list(heapq.merge(*runs, key=attrgetter("timestamp")))
