"""What feedrank needs of a store: bytes, writes that are refused if someone wrote first, and counters.

All meaning lives above this interface, so Redis and memory cannot disagree about it.
"""

import os
import struct
from collections.abc import Sequence
from typing import NamedTuple, Protocol

STAMP_BYTES = 8
FOREVER = 0


class StoreUnavailable(Exception):
    """The store cannot answer now. The call may or may not have taken effect, and is safe to repeat."""


class LoginRefused(StoreUnavailable):
    """Waiting will not help, since the password is read only at the start."""


class Write(NamedTuple):
    key: bytes
    value: bytes  # empty deletes the key
    lifetime: int  # seconds, or FOREVER


class LogWrite(NamedTuple):
    """A write that nobody else's can refuse, to a key whose value ends in a list.

    If the key is missing, it becomes `rewritten`. If it still has `stamp`, so do its first `length` bytes,
    and what others have added since stays. Otherwise `addition` goes on its end.
    """

    key: bytes
    stamp: bytes
    length: int
    rewritten: bytes
    addition: bytes
    lifetime: int


class Commit(NamedTuple):
    """Writes to keys with one hash tag, made all together and only if each key in `stamps` still has its own.

    A stamp is the first STAMP_BYTES of the key's value when it was read, and is empty if there was none.
    """

    stamps: dict[bytes, bytes]
    writes: list[Write]
    log: LogWrite | None = None


# A counter: its name, three sums, a number that `Increments` explains, and a note that means nothing here.
COUNTER = struct.Struct("<8sdddd24s")


class Increments(NamedTuple):
    """Amounts to add to counters under one key, each named once. Nobody else's write can refuse them.

    The third sum never falls below 0, and is raised only up to the fourth number. The reply has the new sums,
    and in that fourth place what was added to the third. A note that is not all zeros replaces the last.
    """

    key: bytes
    counters: bytes
    lifetime: int


def replacing(value: bytes | None, *writes: Write) -> Commit:
    """A commit that is made only if the first write's key still holds `value`, or at least its stamp."""
    return Commit({writes[0].key: stamp_of(value)}, list(writes))


class Store(Protocol):
    @property
    def losses(self) -> int:
        """How often a connection has broken. The server on the next one may hold other data."""

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        """One round trip. Keys that share a hash tag are read at one instant."""

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        """One round trip. Says which commits were made."""

    def append(self, log: bytes, entry: bytes, lifetime: int) -> None:
        """Add 1 to the number at key `log`, and put `entry` at `log:<number>`.

        A missing log starts from the clock in microseconds, so it never reuses the numbers of a lost one.
        """

    def add(self, increments: Sequence[Increments]) -> list[bytes]:
        """One round trip. Alone among these calls it is not safe to repeat."""

    def counters(self, keys: Sequence[bytes]) -> list[bytes]:
        """One round trip. All the counters under each key."""

    def close(self) -> None: ...


def new_stamp() -> bytes:
    return os.urandom(STAMP_BYTES)


def stamp_of(value: bytes | None) -> bytes:
    return value[:STAMP_BYTES] if value else b""
