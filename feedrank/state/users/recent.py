"""A user's recent history: one key, to which several workers can add at once.

After a header come entries in order, and then a tail of those that were added without sorting. A worker that
loses the race to rewrite the key adds its entries to the tail instead, so it never has to start again.
"""

import struct

from feedrank.engine.history import ENTRY
from feedrank.state.store import STAMP_BYTES, LogWrite, stamp_of
from feedrank.state.users.ledger import LISTING_KINDS, merge, read_entries
from feedrank.state.users.retention import Retention

# (its stamp, the archive's stamp, the bytes of entries in order, how many pages the index of keys has had)
_HEADER = struct.Struct(f"<{STAMP_BYTES}s{STAMP_BYTES}sII")
NO_ARCHIVE = bytes(STAMP_BYTES)
_NEW = _HEADER.pack(b"", NO_ARCHIVE, 0, 0)
# Each request reads all of these, while moving them rewrites the archive. This is where the costs balance.
_ENTRIES_BEFORE_ARCHIVING = 1000
_LONGEST_TAIL = 100
_KIND_AT = ENTRY.fields["kind"][1]  # type: ignore[index]


class RecentHistory:
    __slots__ = ("_added", "_in_order", "_is_rewritten", "_read", "archive", "entries", "index_pages")

    def __init__(self, value: bytes | None) -> None:
        self._read = value or b""
        self._in_order: int
        self.archive: bytes
        self.index_pages: int
        _, self.archive, self._in_order, self.index_pages = _HEADER.unpack_from(value or _NEW)
        self.entries, self._added, self._is_rewritten = self._read[_HEADER.size :], b"", False

    @property
    def is_full(self) -> bool:
        return len(self.entries) > _ENTRIES_BEFORE_ARCHIVING * ENTRY.itemsize

    @property
    def has_long_tail(self) -> bool:
        return len(self.entries) - self._in_order > _LONGEST_TAIL * ENTRY.itemsize

    @property
    def holds_activity(self) -> bool:
        """Whether it has more than the names of other keys."""
        if (
            self.entries and self.entries[_KIND_AT - ENTRY.itemsize] not in LISTING_KINDS
        ):  # the usual answer, quickly
            return True
        kinds = self.entries[_KIND_AT :: ENTRY.itemsize]
        return bool(kinds.translate(None, bytes(LISTING_KINDS))) or self.archive != NO_ARCHIVE

    def add(self, entries: bytes) -> None:
        self.entries += entries
        self._added += entries

    def sort(self, retention: Retention, now: float, clock: float) -> None:
        """Also drops repeats, and what has expired."""
        in_order, oldest = self._in_order // ENTRY.itemsize, float(now - retention.history)
        self.entries = merge(
            read_entries(self.entries), in_order, retention.limits, oldest, float(clock)
        ).tobytes()
        self._in_order = len(self.entries)
        # A key that was found full is only added to, so that its stamp holds still for whoever archives it.
        self._is_rewritten = len(self._read) <= _HEADER.size + _ENTRIES_BEFORE_ARCHIVING * ENTRY.itemsize

    def replace(self, ordered: bytes) -> None:
        self.entries, self._in_order, self._is_rewritten = ordered, len(ordered), True

    def value(self, stamp: bytes) -> bytes:
        return _HEADER.pack(stamp, self.archive, self._in_order, self.index_pages) + self.entries

    def write(self, key: bytes, stamp: bytes, lifetime: int) -> LogWrite | None:
        if self._is_rewritten:
            return LogWrite(
                key, stamp_of(self._read), len(self._read), self.value(stamp), self._added, lifetime
            )
        if self._added:
            return LogWrite(key, b"", 0, stamp + _NEW[STAMP_BYTES:] + self._added, self._added, lifetime)
        return None
