"""Bounded lists of history entries, newest first. Adding an entry twice is the same as adding it once."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedrank.engine import history as kinds
from feedrank.engine.history import ENTRY, KINDS
from feedrank.jit import Array, allocating, inline, kernel, with_fixed_types
from feedrank.jit.arrays import falling_order
from feedrank.jit.keys import empty_slots, mix, slot_of
from feedrank.messages.times import CLOCK_SKEW

_ENTRY = struct.Struct("<qIB")
DAY = 86400
MAX_STORED_KEYS = 4096
MAX_TALLIES = 20_000
MAX_SESSION_ITEMS = 20_000
# The kinds whose time is when something happened, not when it ends.
PAST_KINDS = kinds.SERVED, kinds.SEEN, kinds.CLICKED, kinds.CREATOR_SERVED, kinds.EVENT_ID
_TALLY_KINDS = kinds.TIMED_TALLY, kinds.SESSION_TALLY, kinds.WINDOW_TALLY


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


@allocating
def _newest_first(entries: Array) -> Array:
    ranks = np.empty(len(entries), np.int64)
    for index in range(len(entries)):
        ranks[index] = _rank(entries, index)
    return falling_order(ranks)


@allocating
def _interleaved(stored: Array, added: Array) -> Array:
    """All the entries of both, newest first. `stored` is in that order already."""
    both, taken, count = np.empty(len(stored) + len(added), ENTRY), 0, 0
    for index in _newest_first(added):
        while taken < len(stored) and _rank(stored, taken) >= _rank(added, index):
            both[count] = stored[taken]
            taken, count = taken + 1, count + 1
        both[count] = added[index]
        count += 1
    for index in range(taken, len(stored)):
        both[len(added) + index] = stored[index]
    return both


@inline
def _identity(entries: Array, index: int) -> int:
    return mix(entries[index].kind, entries[index].key)


@inline
def _has_ended(entries: Array, index: int, oldest: float, now: float, clock: float) -> bool:
    kind, time = entries[index].kind, entries[index].time
    if kind == kinds.TIMED_TALLY:
        return bool(time < now)
    return bool(
        time < clock if (kind == kinds.STORED_SLATE) | (kind == kinds.STORED_SESSION) else time < oldest
    )


@with_fixed_types
@kernel
def merge(stored: Array, added: Array, limits: Array, oldest: float, now: float, clock: float) -> Array:
    """Keep the newest `limits[kind]` entries of each kind. Apart from tallies, a key stands once in a kind.

    Left out are history from before `oldest`, tallies that ended by `now`, and keys that expired by `clock`.
    """
    entries, room, count = _interleaved(stored, added), limits.copy(), 0
    renewed = empty_slots(len(added))  # only what is being added can stand twice
    for index in range(len(added)):
        if added[index].kind not in _TALLY_KINDS:
            renewed[slot_of(renewed, _identity(added, index))] = _identity(added, index)
    is_kept = np.zeros(len(renewed), np.bool_)
    for index in range(len(entries)):
        kind, slot = entries[index].kind, slot_of(renewed, _identity(entries, index))
        if room[kind] and not is_kept[slot] and not _has_ended(entries, index, oldest, now, clock):
            entries[count], is_kept[slot] = entries[index], renewed[slot] != 0
            count, room[kind] = count + 1, room[kind] - 1
    return entries[:count]
