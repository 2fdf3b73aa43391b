"""One `pace` in one period."""

import math
from collections import deque

import numpy as np

from feedrank.engine.goals.counting import LAST_STRETCH
from feedrank.jit import Array
from feedrank.messages.keys import id_key
from feedrank.rules.model.rule_types.pace import Pace
from feedrank.rules.model.rule_types.quota import Share
from feedrank.state.keys import Keys
from feedrank.state.pacing.counters import CLOCKS, GROUP, SLOTS, TRAFFIC, PeriodKeys
from feedrank.state.pacing.forecast import Traffic, requests_to_come
from feedrank.state.store import Increments, Store

_SYNCS_IN_A_PERIOD, _LEAST_SYNC_SECONDS = 2000, 2.0
_LONGEST_HOLD_SECONDS, _HOLDS_IN_A_PERIOD = 600.0, 20
_KEPT_AFTER_A_PERIOD = 86400


class Goal:
    """A state is this goal's record among the accounts'."""

    def __init__(self, rule: Pace, keys: Keys, now: float) -> None:
        self.salt, self.is_loaded, self.synced_for = id_key(rule.identity), False, -math.inf
        self.follow(rule, now)
        length = rule.over.seconds if self.period.end < math.inf else (rule.ends or now) - self.period.start
        self.lifetime = math.ceil(2 * length + _KEPT_AFTER_A_PERIOD)  # the next period's forecast reads it
        self.keys = PeriodKeys(keys, self.salt, self.period.start, self.lifetime)
        self._earlier_key = keys.pace(
            self.salt, rule.period_at(self.period.start - 1).start, len(self.keys.groups)
        )
        self.traffic, self._earlier, self._first_unsynced_slot = Traffic(), Traffic(), 0
        self._sent: tuple[float, ...] = 0.0, 0.0, 0.0, 0.0
        self.holds = deque[
            tuple[float, list[int]]
        ]()  # (until when, the groups of showings that await impressions)

    def follow(self, rule: Pace, now: float) -> None:
        """An edited rule keeps its counts."""
        self.rule, self.period = rule, rule.period_at(now)
        self.sync_seconds = max(_LEAST_SYNC_SECONDS, self.period.due_seconds / _SYNCS_IN_A_PERIOD)
        self.hold_seconds = min(_LONGEST_HOLD_SECONDS, self.period.due_seconds / _HOLDS_IN_A_PERIOD)

    def open(self, state: np.void) -> None:
        state["salt"], state["remaining"] = self.salt, 1 / LAST_STRETCH
        state["min_is_share"], state["max_is_share"] = (
            isinstance(b, Share) for b in (self.rule.min, self.rule.max)
        )

    def load(self, store: Store) -> Array:
        """Returns the groups' counters."""
        *groups, traffic, earlier = store.counters([*self.keys.groups, self.keys.traffic, self._earlier_key])
        self.traffic = Traffic(traffic)
        self._earlier = Traffic(earlier if self._earlier_key != self.keys.traffic else b"")
        self.is_loaded = True
        return np.frombuffer(b"".join(groups), GROUP)

    def outgoing(self, state: np.void, last_request_at: float) -> Increments:
        """It also asks about the slots that other workers may have added to since the last sync."""
        totals = tuple(float(state[name]) for name in ("requests", "positions", "clock", "share_clock"))
        requests, positions, clock, share_clock = (
            now - then for now, then in zip(totals, self._sent, strict=True)
        )
        self._sent, elapsed = totals, self.period.elapsed(last_request_at)
        own = _slot_at(elapsed)
        last = max(own, _slot_at(state["elapsed"]))
        counters = [
            (slot, *((requests, positions, requests * elapsed) if slot == own else (0, 0, 0)), math.inf, b"")
            for slot in range(min(own, self._first_unsynced_slot), last + 1)
        ]
        self._first_unsynced_slot = max(0, last - 1)
        return self.keys.traffic_increments(
            np.array([*counters, (CLOCKS, clock, share_clock, 0, 0, b"")], TRAFFIC)
        )

    def absorb(self, state: np.void, reply: bytes) -> None:
        self.traffic.update(reply)
        self._sent = self.traffic.requests, self.traffic.positions, *self.traffic.clocks
        state["requests"], state["positions"], state["clock"], state["share_clock"] = self._sent
        state["remaining"] = max(self.to_come(state["elapsed"]), LAST_STRETCH * self.traffic.requests)

    def to_come(self, elapsed: float) -> float:
        return requests_to_come(self.traffic, self._earlier, elapsed, 1 / self.period.due_seconds)


def _slot_at(elapsed: float) -> int:
    return min(SLOTS - 1, int(elapsed * SLOTS))
