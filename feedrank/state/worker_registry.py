"""Which workers are alive, and which rules each of them serves.

Each worker holds one of a fixed set of keys. So a reader needs no scan, and no two clocks are compared.
"""

import msgspec

from feedrank.state.keys import Keys
from feedrank.state.store import STAMP_BYTES, Store, Write, new_stamp, replacing

MAX_WORKERS = 1024
REGISTRATION_SECONDS = 15


class Registration(msgspec.Struct, frozen=True):
    worker: str
    version: str  # of the rules that it serves
    file: str | None = None  # the one that it follows in place of the published rules
    problem: str | None = None  # why it does not serve the newest rules that it has seen


class WorkerRegistry:
    """A worker keeps one WorkerRegistry for life. Every call may raise StoreUnavailable."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store, self._stamp = store, new_stamp()
        self._keys = [b"%b:{rules}:worker:%d" % (keys.root, number) for number in range(MAX_WORKERS)]
        self._key: bytes | None = None

    def present(self) -> list[Registration]:
        values = filter(None, self._store.read(self._keys))
        found = [msgspec.msgpack.decode(value[STAMP_BYTES:], type=Registration) for value in values]
        return sorted(found, key=lambda registration: registration.worker)

    def announce(self, registration: Registration) -> bool:
        """Holds for REGISTRATION_SECONDS. False if another worker took the key first, or none is free."""
        value = self._stamp + msgspec.msgpack.encode(registration)
        if self._write(self._stamp, value):
            return True
        taken = self._store.read(self._keys)
        free = [key for key, held in zip(self._keys, taken, strict=True) if not held]
        self._key = free[int.from_bytes(self._stamp) % len(free)] if free else None
        return self._write(b"", value)

    def leave(self) -> None:
        self._write(self._stamp, b"")

    def _write(self, stamp: bytes, value: bytes) -> bool:
        if self._key is None:
            return False
        return self._store.commit([replacing(stamp, Write(self._key, value, REGISTRATION_SECONDS))])[0]
