"""How many requests are still to come in a period, from those of this one and of the one before."""

import numpy as np

from feedrank.jit import Array
from feedrank.state.pacing.counters import CLOCKS, SLOTS, TRAFFIC

_RECENT = 3 / SLOTS
_FEW_REQUESTS = 30  # fewer say little about how two periods differ
_EDGES = np.linspace(0, 1, SLOTS + 1)


class Traffic:
    """One period's. Times are shares of the period."""

    def __init__(self, stored: bytes = b"") -> None:
        self.slots, self.clocks = np.zeros(SLOTS, TRAFFIC), (0.0, 0.0)
        self.update(stored)

    def update(self, stored: bytes) -> None:
        for counter in np.frombuffer(stored, TRAFFIC):
            if counter["slot"] == CLOCKS:
                self.clocks = float(counter["requests"]), float(counter["positions"])
            else:
                self.slots[counter["slot"]] = counter
        self._sums: Array = np.concatenate(([0.0], self.slots["requests"].cumsum()))
        self.requests, self.positions = float(self._sums[-1]), float(self.slots["positions"].sum())

    def began(self, now: float) -> float:
        """When counting started, which is late for a new rule. The first slot's mean time shows that."""
        if not self.requests > 0:
            return now
        first = int((self._sums > 0).argmax()) - 1
        mean = self.slots["times"][first] / self.slots["requests"][first]
        return float(min(now, max(first / SLOTS, 2 * mean - min(now, (first + 1) / SLOTS))))

    def between(self, start: float, end: float) -> float:
        return float(np.interp(end, _EDGES, self._sums) - np.interp(start, _EDGES, self._sums))


def requests_to_come(today: Traffic, before: Traffic, now: float, shortest: float) -> float:
    """`shortest` is the least time over which a rate is taken."""
    began = today.began(now)
    rate = (today.requests + 1) / (now - began + shortest)
    recently = np.floor((now - _RECENT) * SLOTS) / SLOTS
    if recently > began:  # the lower rate, since it is cheaper to finish early than to catch up late
        rate = min(rate, (today.between(recently, 1) + 1) / (now - recently))
    known_from = before.began(1.0)
    compared_from = min(now, max(began, known_from))
    seen = today.between(compared_from, 1) if compared_from > began else today.requests
    growth = (seen * (compared_from < now) + _FEW_REQUESTS) / (
        before.between(compared_from, now) + _FEW_REQUESTS
    )
    to_come = rate * max(0.0, known_from - now) + growth * before.between(max(now, known_from), 1)
    return float(max(1.0, to_come, rate * min(1 - now, 1 / SLOTS) / 2))
