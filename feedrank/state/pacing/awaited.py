"""Showings that count toward a goal only once their impression comes. Each is kept with its user until then.

The impression takes it away, in the same write as the user's history, so it counts at most once.
"""

import math
import struct
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from feedrank.engine.goals.accounts import Accounts, showing_credit
from feedrank.state.keys import Keys
from feedrank.state.pacing.counters import GROUP, PeriodKeys, part_of
from feedrank.state.pacing.goal import Goal
from feedrank.state.store import STAMP_BYTES, Increments, Store
from feedrank.state.users.user import User

AWAITED_SECONDS = 86400
MOST_AWAITED = 500
_CLOCK_SKEW_SECONDS = 60


class Awaited(NamedTuple):
    item: int
    served_at: int
    salt: int
    period_start: int
    lifetime: int  # of the period's keys
    group: int
    credit: float  # what it adds to the group's offset


_PACKED = struct.Struct("<qIqIIqf")


def awaited_showing(goal: Goal, accounts: Accounts, group: int, item: int, now: float) -> Awaited:
    credit = showing_credit(accounts, goal.salt)
    return Awaited(
        item, max(0, int(now)), goal.salt, max(0, int(goal.period.start)), goal.lifetime, group, credit
    )


def remember(user: User, added: list[Awaited]) -> None:
    recent = [each for each in _stored(user) if each.served_at + AWAITED_SECONDS > added[0].served_at]
    _save(user, (recent + added)[-MOST_AWAITED:])


def take_seen(user: User, impressions: Iterable[tuple[int, float]]) -> list[Awaited]:
    """Each (item, time) stands for the latest showing of that item, under every goal that counts it."""
    waiting, seen = _stored(user), list[Awaited]()
    for item, time in impressions if waiting else ():
        fitting = [
            each for each in waiting if each.item == item and each.served_at <= time + _CLOCK_SKEW_SECONDS
        ]
        for showing in {each.salt: each for each in fitting}.values():
            waiting.remove(showing)
            seen.append(showing)
    if seen:
        _save(user, waiting)
    return seen


def count_seen(store: Store, keys: Keys, seen: Iterable[Awaited]) -> None:
    increments = list[Increments]()
    for period, showings in groupby(sorted(seen, key=_period_of), _period_of):
        totals: dict[int, tuple[int, float]] = {}
        for each in showings:
            count, credit = totals.get(each.group, (0, 0.0))
            totals[each.group] = count + 1, credit + each.credit
        rows = [(group, count, credit, count, math.inf, 0, 0, 0) for group, (count, credit) in totals.items()]
        counters = np.array(rows, GROUP)
        increments += PeriodKeys(keys, *period).group_increments(
            counters[np.argsort(part_of(counters["key"]))]
        )
    store.add(increments)


def _period_of(showing: Awaited) -> tuple[int, int, int]:
    return showing.salt, showing.period_start, showing.lifetime


def _stored(user: User) -> list[Awaited]:
    return list(map(Awaited._make, _PACKED.iter_unpack((user.read(user.keys.awaited) or b"")[STAMP_BYTES:])))


def _save(user: User, showings: list[Awaited]) -> None:
    user.replace(user.keys.awaited, b"".join(_PACKED.pack(*each) for each in showings), AWAITED_SECONDS)
