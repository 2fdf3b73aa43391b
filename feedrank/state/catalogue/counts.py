"""Impressions and clicks of each item, across all users.

An item keeps the smallest hashes of its events (a k-minimum-values sketch, Bar-Yossef et al. 2002), so a
replayed event never counts twice, whichever worker sees it. Counts are exact up to 1,024 and have a standard
error of 3% beyond.
"""

import struct
from array import array
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from feedrank.state.catalogue.items import CHANGE_LIFETIME
from feedrank.state.keys import KeyedEvent, Keys
from feedrank.state.retry import transact
from feedrank.state.store import STAMP_BYTES, Commit, Store, Write, new_stamp, replacing

COUNTS = np.dtype([("key", "<i8"), ("impressions", "<i4"), ("clicks", "<i4")])
_COUNTS = struct.Struct("<qii")
_KEPT = 1024
_LENGTH = struct.Struct("<I")


class _Sketches:
    """Two sorted runs of big-endian 32-bit hashes, stored after the stamp and the length of the first."""

    __slots__ = ("clicks", "impressions")

    def __init__(self, value: bytes | None) -> None:
        hashes = array("I", value[STAMP_BYTES + _LENGTH.size :] if value else b"")
        hashes.byteswap()
        middle = _LENGTH.unpack_from(value, STAMP_BYTES)[0] // hashes.itemsize if value else 0
        self.impressions, self.clicks = hashes[:middle], hashes[middle:]

    def add(self, tokens: list[tuple[bool, int]]) -> bool:
        """Whether it now holds any. A repeat may follow a crash before the announcement, so it counts."""
        holds_any = False
        for is_click, token in tokens:
            sketch = self.clicks if is_click else self.impressions
            if (at := bisect_left(sketch, token)) < _KEPT:
                holds_any = True
                if at == len(sketch) or sketch[at] != token:
                    sketch.insert(at, token)
                    del sketch[_KEPT:]
        return holds_any

    def packed(self) -> bytes:
        hashes = self.impressions + self.clicks
        hashes.byteswap()
        return _LENGTH.pack(len(self.impressions) * hashes.itemsize) + hashes.tobytes()


def _estimate(sketch: array[int]) -> int:
    if len(sketch) < _KEPT:
        return len(sketch)
    return min(2**31 - 1, max(_KEPT, round((_KEPT - 1) * 2**32 / sketch[-1])))


def count_events(store: Store, keys: Keys, events: Iterable[KeyedEvent], lifetime: int) -> None:
    """Each event must count as an impression or as a click."""
    tokens: dict[int, list[tuple[bool, int]]] = {}
    for event, key, identity in events:
        tokens.setdefault(key, []).append((event.effect.counts_as == "click", identity & 0xFFFFFFFF))
    changes: dict[int, bytes] = {}

    def attempt(work: dict[int, list[tuple[bool, int]]]) -> dict[int, Commit]:
        names, commits, stamp = list(map(keys.sketch, work)), {}, new_stamp()
        for (key, added), name, value in zip(work.items(), names, store.read(names), strict=True):
            if (sketches := _Sketches(value)).add(added):
                counts = _COUNTS.pack(key, _estimate(sketches.impressions), _estimate(sketches.clicks))
                changes[key], packed = counts, sketches.packed()
                if not value or packed != value[STAMP_BYTES:]:
                    sketch = Write(name, stamp + packed, lifetime)
                    commits[key] = replacing(value, sketch, Write(keys.counts(key), counts, lifetime))
        return commits

    transact(store, tokens, attempt)
    if changes:
        store.append(keys.count_changes, b"".join(changes.values()), CHANGE_LIFETIME)
