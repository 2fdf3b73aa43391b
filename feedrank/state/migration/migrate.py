"""Converts a namespace in place, key by key. It can be stopped at any point and run again.

While it runs, the format key says so, and no worker of either format serves. A user's key is written under
its new name only if that is still free, and then the old one is deleted.
"""

import re
import time
from collections.abc import Iterable, Iterator

import msgspec

from feedrank.state.catalogue.expiry import is_remnant
from feedrank.state.catalogue.items import item_commit
from feedrank.state.catalogue.record import read_item
from feedrank.state.format_version import CURRENT, MIGRATING, OLDER, format_key, refuse_other_format
from feedrank.state.integrity import Integrity
from feedrank.state.keys import Keys, UserKeys
from feedrank.state.migration import format_1
from feedrank.state.redis import RedisStore
from feedrank.state.store import FOREVER, Commit, StoreUnavailable, Write, replacing
from feedrank.state.users.retention import Retention
from feedrank.state.users.users import Users
from feedrank.state.worker_registry import WorkerRegistry

# A worker of the first release reads the format key every second, and then finishes its batch.
_SECONDS_FOR_WORKERS_TO_STOP = 5
_USER_KEY = re.compile(rb"user:\{(\w{24})\}:(history|choices|session|slate):?(\w{16})?")
_ITEM_KEY = re.compile(rb"item:\{(\w{16})\}")


class UnreadableKey(Exception):
    """The text is one line for the operator."""


class Migration:
    """Every call may raise StoreUnavailable. Iterating converts the keys, and yields once for each."""

    def __init__(self, store: RedisStore, namespace: str, retention: Retention) -> None:
        self._store, self._namespace = store, namespace
        self._keys = Keys(namespace)
        self._users, self._prefix = Users(store, self._keys, retention), self._keys.root + b":"
        self._count = 0

    def begin(self) -> bool:
        """False if there is nothing to do. Raises `OtherFormat` for a newer one."""
        (version,) = self._store.read([format_key(self._namespace)])
        if version not in (None, OLDER, MIGRATING):
            refuse_other_format(self._store, self._namespace)
            return False
        self._count = sum(map(len, map(self._convertible, self._store.scan(self._prefix + b"*"))))
        if version is None and not self._count:
            return False
        self._set_format(version, MIGRATING)
        registry, give_up_at = (
            WorkerRegistry(self._store, self._keys),
            time.monotonic() + _SECONDS_FOR_WORKERS_TO_STOP,
        )
        while registry.present() and time.monotonic() < give_up_at:
            time.sleep(0.1)
        return True

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[bytes]:
        """Raises UnreadableKey."""
        yield from self._convert_all(b"*")
        while list(self._convert_all(b"user:*")):  # keys that a cluster moved past the scan
            pass
        self._set_format(MIGRATING, CURRENT)
        Integrity(self._store, self._namespace).declare_whole()

    def _convert_all(self, pattern: bytes) -> Iterator[bytes]:
        for names in map(self._convertible, self._store.scan(self._prefix + pattern)):
            found = zip(names, self._store.read(names), self._store.lifetimes(names), strict=True)
            converted = [
                (name, value, self._commit_for(name, value, left)) for name, value, left in found if value
            ]
            commits = [commit for _, _, commit in converted if commit]
            self._note_slates(commits)
            self._store.commit(commits)
            old = [
                (name, value) for name, value, _ in converted if name.startswith(b"user:", len(self._prefix))
            ]
            self._store.commit([replacing(value, Write(name, b"", FOREVER)) for name, value in old])
            yield from names

    def _note_slates(self, commits: list[Commit]) -> None:
        """Workers look for slates under their old names only while this key lasts."""
        key, start = self._keys.migrated_slates, self._keys.namespace + b":{"
        lifetimes = [
            write.lifetime for each in commits for write in each.writes if write.key.startswith(start)
        ]
        if lifetimes:
            (value,), (left,) = self._store.read([key]), self._store.lifetimes([key])
            self._store.commit([replacing(value, Write(key, b"1", max(left, *lifetimes) + 1))])

    def _convertible(self, names: Iterable[bytes]) -> list[bytes]:
        at = len(self._prefix)
        return [name for name in names if _USER_KEY.fullmatch(name, at) or _ITEM_KEY.fullmatch(name, at)]

    def _commit_for(self, name: bytes, value: bytes, lifetime: int) -> Commit | None:
        try:
            if item := _ITEM_KEY.fullmatch(name, len(self._prefix)):
                return self._item(_signed(item[1]), value)
            user = _USER_KEY.fullmatch(name, len(self._prefix))
            assert user is not None
            return self._user_key(
                bytes.fromhex(user[1].decode()), user[2], _signed(user[3] or b"0"), value, lifetime
            )
        except (ValueError, KeyError, IndexError) as error:
            raise UnreadableKey(
                f"{name.decode()} does not hold format 1 ({error}); restore or delete it, and run this again"
            ) from None

    def _item(self, key: int, value: bytes) -> Commit | None:
        if is_remnant(value):  # converted by an earlier run
            return None
        old, clock = read_item(value), time.time()
        record = format_1.converted_item(old, clock)
        if record == old and "expires_at" not in record.fields:
            return None
        return item_commit(
            self._keys,
            key,
            value,
            record,
            msgspec.msgpack.encode(record),
            clock,
            self._users.retention.history,
        )

    def _user_key(self, owner: bytes, kind: bytes, digest: int, value: bytes, lifetime: int) -> Commit | None:
        user = self._users.user(UserKeys(self._keys.namespace, owner), {}, time.time())
        match kind:
            case b"history":
                format_1.convert_history(user, value)
            case b"choices":
                format_1.convert_choices(user, value)
            case b"session":
                format_1.convert_session(user, value, digest, lifetime)
            case b"slate":
                format_1.convert_slate(user, value, digest, lifetime)
        commit = user.commit()
        if commit and commit.log and lifetime:
            commit = commit._replace(log=commit.log._replace(lifetime=lifetime))
        if commit and kind != b"choices":  # they may have come first, and brought the status
            del commit.stamps[user.keys.status]
        return commit

    def _set_format(self, old: bytes | None, new: bytes) -> None:
        key = format_key(self._namespace)
        (is_set,) = self._store.commit([replacing(old, Write(key, new, FOREVER))])
        if not is_set and self._store.read([key]) != [new]:
            raise StoreUnavailable("the format key changed during the migration; run it again")


def _signed(digits: bytes) -> int:
    return (int(digits, 16) + 2**63) % 2**64 - 2**63
