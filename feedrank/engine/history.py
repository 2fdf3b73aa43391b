"""What the engine knows of a user, and what a slate adds to it: mostly lists of (key, time, kind) entries."""

from typing import NamedTuple

import msgspec
import numpy as np

from feedrank.jit import Array, allocating, inline, kernel
from feedrank.jit.keys import empty_slots, slot_of
from feedrank.messages.event_types import EVENT_TYPES, FIRST_CODE

# These are stored. `time` is Unix seconds unless said otherwise. An event's kind is the code of its type,
# and its `detail` tells it from others of that type on that item in the same second.
ENTRY = np.dtype([("key", "<i8"), ("time", "<u4"), ("kind", "u1"), ("detail", "u1")])
(
    SERVED,  # an item that was on a slate
    SEEN,  # an item that had some event, as the archive recalls it
    CREATOR_SERVED,
    EVENT_ID,
    STORED_SLATE,  # these two list the user's other keys, for erasure; the time is when the key expires
    STORED_SESSION,
    TIMED_TALLY,  # one count against a cap over a duration; the time is when it stops counting
    SESSION_TALLY,  # for these two, the time is the position on the session's surface
    WINDOW_TALLY,
    FOLLOWS,  # for these four, the time is when the choice ends, or 0 for never
    MUTES,
    MUTED_TOPICS,
    DISMISSED,
    UNDONE,  # a choice that was taken back; `detail` is its kind
) = range(14)
KINDS = 256

_IS_CLICK = np.isin(range(KINDS), [each.code for each in EVENT_TYPES.values() if each.counts_as == "click"])


class EarlierPick(msgspec.Struct, array_like=True, gc=False):
    """One of the last items of the session, for a diversity window."""

    key: int
    relevance: float
    inline: bytes  # its candidate's map, if that carried item fields


class History(NamedTuple):
    entries: Array  # choices, and what was served and seen
    oldest: float  # anything that was served or seen before this has expired
    shown: Array  # the keys of the items that must not come again
    tallies: Array
    session_length: int  # positions served so far on this surface
    tail: list[EarlierPick]
    counted: Array  # an entry for each event, of whose key only the `fingerprint` need be right


def entries_of(keys: Array, kind: int, time: float | Array = 0) -> Array:
    entries = np.zeros(len(keys), ENTRY)
    entries["key"], entries["time"], entries["kind"] = keys, time, kind
    return entries


@inline
def is_seen(kind: int) -> bool:
    return (kind == SEEN) | (kind >= FIRST_CODE)


@inline
def fingerprint(key: int) -> int:
    """What the archive keeps of an item's key."""
    return (key >> 32) or 1


@inline
def is_of_types(kind: int, types: int) -> bool:
    """`types` has a bit for each code, from FIRST_CODE on."""
    return FIRST_CODE <= kind < FIRST_CODE + 63 and bool(types >> (kind - FIRST_CODE) & 1)


@allocating
def tally_events(counted: Array, types: int, oldest: float) -> tuple[Array, Array]:
    """(a set of items' fingerprints, for each of its slots how many such events that item had)"""
    slots = empty_slots(len(counted))
    counts = np.zeros(len(slots), np.int64)
    for entry in counted:
        if is_of_types(entry.kind, types) and entry.time >= oldest:
            slot = slot_of(slots, fingerprint(entry.key))
            slots[slot] = fingerprint(entry.key)
            counts[slot] += 1
    return slots, counts


@inline
def recency(key: int, time: int) -> int:
    """Higher for newer. Within a second the key decides, so that the order of arrival never does."""
    return int((np.int64(time) << 31) | (key & 0x7FFFFFFF))


@kernel
def latest_seen(entries: Array, only_clicks: bool, oldest: float, most: int) -> tuple[Array, Array]:
    """The (keys, times) of the items that had the newest events, newest first. The entries need no order."""
    keys, times, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    if not most:
        return keys, times.astype(np.float64)
    for entry in entries:
        if entry.kind < FIRST_CODE or entry.time < oldest or (only_clicks and not _IS_CLICK[entry.kind]):
            continue
        rank = recency(entry.key, entry.time)
        if count == most and rank <= recency(keys[count - 1], times[count - 1]):
            continue
        place = 0
        while place < count and keys[place] != entry.key:
            place += 1
        if place == count:  # a new item, which pushes the oldest out of a full list
            count = min(most, count + 1)
            place = count - 1
        elif times[place] >= entry.time:
            continue
        while place and recency(keys[place - 1], times[place - 1]) < rank:
            keys[place], times[place] = keys[place - 1], times[place - 1]
            place -= 1
        keys[place], times[place] = entry.key, entry.time
    return keys[:count], times[:count].astype(np.float64)
