"""The store in Redis or Valkey: one server, a cluster, or the primary that sentinels name."""

import re
import threading
from collections.abc import Iterator, Sequence
from functools import partial

from feedrank.state.redis.address import RedisAddress, read_address
from feedrank.state.redis.cluster import Cluster
from feedrank.state.redis.commands import (
    add_command,
    append_command,
    commit_command,
    counters_command,
    lifetimes_command,
    read_command,
)
from feedrank.state.redis.link import Link
from feedrank.state.redis.sentinel import WatchedPrimary
from feedrank.state.store import FOREVER, Commit, Increments, new_stamp

_KEYS_AT_ONCE = 1000


class RedisStore:
    """Connects on first use. Threads may share one, and then take turns."""

    def __init__(self, address: RedisAddress | str) -> None:
        """Raises ValueError for a malformed URL."""
        self._servers = _servers_at(read_address(address) if isinstance(address, str) else address)
        self._turn, self._name = threading.Lock(), new_stamp().hex().encode()
        self._losses_at_append: dict[bytes, int] = {}

    @property
    def losses(self) -> int:
        return self._servers.losses

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._turn:
            values: list[bytes | None] = self._servers.call_for(keys, read_command, bytes) if keys else []
        return values

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        with self._turn:
            made = self._servers.call_for(commits, commit_command, _first_key) if commits else []
        return list(map(bool, made))

    def append(self, log: bytes, entry: bytes, lifetime: int) -> None:
        with self._turn:
            self._append(log, entry, lifetime, renumber=False)
            # A replica or a snapshot may lack the last entries, and their numbers would be used again, for
            # changes that readers would skip. A gap in the numbers makes every reader start afresh instead.
            if (losses := self._servers.losses) != self._losses_at_append.get(log, 0):
                self._append(log, entry, lifetime, renumber=True)
                self._losses_at_append[log] = losses

    def add(self, increments: Sequence[Increments]) -> list[bytes]:
        command_for = partial(add_command, self._name, new_stamp())
        with self._turn:
            replies: list[bytes] = (
                self._servers.call_for(increments, command_for, _key_of) if increments else []
            )
        return replies

    def counters(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._turn:
            replies: list[bytes] = self._servers.call_for(keys, counters_command, bytes) if keys else []
        return replies

    def scan(self, pattern: bytes) -> Iterator[list[bytes]]:
        """Batches of the keys that match, from every primary. A key may come twice."""
        for link in self._servers.primaries():
            cursor = None
            while cursor != b"0":
                with self._turn:
                    cursor, keys = link.call(
                        (b"SCAN", cursor or 0, b"MATCH", pattern, b"COUNT", _KEYS_AT_ONCE)
                    )
                yield keys

    def lifetimes(self, keys: Sequence[bytes]) -> list[int]:
        """In seconds, or FOREVER."""
        with self._turn:
            left = self._servers.call_for(keys, lifetimes_command, bytes) if keys else []
        return [FOREVER if seconds == -1 else max(1, seconds) for seconds in left]

    def eviction_policies(self) -> dict[str, str]:
        """By name, each primary that drops keys when it is full. Managed services allow INFO, not CONFIG."""
        policies = {}
        with self._turn:
            for link in self._servers.primaries():
                info = dict(re.findall(r"(\w+):(\S*)", link.call((b"INFO", b"memory")).decode()))
                policy = info.get("maxmemory_policy", "noeviction")
                if info.get("maxmemory", "0") != "0" and policy != "noeviction":
                    policies[link.name] = policy
        return policies

    def close(self) -> None:
        with self._turn:
            self._servers.close()

    def _append(self, log: bytes, entry: bytes, lifetime: int, renumber: bool) -> None:
        self._servers.call_for([log], lambda _: append_command(log, entry, lifetime, renumber), bytes)


def _key_of(increments: Increments) -> bytes:
    return increments.key


def _first_key(commit: Commit) -> bytes:
    return next(iter(commit.stamps))


def _servers_at(address: RedisAddress) -> Link | Cluster | WatchedPrimary:
    if address.topology == "cluster":
        return Cluster(address)
    if address.topology == "sentinel":
        return WatchedPrimary(address)
    return Link(address.nodes[0], address.login, address.tls, address.database)
