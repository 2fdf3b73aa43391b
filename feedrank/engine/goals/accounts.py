"""What one process knows of each goal, and of each group under it, in the current period.

A group's price comes from dual descent. Each request raises it by what the group is still owed for each
request that remains, and each showing lowers it. Summed over the period, that is

    offset + owed * clock - delivered * clock,    where each request adds 1 / remaining to the clock.

So a request need not touch the groups that it does not show, and workers can share all of it by adding.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, inline, kernel
from feedrank.jit.keys import mix

ACCOUNT = np.dtype(
    [("key", np.int64)]  # 0 in an empty slot
    + [(name, np.float64) for name in ("delivered", "offset", "least", "most")]  # NaN for no such bound
    + [("visit", np.int64), ("offered", np.int64), ("first_request", np.int64)]  # for its rate of supply
    + [("example", np.int64)]  # the key of one of its items, by which a report can name it
    + [("salt", np.int64)]  # of its goal
    + [("taken", np.float64)]  # of its allowance, by all workers, their leases included
    + [("sent_delivered", np.float64), ("sent_offset", np.float64)]  # as the store last had them
    + [("lease", np.int64)]  # showings that this worker may give. Under a percentage, minus those it gave
    + [("members", np.int16), ("used", np.uint16)]  # in the last request; of the lease, since the last sync
    + [("refund", np.int32), ("used_at", np.int32)]
    + [(name, np.bool_) for name in ("is_known", "is_listed", "is_restrained")],  # a preview makes none known
    align=True,
)
# The first four are totals of all workers, with this one's since the last sync.
GOAL_STATE = np.dtype(
    [(name, np.float64) for name in ("requests", "positions", "clock", "share_clock")]
    + [(name, np.float64) for name in ("own_positions", "remaining", "elapsed")]
    + [(name, np.int64) for name in ("salt", "visit", "sightings", "syncs")]
    + [(name, np.bool_) for name in ("min_is_share", "max_is_share", "is_overbooked")],
    align=True,
)
LISTED, USED, FIRST_LISTED = range(3)
NEARLY_ALL = 0.85  # a goal of which this much is within reach is pursued in full
MOST_SLOTS = 2**21  # half of them may be used

# A price is _SOFTNESS * (e^z - 1), so that its steps suit prices of 0.01 as well as of 1.
_SOFTNESS, _OPENING, _STEP, _STEP_FALLS_WITH_OWED = 0.035, 1.5, 0.28, 0.55
_HEAD_START = 0.1  # how far ahead of the clock a max may be spent


class Accounts(NamedTuple):
    rows: Array  # by open addressing
    states: Array
    changed: Array  # the counts LISTED and USED, and then the slots of the rows to sync


class AccountsFull(Exception):
    """Raised by compiled code."""


def new_accounts(slots: int, states: Array) -> Accounts:
    return Accounts(np.zeros(slots, ACCOUNT), states, np.zeros(FIRST_LISTED + slots // 2, np.int64))


@kernel
def group_key(salt: int, value: int) -> int:
    return mix(salt, value)


@inline
def state_of(accounts: Accounts, salt: int) -> int:
    found = -1
    for number in range(len(accounts.states)):
        found = number if accounts.states[number].salt == salt else found
    return found


@inline
def slot_for(accounts: Accounts, key: int, salt: int) -> int:
    """Opens an account if need be. Gives -1 past the limit."""
    rows, mask = accounts.rows, (len(accounts.rows) - 1) & 0x7FFFFFFF
    slot = key & mask
    while (rows[slot].key != key) & (rows[slot].key != 0):
        slot = (slot + 1) & mask
    if rows[slot].key == 0:
        if 2 * accounts.changed[USED] >= len(rows):
            if len(rows) < MOST_SLOTS:
                raise AccountsFull
            return -1
        accounts.changed[USED] += 1
        rows[slot].key, rows[slot].salt = key, salt
    return slot


@inline
def list_for_sync(accounts: Accounts, slot: int) -> None:
    if not accounts.rows[slot].is_listed:
        accounts.rows[slot].is_listed = True
        accounts.changed[FIRST_LISTED + accounts.changed[LISTED]] = slot
        accounts.changed[LISTED] += 1


@kernel
def put_rows(accounts: Accounts, rows: Array) -> None:
    for index in range(len(rows)):
        slot = slot_for(accounts, rows[index].key, rows[index].salt)
        if slot >= 0:
            accounts.rows[slot] = rows[index]
            accounts.rows[slot].is_listed = False
            if rows[index].is_listed:
                list_for_sync(accounts, slot)


@inline
def positions_expected(states: Array, goal: int, span: int) -> float:
    """In the whole period."""
    return float(states[goal].positions + states[goal].remaining * span)


@inline
def step_weight(states: Array, goal: int) -> float:
    """Steps are long at first, to find the price, and again at the end, to land on the goal."""
    done = states[goal].requests / (states[goal].requests + states[goal].remaining)
    return float(1 / np.sqrt((done + 0.003) * (1.02 - done)))


@kernel
def showing_credit(accounts: Accounts, salt: int) -> float:
    """What a showing adds to its group's offset, so that the pressure falls by one step."""
    goal = state_of(accounts, salt)
    return float(accounts.states[goal].clock - step_weight(accounts.states, goal))


@inline
def step_for(owed: float) -> float:
    return float(_STEP / max(1.0, owed) ** _STEP_FALLS_WITH_OWED)


@inline
def pressure_of(accounts: Accounts, goal: int, slot: int) -> float:
    """In weighted showings."""
    state, row = accounts.states[goal], accounts.rows[slot]
    owed = row.least * (state.share_clock if state.min_is_share else state.clock)
    return float(row.offset + owed - row.delivered * state.clock)


@inline
def price_at(pressure: float, step: float, max_lift: float) -> float:
    exponent = _OPENING + step * pressure
    return float(min(max_lift, _SOFTNESS * (np.exp(exponent) - 1))) if exponent > 0 else 0.0


@inline
def pressure_at(price: float, step: float) -> float:
    return float((np.log(price / _SOFTNESS + 1) - _OPENING) / step)


@inline
def ceiling_at(most: float, elapsed: float) -> float:
    """How much of a max may be taken so far."""
    released = np.ceil(most * min(1.0, max(1e-9, elapsed + min(elapsed, _HEAD_START))))
    return float(min(released, np.floor(most / 2 if elapsed <= 0.25 else most)))
