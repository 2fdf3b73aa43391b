"""Lists of history entries, newest first. Adding an entry twice is the same as adding it once."""

import struct
from collections import Counter

import numpy as np

from feedrank.engine import history as kinds
from feedrank.engine.history import ENTRY, recency
from feedrank.jit import Array, allocating, inline, kernel, with_fixed_types
from feedrank.jit.arrays import falling_order
from feedrank.jit.keys import empty_slots, mix, slot_of
from feedrank.messages.event_types import FIRST_CODE

packed_entry = struct.Struct("<qIBB").pack  # (key, time, kind, detail)
LISTING_KINDS = kinds.STORED_SLATE, kinds.STORED_SESSION


def read_entries(data: bytes) -> Array:
    return np.frombuffer(data, ENTRY)


def is_listing(entries: Array) -> Array:
    """Which entries name another of the user's keys. The others say what happened."""
    found: Array = (entries["kind"] == kinds.STORED_SLATE) | (entries["kind"] == kinds.STORED_SESSION)
    return found


def chosen(entries: Array, which: Array) -> bytes:
    """`entries[which].tobytes()`, ten times as fast: NumPy copies records field by field."""
    return entries.view(f"V{ENTRY.itemsize}")[which].tobytes()


def distinct(entries: bytes) -> Array:
    return read_entries(np.unique(np.frombuffer(entries, f"V{ENTRY.itemsize}")).tobytes())


def tallies_of_both(first: bytes, second: bytes) -> bytes:
    """Equal tallies each count, so the list that has more of one decides. Joining again changes nothing."""
    both = Counter(read_entries(first).tolist()) | Counter(read_entries(second).tolist())
    return b"".join(packed_entry(*entry) for entry in both.elements())


@inline
def _rank(entries: Array, index: int) -> int:
    return recency(entries[index].key, entries[index].time)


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
    """Each event stands by itself, to be counted. Of anything else, the newest entry for a key is enough."""
    entry = entries[index]
    occasion = np.int64(entry.time) << 16 | np.int64(entry.detail) << 8 if entry.kind >= FIRST_CODE else 0
    return mix(occasion | entry.kind, entry.key)


@inline
def _has_ended(entries: Array, index: int, oldest: float, clock: float) -> bool:
    is_a_key = (entries[index].kind == kinds.STORED_SLATE) | (entries[index].kind == kinds.STORED_SESSION)
    return bool(entries[index].time < (clock if is_a_key else oldest))


@with_fixed_types
@kernel
def merge(listed: Array, in_order: int, limits: Array, oldest: float, clock: float) -> Array:
    """The newest `limits[kind]` entries of each kind, as bytes. The first `in_order` are newest first.

    Left out are history from before `oldest`, and keys that expired by `clock`.
    """
    stored, added = listed[:in_order], listed[in_order:]
    entries, room, count = _interleaved(stored, added), limits.copy(), 0
    renewed = empty_slots(len(added))  # only what is being added can stand twice
    for index in range(len(added)):
        renewed[slot_of(renewed, _identity(added, index))] = _identity(added, index)
    is_kept = np.zeros(len(renewed), np.bool_)
    for index in range(len(entries)):
        kind, slot = entries[index].kind, slot_of(renewed, _identity(entries, index))
        if room[kind] and not is_kept[slot] and not _has_ended(entries, index, oldest, clock):
            entries[count], is_kept[slot] = entries[index], renewed[slot] != 0
            count, room[kind] = count + 1, room[kind] - 1
    return entries[:count].view(np.uint8)
