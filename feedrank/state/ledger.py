"""Bounded lists of history entries, newest first. Adding an entry twice is the same as adding it once."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedrank.engine import history as kinds
from feedrank.engine.history import ENTRY, KINDS
from feedrank.jit import Array, inline, kernel, stage, with_fixed_types
from feedrank.jit.arrays import falling_order
from feedrank.jit.keys import empty_slots, slot_of
from feedrank.messages.times import CLOCK_SKEW

_ENTRY = struct.Struct("<qIB")
DAY = 86400
MAX_STORED_KEYS = 4096
MAX_TALLIES = 20_000
MAX_SESSION_ITEMS = 20_000
# The kinds whose time is when something happened, not when it ends.
PAST_KINDS = kinds.SERVED, kinds.SEEN, kinds.CLICKED, kinds.CREATOR_SERVED, kinds.EVENT_ID


@dataclass(frozen=True)
class Retention:
    """Lifetimes in seconds. At a `scale` of 1, a full history takes under 8 KB."""

    history: int = 90 * DAY
    session: int = DAY  # since its last request
    slate: int = 3600  # how long a repeated request gets the same slate
    scale: float = 1.0

    @cached_property
    def user_limits(self) -> Array:
        limits = np.zeros(KINDS, np.int64)
        recent = {
            kinds.SERVED: 150,
            kinds.SEEN: 220,
            kinds.CLICKED: 50,
            kinds.CREATOR_SERVED: 60,
            kinds.EVENT_ID: 30,
        }
        limits[list(recent)] = [np.ceil(count * self.scale) for count in recent.values()]
        limits[[kinds.STORED_SLATE, kinds.STORED_SESSION]] = MAX_STORED_KEYS
        limits[kinds.TIMED_TALLY] = MAX_TALLIES
        return limits


SESSION_LIMITS = np.zeros(KINDS, np.int64)
SESSION_LIMITS[[kinds.SHOWN, kinds.SESSION_TALLY, kinds.WINDOW_TALLY]] = MAX_SESSION_ITEMS, MAX_TALLIES, 5000


def read_entries(data: bytes) -> Array:
    return np.frombuffer(data, ENTRY)


def packed_entries(entries: Iterable[tuple[int, int, int]]) -> bytes:
    return b"".join([_ENTRY.pack(*entry) for entry in entries])


@with_fixed_types
@kernel
def is_ahead(entries: Array, clock: float) -> bool:
    """Format 1 can hold a producer's time as it was sent, however far ahead."""
    for entry in entries:
        if entry.time <= clock + CLOCK_SKEW:
            break
        if entry.kind in PAST_KINDS:
            return True
    return False


def bounded(entries: Array, clock: float, longest_cap: int) -> Array:
    """As if what is dated ahead had happened now. They are then out of order."""
    repaired, is_tally = entries.copy(), entries["kind"] == kinds.TIMED_TALLY
    for chosen, latest in ((np.isin(entries["kind"], PAST_KINDS), clock), (is_tally, clock + longest_cap)):
        repaired["time"][chosen] = np.minimum(entries["time"][chosen], int(latest))
    return repaired


@inline
def _rank(entries: Array, index: int) -> int:
    """Higher for newer. Within a second the key decides, so that the order of arrival never does."""
    return int((np.int64(entries[index].time) << 31) | (entries[index].key & 0x7FFFFFFF))


@stage
def _newest_first(entries: Array) -> Array:
    ranks = np.empty(len(entries), np.int64)
    for index in range(len(entries)):
        ranks[index] = _rank(entries, index)
    return falling_order(ranks)


@inline
def _is_tally(kind: int) -> bool:
    return kind == kinds.TIMED_TALLY or kinds.SESSION_TALLY <= kind <= kinds.WINDOW_TALLY


@inline
def _horizon(kind: int, oldest: float, now: float, clock: float) -> float:
    if kind == kinds.TIMED_TALLY:
        return now
    return clock if kinds.STORED_SLATE <= kind <= kinds.STORED_SESSION else oldest


@with_fixed_types
@kernel
def merge(stored: Array, added: Array, limits: Array, oldest: float, now: float, clock: float) -> Array:
    """Keep up to `limits[kind]` entries of each kind, and of those that are not tallies one for each key.

    Left out are history from before `oldest`, tallies that ended by `now`, and keys that expired by `clock`.
    """
    order, room = _newest_first(added), limits.copy()
    merged, slots = np.empty(len(stored) + len(added), ENTRY), empty_slots(len(added))
    kept_kinds = np.zeros(len(slots), np.int16)
    for entry in added:  # only a key that is being added can occur twice
        slots[slot_of(slots, entry.key)] = entry.key
    count = next_stored = next_added = 0
    for _ in range(len(merged)):
        is_stored = next_added == len(added) or (
            next_stored < len(stored) and _rank(stored, next_stored) >= _rank(added, order[next_added])
        )
        if is_stored:
            key, time, kind = stored[next_stored].key, stored[next_stored].time, stored[next_stored].kind
        else:
            entry = added[order[next_added]]
            key, time, kind = entry.key, entry.time, entry.kind
        next_stored, next_added = next_stored + is_stored, next_added + (not is_stored)
        if room[kind] == 0 or time < _horizon(kind, oldest, now, clock):
            continue
        slot = slot_of(slots, key)
        if slots[slot] and not _is_tally(kind):
            if kept_kinds[slot] >> kind & 1:
                continue
            kept_kinds[slot] |= 1 << kind
        merged[count].key, merged[count].time, merged[count].kind = key, time, kind
        count, room[kind] = count + 1, room[kind] - 1
    return merged[:count]
