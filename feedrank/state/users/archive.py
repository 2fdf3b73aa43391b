"""A user's older history, by 32-bit fingerprints of the items.

In memory it is sorted arrays of marks: a fingerprint above a time, in 64 bits. Stored, it is two values. One
has the last time that each item was served and seen, at 6 bytes each, and requests search it as it is. The
other lists the events of every item that had more than a single impression, and only counting needs it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from feedrank.engine.history import ENTRY, SEEN, SERVED, entries_of
from feedrank.jit import Array, kernel, nonallocating, with_fixed_types
from feedrank.messages.event_types import EVENT_TYPES, FIRST_CODE
from feedrank.state.store import STAMP_BYTES

_IMPRESSION = EVENT_TYPES["impression"].code
_EVENTS_FOR_EACH_ITEM = 5  # on average, at most
_NO_MARKS = np.zeros(0, np.uint64)
_TIME = 0xFFFFFFFF

# The searched value, in 32-bit words: the stamp, the newest time, the shift of ages, and where each bucket
# starts. A fingerprint's first byte is its bucket, among those for served items or those for seen ones. Then
# come a word for each entry, with its last byte and its age, then the two bytes in between, and padding,
# since a search may look up to two places past the end.
_NEWEST, _SHIFT, _STARTS = range(STAMP_BYTES // 4, STAMP_BYTES // 4 + 3)
_BUCKETS, _AGE_BITS = 256, 24
_ENTRIES = _STARTS + 2 * _BUCKETS + 1
_AGE = (1 << _AGE_BITS) - 1
_WORDS_IN_A_CACHE_LINE, _WORDS_TO_FETCH_FOR_A_KEY = 16, 400
_ONE = np.uint64(1)

_event_lists = msgspec.msgpack.Decoder(dict[int, bytes])


def fingerprints(marks_or_keys: Array) -> Array:
    return marks_or_keys.view(np.uint64) >> 32


def times(marks: Array) -> Array:
    return marks & _TIME


class Losses(NamedTuple):
    """The marks that a bound has pushed out."""

    served: Array
    seen: Array


class Archive(NamedTuple):
    served: Array  # one mark for each item
    events: dict[int, Array]  # by the code of their type; a mark stands once for each event in that second

    @classmethod
    def of(cls, entries: Array, lifetime: int) -> Archive:
        """From recent entries, among which none may stand twice."""
        shift = _shift_for(lifetime)
        marks = (
            fingerprints(entries["key"].copy()) << 32 | entries["time"].astype(np.uint64) >> shift << shift
        )
        codes = [code for code in np.unique(entries["kind"]).tolist() if code >= FIRST_CODE]
        events = {code: np.sort(marks[entries["kind"] == code]) for code in codes}
        return cls(newest_of_each([marks[entries["kind"] == SERVED]]), events)

    @classmethod
    def read(cls, searched: bytes | None, listed: bytes | None) -> Archive:
        if not searched:
            return cls(_NO_MARKS, {})
        served, seen = _marks_in(np.frombuffer(searched, np.uint32))
        lists = _event_lists.decode(listed) if listed else {}
        events = {code: np.frombuffer(marks, np.uint64) for code, marks in lists.items()}
        is_listed = _is_among(fingerprints(seen), fingerprints(newest_of_each(events.values())))
        events[_IMPRESSION] = _union(seen[~is_listed], events.get(_IMPRESSION, _NO_MARKS))
        return cls(served, events)

    def joined(self, other: Archive) -> Archive:
        """What both hold counts once, so a replayed event adds nothing."""
        events = {
            code: _union(self.events.get(code, _NO_MARKS), other.events.get(code, _NO_MARKS))
            for code in self.events.keys() | other.events.keys()
        }
        return Archive(newest_of_each([self.served, other.served]), events)

    def entries_with(self, other: Archive, codes: Iterable[int]) -> Array:
        """The events of these types in both, as entries whose keys are right only in their fingerprints."""
        parts = []
        for code in codes:
            marks = _union(self.events.get(code, _NO_MARKS), other.events.get(code, _NO_MARKS))
            parts.append(entries_of(marks.view(np.int64), code, times(marks)).tobytes())
        return np.frombuffer(b"".join(parts), ENTRY)

    def after(self, time: float) -> Archive:
        events = {code: marks[times(marks) > time] for code, marks in self.events.items()}
        return Archive(self.served[times(self.served) > time], events)

    def newest_time(self) -> int:
        return max(int(times(marks).max(initial=0)) for marks in (self.served, *self.events.values()))

    def bounded(self, items: int) -> tuple[Archive, Losses]:
        served, lost_served = _newest(self.served, items)
        seen, lost_seen = _newest(newest_of_each(self.events.values()), items)
        events = {
            code: marks[~_is_among(fingerprints(marks), fingerprints(lost_seen))]
            for code, marks in self.events.items()
        }
        if sum(map(len, events.values())) > _EVENTS_FOR_EACH_ITEM * items:
            recent, _ = _newest(_sorted(events.values()), (_EVENTS_FOR_EACH_ITEM - 1) * items)
            events = {
                code: marks[_is_among(marks, _sorted([recent, seen]))] for code, marks in events.items()
            }
        return Archive(served, events), Losses(lost_served, lost_seen)

    def packed(self, lifetime: int) -> tuple[bytes, bytes]:
        """(the searched value without its stamp, the listed events). Times may span at most `lifetime`."""
        everything, impressions = _sorted(self.events.values()), self.events.get(_IMPRESSION, _NO_MARKS)
        is_last = _is_last_of_its_item(everything)
        listed_items = fingerprints(everything[~is_last])
        lists = self.events | {_IMPRESSION: impressions[_is_among(fingerprints(impressions), listed_items)]}
        listed = {code: marks.tobytes() for code, marks in sorted(lists.items()) if len(marks)}
        searched = _searchable(self.served, everything[is_last], self.newest_time(), _shift_for(lifetime))
        return searched, msgspec.msgpack.encode(listed) if listed else b""


def newest_of_each(lists: Iterable[Array]) -> Array:
    marks = _sorted(lists)
    return marks[_is_last_of_its_item(marks)]


def _sorted(lists: Iterable[Array]) -> Array:
    return np.sort(np.concatenate([_NO_MARKS, *lists]), kind="stable")  # which merges sorted runs quickly


def _is_last_of_its_item(marks: Array) -> Array:
    is_last = np.ones(len(marks), np.bool_)
    is_last[:-1] = fingerprints(marks[:-1] ^ marks[1:]) != 0
    return is_last


def _is_among(values: Array, ordered: Array) -> Array:
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    found: Array = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return found


def _union(first: Array, second: Array) -> Array:
    """Each mark as often as in the list that has more of it."""
    repeats = np.arange(len(second)) - second.searchsorted(second)
    is_new = repeats >= first.searchsorted(second, "right") - first.searchsorted(second)
    return _sorted([first, second[is_new]])


def _newest(marks: Array, most: int) -> tuple[Array, Array]:
    """(the newest, the others), each still in order"""
    if len(marks) <= most:
        return marks, _NO_MARKS
    recency = marks << 32 | marks >> 32
    is_kept = recency >= np.partition(recency, -most)[-most]
    return marks[is_kept], marks[~is_kept]


def _shift_for(lifetime: int) -> int:
    """Times are exact for a lifetime of up to 194 days, and beyond that are rounded down so that ages fit."""
    return max(0, lifetime.bit_length() - _AGE_BITS)


def _searchable(served: Array, seen: Array, newest: int, shift: int) -> bytes:
    marks, bucket_marks = np.concatenate((served, seen)), np.arange(_BUCKETS, dtype=np.uint64) << 56
    starts = served.searchsorted(bucket_marks), len(served) + seen.searchsorted(bucket_marks), [len(marks)]
    ends = (marks >> 32 & 0xFF) << _AGE_BITS | (newest - times(marks)) >> shift
    words = np.concatenate(([newest, shift], *starts, ends), dtype=np.uint32, casting="unsafe")
    return b"".join(
        (words.tobytes(), (marks >> 40).astype(np.uint16).tobytes(), bytes(4 + 2 * (len(marks) % 2)))
    )


def _marks_in(words: Array) -> tuple[Array, Array]:
    """(served, seen)"""
    starts = words[_STARTS:_ENTRIES]
    count, newest, shift = int(starts[-1]), int(words[_NEWEST]), int(words[_SHIFT])
    ends = words[_ENTRIES : _ENTRIES + count].astype(np.uint64)
    middles = words[_ENTRIES + count :].view(np.uint16)[:count].astype(np.uint64)
    buckets = np.repeat(np.arange(2 * _BUCKETS, dtype=np.uint64) % _BUCKETS << 56, np.diff(starts))
    marks = buckets | middles << 40 | ends >> _AGE_BITS << 32 | newest - ((ends & _AGE) << shift)
    return marks[: starts[_BUCKETS]], marks[starts[_BUCKETS] :]


@nonallocating
def _search(middles: Array, starts: Array, keys: Array, places: Array, lengths: Array) -> None:
    """Sets `places` to where each key's middle bytes are in its bucket, if they are there.

    All the binary searches take each step together, with no branch. One after another, each would wait for
    memory in turn.
    """
    longest = np.uint32(0)
    for index in range(len(keys)):
        bucket = np.uint64(keys[index]) >> np.uint64(56)
        places[index], lengths[index] = starts[bucket], starts[bucket + np.uint64(1)] - starts[bucket]
        longest = max(longest, lengths[index])
    while longest > 1:
        for index in range(len(keys)):
            half = lengths[index] >> np.uint32(1)
            is_below = middles[np.uint32(places[index] + half - (half > 0))] < np.uint16(keys[index] >> 40)
            places[index] += half * is_below
            lengths[index] -= half
        longest -= longest >> np.uint32(1)


@nonallocating
def _fetched(words: Array) -> int:
    """Reads each cache line in order, which memory serves several times as fast as a search's jumps.

    The sum means nothing, but must be kept or the compiler would drop the reads.
    """
    total = 0
    for index in range(0, len(words), _WORDS_IN_A_CACHE_LINE):
        total += words[index]
    return total


@with_fixed_types
@kernel
def recall(words: Array, keys: Array) -> Array:
    """The bytes of an entry for each of these items that the searched value has as served, or as seen."""
    count, newest, shift = words[_ENTRIES - 1], np.int64(words[_NEWEST]), np.int64(words[_SHIFT])
    ends, middles = words[_ENTRIES:], words[_ENTRIES + count :].view(np.uint16)
    places, lengths = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint32)
    entries, found = np.empty(2 * len(keys) + 1, ENTRY), 0
    if len(words) < _WORDS_TO_FETCH_FOR_A_KEY * len(keys):
        entries[-1].key = _fetched(words)
    for kind, starts in ((SERVED, words[_STARTS:]), (SEEN, words[_STARTS + _BUCKETS :])):
        _search(middles, starts, keys, places, lengths)
        for index in range(len(keys)):
            key, at = keys[index], np.uint64(places[index])
            stop, middle, last = starts[(key >> 56 & 0xFF) + 1], np.uint16(key >> 40), key >> 32 & 0xFF
            while (at + _ONE < stop) & (middles[at + _ONE] == middle) & (ends[at] >> _AGE_BITS < last):
                at += _ONE  # seldom: another item in the bucket has the same middle bytes
            entry = entries[found]
            entry.key, entry.time, entry.kind, entry.detail = (
                key,
                newest - ((ends[at] & _AGE) << shift),
                kind,
                0,
            )
            found += (at < stop) & (middles[at] == middle) & (ends[at] >> _AGE_BITS == last)
    return entries[:found].view(np.uint8)
