"""The users in a store: reading them, and keeping the archives that were read last."""

from collections import Counter, OrderedDict
from collections.abc import Collection, Iterator, Sequence
from itertools import batched

import numpy as np

from feedrank.jit import Array
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.state.keys import Keys, UserKeys
from feedrank.state.store import Store, stamp_of
from feedrank.state.users.archive import Archive
from feedrank.state.users.ledger import distinct
from feedrank.state.users.retention import Retention
from feedrank.state.users.user import User, Values

_ARCHIVE_BYTES_HELD = 32 * 2**20
# More would not fit the CPU's cache, and Redis and Python would each fetch fresh pages of memory for them.
_ARCHIVES_AT_ONCE = 8


class Users:
    def __init__(self, store: Store, keys: Keys, retention: Retention) -> None:
        self.store, self.keys, self.retention = store, keys, retention
        self.dropped = Counter[str]()  # see `User`. Whoever reports it also clears it
        self.may_have_migrated_slates = True  # until a batch finds that none is left
        self._archives, self._archive_bytes = OrderedDict[bytes, Array](), 0

    def values(self, names: list[bytes]) -> Values:
        return dict(zip(names, self.store.read(names), strict=True))

    def user(self, keys: UserKeys, values: Values, clock: float) -> User:
        return User(keys, values, self.retention, clock, self.dropped)

    def whole(self, keys: UserKeys, clock: float, *more_names: bytes) -> User:
        """With all of the keys that a user has one of."""
        names = [keys.status, keys.history, keys.choices, keys.caps, keys.archive, keys.events, *more_names]
        return self.user(keys, self.values(names), clock)

    def commit(self, user: User) -> bool:
        commit = user.commit()
        return commit is None or self.store.commit([commit])[0]

    def with_archives(self, users: Sequence[User]) -> Iterator[tuple[User, Array]]:
        """Each user with the words for `recall`. Under one stamp an archive never changes, so it is held."""
        missing = []
        for user in users:
            if own := user.read(user.keys.archive):
                yield user, np.frombuffer(own, np.uint32)
            elif (words := self._archives.get(user.recent.archive)) is None:
                missing.append(user)
            else:
                self._archives.move_to_end(user.recent.archive)
                yield user, words
        for some in batched(missing, _ARCHIVES_AT_ONCE, strict=False):
            for user, value in zip(some, self.store.read([user.keys.archive for user in some]), strict=True):
                if value:
                    yield user, self._hold(value)

    def archived_events(self, user: User, types: Collection[str]) -> Array:
        """An entry for each of the user's events of these types, in the archive or since. One round trip."""
        names = [user.keys.archive, user.keys.events]
        stored = list(map(user.read, names)) if user.read(names[0]) else self.store.read(names)
        recent = Archive.of(distinct(user.recent.entries), self.retention.history)
        return Archive.read(*stored).entries_with(recent, [EVENT_TYPES[name].code for name in types])

    def _hold(self, value: bytes) -> Array:
        words = np.frombuffer(value, np.uint32)
        if stamp_of(value) not in self._archives:
            self._archives[stamp_of(value)] = words
            self._archive_bytes += words.nbytes
        while self._archive_bytes > _ARCHIVE_BYTES_HELD:
            self._archive_bytes -= self._archives.popitem(last=False)[1].nbytes
        return words
