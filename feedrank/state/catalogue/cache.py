"""A worker's bounded copy of the catalogue.

Every batch reads the heads of the change logs along with its users, so it never acts on an item that was
changed before the batch began.
"""

import logging
from collections.abc import Sequence

import numpy as np

from feedrank.engine.items.table import ItemTable
from feedrank.jit import Array
from feedrank.messages import pack
from feedrank.rules.compile.columns import ItemFields
from feedrank.state.catalogue.counts import COUNTS
from feedrank.state.catalogue.eviction import compact, touch
from feedrank.state.catalogue.expiry import is_remnant, whole_records
from feedrank.state.catalogue.record import FIELDS_AT
from feedrank.state.keys import Keys
from feedrank.state.store import Store

log = logging.getLogger(__name__)

_MOST_CHANGES_TO_FOLLOW = 10_000
_KEPT_WHEN_FULL = 0.7
_ITEMS_AT_ONCE = 1024  # 16 MB of the longest embeddings, which Redis and this process both buffer
_MOST_NEW_BYTES = 64 * 1024**2  # how far one batch may take the table past its limit
# Also for a request dated before the item expired, since the fields that rules would judge are gone.
_EXPIRED = bytes(FIELDS_AT) + pack({"deleted": True})


class TooManyItems(Exception):
    """The batch must be split. The items of its first requests are held."""


class ItemCache:
    def __init__(
        self, store: Store, keys: Keys, fields: ItemFields, with_counts: bool, most_bytes: int
    ) -> None:
        self._store, self._keys, self._most_bytes = store, keys, most_bytes
        self.table, self.with_counts = ItemTable(fields, most_bytes), with_counts
        self.logs = [keys.item_changes, keys.count_changes] if with_counts else [keys.item_changes]
        self._heads: list[bytes | None] = [None] * len(self.logs)
        self._tick = 0
        self.lookups = self.misses = 0

    def catch_up(self, heads: list[bytes | None]) -> None:
        """`heads` are the values of `logs`. At most one round trip."""
        if heads == self._heads:
            return
        if self._heads[0] is not None and heads[0] is None:
            log.error(
                "the catalogue is gone from the store: reload it, or replay the items and events topics"
            )
        numbers = [_numbers_between(old, new) for old, new in zip(self._heads, heads, strict=True)]
        if None in numbers or not self._follow([list(each or ()) for each in numbers]):
            self.table = ItemTable(self.table.fields, self._most_bytes)
        self._heads = heads

    def hold(self, wanted: Sequence[Array], can_split: bool = False) -> None:
        """Make sure that the table has these keys, until the next call."""
        if self.table.bytes_used > self._most_bytes:
            self._evict()
        self._tick = (self._tick + 1) % 2**31
        keys = np.concatenate(wanted, dtype=np.int64)
        missing = touch(self.table.columns, keys, self._tick)
        if len(missing):
            self._fetch_all(missing[np.sort(np.unique(missing, return_index=True)[1])], can_split)
        self.lookups, self.misses = self.lookups + len(keys), self.misses + len(missing)

    def _fetch_all(self, keys: Array, can_split: bool) -> None:
        most_bytes = self.table.bytes_used + _MOST_NEW_BYTES
        for first in range(0, len(keys), _ITEMS_AT_ONCE):
            if can_split and self.table.bytes_used > most_bytes:
                self.lookups, self.misses = self.lookups + first, self.misses + first
                raise TooManyItems
            self._fetch(keys[first : first + _ITEMS_AT_ONCE])

    def _follow(self, numbers: list[list[int]]) -> bool:
        names = [b"%b:%d" % (name, n) for name, each in zip(self.logs, numbers, strict=True) for n in each]
        changes = self._store.read(names)
        if None in changes:
            return False
        changed = np.frombuffer(b"".join(filter(None, changes[: len(numbers[0])])), "<i8")
        self.table.columns.rows["is_current"][self.table.find(changed.astype(np.int64))] = False
        self._raise_counts(changes[len(numbers[0]) :])
        return True

    def _fetch(self, keys: Array) -> None:
        listed = keys.tolist()
        names = [self._keys.item(key) for key in listed]
        values = self._store.read(
            names + [self._keys.counts(key) for key in listed] if self.with_counts else names
        )
        records = whole_records(self._store, self._keys, listed, values[: len(keys)])
        self._add(keys, [_EXPIRED if record and is_remnant(record) else record for record in records])
        self._raise_counts(values[len(keys) :])

    def _add(self, keys: Array, records: list[bytes]) -> None:
        """An item that the catalogue lacks gets a row too, so that it is not asked for again."""
        rows = self.table.add_records(records, keys, np.zeros(len(keys), np.int32), FIELDS_AT)
        added = self.table.columns.rows[rows[0] : rows[-1] + 1]
        added["is_catalogued"], added["last_used"] = list(map(bool, records)), self._tick
        self.table.index(rows)

    def _raise_counts(self, values: list[bytes | None]) -> None:
        """Counts only rise, so the order in which workers announced them does not matter."""
        counts = np.frombuffer(b"".join(filter(None, values)), COUNTS)
        if len(counts):
            rows = self.table.find(counts["key"].astype(np.int64))
            for name in ("impressions", "clicks"):
                np.maximum.at(self.table.columns.rows[name], rows[rows > 0], counts[name][rows > 0])

    def _evict(self) -> None:
        """Keep the most recently used, with room to spare so that this is rare."""
        while self.table.bytes_used > self._most_bytes and len(self.table):
            rows = self.table.columns.rows[: len(self.table) + 1]
            idle = np.where(
                rows["is_current"], (self._tick - rows["last_used"].astype(np.int64)) % 2**31, 2**31
            )
            count = int(len(self.table) * _KEPT_WHEN_FULL * self._most_bytes / self.table.bytes_used)
            keep = np.zeros(len(rows), np.bool_)
            keep[np.argpartition(idle, count)[:count]] = True
            compact(self.table.columns, keep & rows["is_current"])
            self.table.reindex()


def _numbers_between(old: bytes | None, new: bytes | None) -> range | None:
    """The entries to read to get from one head to the other; None if starting afresh is the only way."""
    if old == new:
        return range(0)
    if old is None or new is None or not 0 < int(new) - int(old) <= _MOST_CHANGES_TO_FOLLOW:
        return None
    return range(int(old) + 1, int(new) + 1)
