"""Published rules: the latest releases, and which of them is live."""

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

    def make_live(self, release: Release, replacing: Head) -> bool:
        """False if someone else has published since `replacing` was read."""
        writes = [
            Write(self._head, new_stamp() + msgspec.msgpack.encode((release.number, release.time)), FOREVER),
            Write(self._key(release.number), msgspec.msgpack.encode(release), FOREVER),
            Write(self._key(release.number - KEPT_RELEASES), b"", FOREVER),
        ]
        return self._store.commit([Commit({self._head: replacing.stamp}, writes)])[0]

    def _read(self, numbers: range) -> list[Release]:
        values = self._store.read([self._key(number) for number in numbers])
        return [msgspec.msgpack.decode(value, type=Release) for value in values if value]

    def _key(self, number: int) -> bytes:
        return b"%b:release:%d" % (self._prefix, number)
