"""One exchange with the store: what each group's account sends, and what it makes of the reply.

A group's `taken` holds all that workers have shown or may yet show, and the store raises it only up to a
ceiling. So whatever is lost, in a crash or with a reply, is lost to the budget and never spent twice.
"""

import numpy as np

from feedrank.engine.goals.accounts import (
    FIRST_LISTED,
    LISTED,
    Accounts,
    ceiling_at,
    list_for_sync,
    slot_for,
    state_of,
)
from feedrank.jit import Array, inline, kernel
from feedrank.state.pacing.counters import GROUP

WHILE_SERVING, WITH_RETURNS, FOR_GOOD = range(3)
_IDLE_SYNCS = 10
_SHARE_OF_THE_SPARE = 8  # a lease takes no more than one part in so many, beyond what a request needs


@kernel
def list_some(accounts: Accounts, cursor: int, count: int) -> int:
    """Lists the next accounts, so that all are renewed in turn. Returns where to go on."""
    for _ in range(len(accounts.rows)):
        if count <= 0:
            break
        cursor = (cursor + 1) % len(accounts.rows)
        if accounts.rows[cursor].is_known:
            list_for_sync(accounts, cursor)
            count -= 1
    return cursor


@inline
def _wanted_lease(accounts: Accounts, slot: int, ceiling: float, syncs: int, manner: int) -> float:
    row = accounts.rows[slot]
    spare, is_idle = max(0.0, ceiling - row.taken), syncs - row.used_at >= _IDLE_SYNCS
    if manner == FOR_GOOD or (manner == WITH_RETURNS and row.lease > 0 and is_idle and not spare):
        return 0.0
    ample = min(2.0 * max(row.members, row.used) + 2, row.lease + np.floor(spare / _SHARE_OF_THE_SPARE))
    return float(max(row.members, ample))


@kernel
def outgoing(accounts: Accounts, manner: int) -> tuple[Array, Array]:
    """(the listed slots, their counters). All of it counts as sent, whatever becomes of it."""
    slots = accounts.changed[FIRST_LISTED : FIRST_LISTED + accounts.changed[LISTED]].copy()
    counters, accounts.changed[LISTED] = np.zeros(len(slots), GROUP), 0
    for index in range(len(slots)):
        row, counter = accounts.rows[slots[index]], counters[index]
        state = accounts.states[state_of(accounts, row.salt)]
        counter.key, counter.example, counter.least, counter.most = row.key, row.example, row.least, row.most
        counter.delivered, counter.offset = row.delivered - row.sent_delivered, row.offset - row.sent_offset
        if row.most != row.most or state.max_is_share:  # so that a max which is added later finds it taken
            counter.taken, counter.granted = counter.delivered, np.inf
        else:
            counter.granted = ceiling_at(row.most, state.elapsed)
            row.lease += row.refund
            counter.taken = (
                _wanted_lease(accounts, slots[index], counter.granted, state.syncs, manner) - row.lease
            )
            row.lease += int(min(0.0, counter.taken))
        row.sent_delivered, row.sent_offset, row.is_listed, row.used, row.refund = (
            row.delivered,
            row.offset,
            False,
            0,
            0,
        )
    return slots, counters


@kernel
def absorb(accounts: Accounts, slots: Array, sent: Array, replies: Array) -> None:
    for index in range(len(slots)):
        row, reply = accounts.rows[slots[index]], replies[index]
        state = accounts.states[state_of(accounts, row.salt)]
        row.delivered = row.sent_delivered = reply.delivered
        row.offset = row.sent_offset = reply.offset
        row.taken = reply.taken
        if row.most != row.most or state.max_is_share:
            continue
        if reply.granted > 0:
            row.lease, row.used_at = row.lease + int(reply.granted), state.syncs
        elif sent[index].taken < 0 and not row.lease:  # leave what was given back to the others for now
            row.taken = max(row.taken, sent[index].granted)


@kernel
def refund(accounts: Accounts, salt: int, keys: Array) -> None:
    """It can be used after the next sync, whose reply says whether impressions have taken its place."""
    for key in keys:
        slot = slot_for(accounts, key, salt)
        accounts.rows[slot].refund += 1
        list_for_sync(accounts, slot)
