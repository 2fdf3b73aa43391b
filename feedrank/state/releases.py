"""Published rules: the latest releases, and which of them is live."""

from collections.abc import Mapping

import msgspec

from feedrank.state.keys import Keys
from feedrank.state.store import FOREVER, STAMP_BYTES, Commit, Store, Write, new_stamp, stamp_of

KEPT_RELEASES = 50


class Release(msgspec.Struct, frozen=True):
    number: int  # from 1
    version: str  # the slates' `rules_version`
    text: str
    author: str
    time: float  # later than that of the release before, whatever the publishers' clocks say
    note: str = ""
    restores: int | None = None  # for a rollback, the number that its text was first published under
    tests: str | None = None  # the text of its tests
    lists: dict[str, str] = {}  # for each list that was in a file, the digest under which its values are kept
    origin: str = ""  # the host and the path of the file


class Head(msgspec.Struct, frozen=True):
    """Small, as every worker polls it. Before the first release, `number` is 0."""

    number: int = 0
    time: float = 0.0
    stamp: bytes = b""


class Releases:
    """Every call may raise StoreUnavailable."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store, self._prefix = store, keys.root + b":{rules}"
        self._head = self._prefix + b":live"

    def head(self) -> Head:
        (value,) = self._store.read([self._head])
        if not value:
            return Head()
        number, time = msgspec.msgpack.decode(value[STAMP_BYTES:], type=tuple[int, float])
        return Head(number, time, stamp_of(value))

    def get(self, number: int) -> Release | None:
        return next(iter(self._read(range(number, number + 1))), None)

    def history(self, head: Head) -> list[Release]:
        """Newest first."""
        return self._read(range(head.number, max(0, head.number - KEPT_RELEASES), -1))

    def lists_of(self, release: Release) -> dict[str, bytes]:
        """By digest, those that are still there."""
        digests = list(release.lists.values())
        values = self._store.read(list(map(self._list_key, digests)))
        return {digest: value for digest, value in zip(digests, values, strict=True) if value}

    def make_live(self, release: Release, replacing: Head, lists: Mapping[str, bytes] = {}) -> bool:
        """False if someone else has published since `replacing` was read. Releases share equal lists."""
        writes = [
            Write(self._head, new_stamp() + msgspec.msgpack.encode((release.number, release.time)), FOREVER),
            Write(self._key(release.number), msgspec.msgpack.encode(release), FOREVER),
            Write(self._key(release.number - KEPT_RELEASES), b"", FOREVER),
            *(Write(self._list_key(digest), packed, FOREVER) for digest, packed in lists.items()),
            *(Write(self._list_key(digest), b"", FOREVER) for digest in self._lists_that_end_with(release)),
        ]
        return self._store.commit([Commit({self._head: replacing.stamp}, writes)])[0]

    def _lists_that_end_with(self, release: Release) -> set[str]:
        oldest = self.get(release.number - KEPT_RELEASES)
        if not (oldest and oldest.lists):
            return set()
        kept = [release, *self._read(range(oldest.number + 1, release.number))]
        return set(oldest.lists.values()).difference(*(each.lists.values() for each in kept))

    def _list_key(self, digest: str) -> bytes:
        return b"%b:list:%b" % (self._prefix, digest.encode())

    def _read(self, numbers: range) -> list[Release]:
        values = self._store.read([self._key(number) for number in numbers])
        return [msgspec.msgpack.decode(value, type=Release) for value in values if value]

    def _key(self, number: int) -> bytes:
        return b"%b:release:%d" % (self._prefix, number)
