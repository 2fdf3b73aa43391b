"""One process's part in all goals. Requests read and change its accounts, and syncs share the changes."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from feedrank.engine.goals.accounts import ACCOUNT, GOAL_STATE, MOST_SLOTS, NEARLY_ALL, new_accounts, put_rows
from feedrank.engine.goals.counting import count_slate
from feedrank.jit import Array
from feedrank.messages.keys import id_key
from feedrank.rules.compile.plan import Plan
from feedrank.rules.model.rule_types.pace import Pace
from feedrank.state.keys import Keys
from feedrank.state.pacing import leases
from feedrank.state.pacing.awaited import Awaited, awaited_showing
from feedrank.state.pacing.counters import GROUP, part_of
from feedrank.state.pacing.goal import Goal
from feedrank.state.pacing.progress import Progress, progress_of
from feedrank.state.store import Store

_FIRST_SLOTS = 1024
_RENEWED_FOR_A_REQUEST, _RENEWED_WHEN_TENDED = 2, 200


class Charge(NamedTuple):
    """What one slate has added to the accounts."""

    goals: Array
    showings: Array
    awaits: Array
    opened: int  # how many periods had been opened by then


class _PlanGoals(NamedTuple):
    goals: list[Goal]
    awaits: Array  # whether each counts impressions
    awaits_none: Array


class Pacer:
    """Its time is that of the latest request, so that a replay gives the same slates each time."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self.store, self._keys, self._now = store, keys, -math.inf
        self.accounts = new_accounts(0, np.zeros(0, GOAL_STATE))
        self._goals: dict[int, Goal] = {}  # by salt, in the order of the accounts' states
        self._of_plan = WeakKeyDictionary[Plan, _PlanGoals]()
        self._cursor = self._unsynced_requests = self._opened = self._unreviewed_requests = 0

    @property
    def has_goals(self) -> bool:
        return bool(self._goals)

    def prepare(self, plan: Plan, now: float, may_sync: bool) -> None:
        """Before each request. It uses the store only in a new period, or if `tend` is overdue."""
        last, now = self._now, max(self._now, now)
        known = self._of_plan.get(plan)
        if known is None or any(now >= goal.period.end for goal in known.goals):
            known = self._of_plan[plan] = self._open(plan, now, may_sync)
        for goal in known.goals:
            if may_sync and not abs(now - goal.synced_for) < goal.sync_seconds:
                self._now = now if last == -math.inf else last
                self.sync(now)
        self._now = now

    def grow(self) -> None:
        self._rebuild(self._rows(), 4 * len(self.accounts.rows))

    def charge(self, plan: Plan, showings: list[int], is_followed: bool) -> tuple[Charge, list[Awaited]]:
        """`is_followed` says whether impressions can be matched with the slate. If not, it counts as seen."""
        goals, awaits, awaits_none = self._of_plan[plan]
        charge = Charge(
            plan.compiled.goals,
            np.array(showings, np.int64),
            awaits if is_followed else awaits_none,
            self._opened,
        )
        count_slate(self.accounts, *charge[:3], 1, True)
        self._unsynced_requests += 1
        return charge, [] if charge.awaits is awaits_none else list(self._awaited(goals, charge))

    def take_back(self, charge: Charge, may_be_stored: bool) -> None:
        """A slate that may be stored could still be served, so its part of the leases stays spent."""
        if charge.opened == self._opened:
            count_slate(self.accounts, *charge[:3], -1, not (may_be_stored or charge.awaits.any()))

    def tend(self, rules: Iterable[Pace], seconds_since_request: float) -> None:
        """Keeps requests from having to sync, and gives back the leases that others may need."""
        if ended := self._goals.keys() - {id_key(rule.identity) for rule in rules}:
            self._close(ended, may_sync=True)
        self._cursor = leases.list_some(self.accounts, self._cursor, _RENEWED_WHEN_TENDED)
        self.sync(self._now + seconds_since_request, leases.WITH_RETURNS)

    def close(self) -> None:
        self._close(set(self._goals), may_sync=True)

    def progress(self) -> list[Progress]:
        rows = self._rows()
        known = rows[rows["is_known"]]
        return [
            progress_of(goal, known[known["salt"] == salt], self._now) for salt, goal in self._goals.items()
        ]

    def sync(self, now: float | None = None, manner: int = leases.WHILE_SERVING) -> None:
        """One round trip, and one more for a goal that is new here. Without `now`, it only tops leases up."""
        for goal in list(self._goals.values()):
            if not goal.is_loaded:
                self._load(goal)
        accounts, goals = self.accounts, list(self._goals.values())
        if now is not None:
            self._release(now)
        self._cursor = leases.list_some(
            accounts, self._cursor, _RENEWED_FOR_A_REQUEST * self._unsynced_requests
        )
        slots, counters = leases.outgoing(accounts, manner)
        salts = accounts.rows["salt"][slots]
        order = [_in_parts(np.flatnonzero(salts == goal.salt), counters) for goal in goals]
        increments = [
            goal.outgoing(state, self._now) for goal, state in zip(goals, accounts.states, strict=True)
        ]
        for goal, own in zip(goals, order, strict=True):
            increments += goal.keys.group_increments(counters[own])
        replies = self.store.add(increments)
        sent = np.concatenate([slots[:0], *order])
        leases.absorb(
            accounts, slots[sent], counters[sent], np.frombuffer(b"".join(replies[len(goals) :]), GROUP)
        )
        for goal, state, reply in zip(goals, accounts.states, replies, strict=False):
            goal.absorb(state, reply)
            goal.synced_for = goal.synced_for if now is None else now
        self._unreviewed_requests += self._unsynced_requests
        self._unsynced_requests = 0
        if self._unreviewed_requests > len(accounts.rows) // 64:  # since it goes through them all
            self._review()

    def _release(self, now: float) -> None:
        for goal, state in zip(self._goals.values(), self.accounts.states, strict=True):
            state["elapsed"], state["syncs"] = goal.period.elapsed(now), state["syncs"] + 1
            while goal.holds and goal.holds[0][0] <= now:
                leases.refund(self.accounts, goal.salt, np.array(goal.holds.popleft()[1]))

    def _review(self) -> None:
        """Groups that could each be served may together be owed more than there is."""
        self._unreviewed_requests = 0
        for progress, state in zip(self.progress(), self.accounts.states, strict=True):
            unpaid = np.nansum(np.maximum(0, NEARLY_ALL * progress.owed - progress.delivered))
            state["is_overbooked"] = unpaid > progress.positions_to_come > 0

    def _awaited(self, goals: list[Goal], charge: Charge) -> Iterator[Awaited]:
        showings = charge.showings.reshape(-1, 3)
        for number in np.flatnonzero(charge.awaits).tolist():
            goal, own = goals[number], showings[showings[:, 0] == number].tolist()
            if own and goal.rule.max is not None:
                goal.holds.append((self._now + goal.hold_seconds, [group for _, group, _ in own]))
            for _, group, item in own:
                yield awaited_showing(goal, self.accounts, group, item, self._now)

    def _open(self, plan: Plan, now: float, may_sync: bool) -> _PlanGoals:
        rules = [rule for rule in plan.rules if isinstance(rule, Pace) and rule.name in plan.goals]
        starts = {id_key(rule.identity): rule.period_at(now).start for rule in rules}
        if ended := {
            salt
            for salt, goal in self._goals.items()
            if starts.get(salt, goal.period.start) != goal.period.start
        }:
            self._close(ended, may_sync)
        for rule, salt in zip(rules, starts, strict=True):
            if salt in self._goals:
                self._goals[salt].follow(rule, now)
                continue
            self._goals[salt], self._opened = Goal(rule, self._keys, now), self._opened + 1
            states = np.concatenate((self.accounts.states, np.zeros(1, GOAL_STATE)), dtype=GOAL_STATE)
            self._goals[salt].open(states[-1])
            self._rebuild(self._rows(), states=states)
        awaits, awaits_none = (
            np.array([rule.count == "impressions" for rule in rules]),
            np.zeros(len(rules), np.bool_),
        )
        return _PlanGoals(
            [self._goals[salt] for salt in starts], awaits if awaits.any() else awaits_none, awaits_none
        )

    def _close(self, salts: set[int], may_sync: bool) -> None:
        if may_sync and salts:
            self._rebuild(self._with_leases_listed(salts))
            self.sync(manner=leases.FOR_GOOD)
        rows, states = self._rows(), self.accounts.states
        self._goals = {salt: goal for salt, goal in self._goals.items() if salt not in salts}
        self._of_plan.clear()
        self._rebuild(
            rows[~np.isin(rows["salt"], list(salts))], states=states[~np.isin(states["salt"], list(salts))]
        )

    def _with_leases_listed(self, salts: set[int]) -> Array:
        rows = self._rows()
        rows["is_listed"] |= (rows["lease"] > 0) & np.isin(rows["salt"], list(salts))
        return rows

    def _load(self, goal: Goal) -> None:
        counters = goal.load(self.store)
        loaded = np.zeros(len(counters), ACCOUNT)
        for name in ("key", "delivered", "offset", "taken", "least", "most", "example"):
            loaded[name] = counters[name]
        loaded["sent_delivered"], loaded["sent_offset"] = loaded["delivered"], loaded["offset"]
        loaded["salt"], loaded["is_known"] = goal.salt, True
        self._rebuild(np.concatenate((self._rows(), loaded), dtype=ACCOUNT))

    def _rows(self) -> Array:
        rows: Array = self.accounts.rows[self.accounts.rows["key"] != 0]
        return rows

    def _rebuild(self, rows: Array, slots: int = _FIRST_SLOTS, states: Array | None = None) -> None:
        slots = min(MOST_SLOTS, max(slots, 1 << (2 * len(rows)).bit_length()))
        self.accounts = new_accounts(slots, self.accounts.states if states is None else states)
        put_rows(self.accounts, rows)


def _in_parts(indices: Array, counters: Array) -> Array:
    ordered: Array = indices[np.argsort(part_of(counters["key"][indices]), kind="stable")]
    return ordered
