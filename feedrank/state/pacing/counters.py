"""How a goal's period is laid out in the store's counters."""

import math
from collections.abc import Iterator

import numpy as np

from feedrank.jit import Array
from feedrank.state.keys import Keys
from feedrank.state.store import Increments

# A group's counter. `granted` is a ceiling on the way in. Its note holds the rest.
GROUP = np.dtype(
    [("key", "<i8")]
    + [(name, "<f8") for name in ("delivered", "offset", "taken", "granted", "least", "most")]
    + [("example", "<i8")]
)
# One for each slot of the period, with the sum of the shares of it at which its requests came.
TRAFFIC = np.dtype(
    [
        ("slot", "<i8"),
        ("requests", "<f8"),
        ("positions", "<f8"),
        ("times", "<f8"),
        ("ceiling", "<f8"),
        ("note", "V24"),
    ]
)
CLOCKS = -1  # the slot whose first two sums are the goal's clocks
SLOTS = 96
PARTS = 32  # so that no key is hot, and the last part after them holds the traffic


class PeriodKeys:
    def __init__(self, keys: Keys, salt: int, start: float, lifetime: float) -> None:
        self.groups = [keys.pace(salt, start, part) for part in range(PARTS)]
        self.traffic, self._lifetime = keys.pace(salt, start, PARTS), math.ceil(lifetime)

    def group_increments(self, counters: Array) -> Iterator[Increments]:
        """`counters` must be in the order of their parts."""
        packed, first = counters.tobytes(), 0
        for part, count in enumerate(np.bincount(part_of(counters["key"])).tolist()):
            if count:
                last = first + count * GROUP.itemsize
                yield Increments(self.groups[part], packed[first:last], self._lifetime)
                first = last

    def traffic_increments(self, counters: Array) -> Increments:
        return Increments(self.traffic, counters.tobytes(), self._lifetime)


def part_of(keys: Array) -> Array:
    return keys >> 32 & (PARTS - 1)
