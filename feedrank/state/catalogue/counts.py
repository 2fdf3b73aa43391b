"""Impressions and clicks of each item, across all users.

An item keeps the smallest hashes of its events (a k-minimum-values sketch, Bar-Yossef et al. 2002), so a
replayed event never counts twice, whichever worker sees it. Counts are exact up to 1,024 and have a standard
error of 3% beyond.
"""

import struct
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


def _read_sketches(value: bytes | None) -> tuple[bytearray, bytearray]:
    """Two sorted runs of big-endian 32-bit hashes, stored after the stamp and the length of the first."""
    if not value:
        return bytearray(), bytearray()
    start = STAMP_BYTES + _LENGTH.size
    middle = start + _LENGTH.unpack_from(value, STAMP_BYTES)[0]
    return bytearray(value[start:middle]), bytearray(value[middle:])


def _insert(sketch: bytearray, token: bytes) -> bool:
    """Whether the sketch now holds it. A repeat may follow a crash before the announcement, so it counts."""
    at = 4 * bisect_left(range(0, len(sketch), 4), token, key=lambda start: bytes(sketch[start : start + 4]))
    if sketch[at : at + 4] != token:
        sketch[at:at] = token
        del sketch[4 * _KEPT :]
    return at < 4 * _KEPT


def _estimate(sketch: bytearray) -> int:
    if len(sketch) < 4 * _KEPT:
        return len(sketch) // 4
    return min(2**31 - 1, max(_KEPT, round((_KEPT - 1) * 2**32 / int.from_bytes(sketch[-4:]))))


def count_events(store: Store, keys: Keys, events: Iterable[KeyedEvent], lifetime: int) -> None:
    """Each event must count as an impression or as a click."""
    tokens: dict[int, list[tuple[bool, bytes]]] = {}
    for event, key, identity in events:
        token = (identity & 0xFFFFFFFF).to_bytes(4)
        tokens.setdefault(key, []).append((event.effect.counts_as == "click", token))
    changes: dict[int, bytes] = {}

    def attempt(work: dict[int, list[tuple[bool, bytes]]]) -> dict[int, Commit]:
        names, commits = [keys.sketch(key) for key in work], {}
        for (key, added), name, value in zip(work.items(), names, store.read(names), strict=True):
            impressions, clicks = sketches = _read_sketches(value)
            if sum(_insert(sketches[is_click], token) for is_click, token in added):
                changes[key] = _COUNTS.pack(key, _estimate(impressions), _estimate(clicks))
                packed = b"".join((_LENGTH.pack(len(impressions)), impressions, clicks))
                if not value or packed != value[STAMP_BYTES:]:
                    sketch = Write(name, new_stamp() + packed, lifetime)
                    commits[key] = replacing(value, sketch, Write(keys.counts(key), changes[key], lifetime))
        return commits

    transact(store, tokens, attempt)
    if changes:
        store.append(keys.count_changes, b"".join(changes.values()), CHANGE_LIFETIME)
