"""One user's keys between a read and a commit. A visitor without a `user_id` is a user here too."""

import math
from collections import Counter

import msgspec

from feedrank.engine.history import ENTRY, STORED_SESSION, STORED_SLATE
from feedrank.state.keys import UserKeys
from feedrank.state.store import FOREVER, STAMP_BYTES, Commit, Write, new_stamp, stamp_of
from feedrank.state.users.choices import Choice, Choices
from feedrank.state.users.ledger import chosen, packed_entry, read_entries
from feedrank.state.users.recent import RecentHistory
from feedrank.state.users.retention import MAX_TALLIES, Retention
from feedrank.state.users.session import Session, read_session

type Values = dict[bytes, bytes | None]


class Status(msgspec.Struct, array_like=True, gc=False):
    """Few users have one stored. Every commit checks it, so that none outruns an erasure or a sign-in."""

    forgotten_at: float = -math.inf
    heir: bytes = b""  # of a visitor: the digest of the user who last signed in
    signed_in_at: float = -math.inf
    other_signed_in_at: float = -math.inf  # the last time that a user other than `heir` did
    is_handing_over: bool = False


_statuses = msgspec.msgpack.Decoder(Status)
_NO_STATUS = Status()


class User:
    """`values` has what was read, and a key that it lacks is taken to be missing. Writes go into it too.

    `dropped` counts, by what they were, the entries that a bound pushes out while they may be needed.
    """

    def __init__(
        self, keys: UserKeys, values: Values, retention: Retention, clock: float, dropped: Counter[str]
    ) -> None:
        self.keys, self.retention, self.clock, self.dropped = keys, retention, clock, dropped
        status = values.get(keys.status)
        self.status = _statuses.decode(status[STAMP_BYTES:]) if status else _NO_STATUS
        self._next_second = int(clock) + 1
        self.recent, self.stamp = RecentHistory(values.get(keys.history)), new_stamp()
        self._values = values
        self._writes: dict[bytes, Write] = {}
        self._stamps, self.read = {keys.status: stamp_of(status)}, values.get

    @property
    def is_as_read(self) -> bool:
        return not self._writes

    def guard(self, key: bytes) -> None:
        """Call it before writing the key. The commit is then refused if someone else has written it first."""
        if key not in self._writes:
            self._stamps[key] = stamp_of(self.read(key))

    def put(self, key: bytes, value: bytes, lifetime: int = FOREVER) -> None:
        """An empty value deletes the key."""
        self._writes[key], self._values[key] = Write(key, value, lifetime), value

    def replace(self, key: bytes, unstamped: bytes, lifetime: int = FOREVER) -> None:
        self.guard(key)
        self.put(key, unstamped and self.stamp + unstamped, lifetime)

    def commit(self) -> Commit | None:
        lifetime = self.retention.history if self.recent.holds_activity else self.retention.longest_listed
        log = self.recent.write(self.keys.history, self.stamp, lifetime)
        return Commit(self._stamps, list(self._writes.values()), log) if log or self._writes else None

    def set_status(self, status: Status) -> None:
        self.status, is_for_good = status, math.isfinite(status.forgotten_at)
        self.replace(
            self.keys.status,
            msgspec.msgpack.encode(status),
            FOREVER if is_for_good else self.retention.history,
        )

    def session(self, digest: int) -> Session:
        return read_session(self.read(self.keys.session(digest)))

    def save_session(self, digest: int, session: Session, is_guarded: bool) -> None:
        key, (session, lost) = self.keys.session(digest), session.within_bounds()
        if lost:
            self.dropped["session"] += lost
        if is_guarded:
            self.guard(key)
        self.put(key, self.stamp + session.packed(), self.retention.session)
        self.recent.add(packed_entry(digest, self._next_second + self.retention.session, STORED_SESSION, 0))

    def list_slate(self, digest: int) -> None:
        self.recent.add(packed_entry(digest, self._next_second + self.retention.slate, STORED_SLATE, 0))

    def decide(self, choices: list[tuple[Choice, bool]]) -> None:
        """Each comes with whether it wins at an equal time."""
        stored = Choices(self.read(self.keys.choices))
        if stored.decide(choices):
            self.dropped["choices"] += stored.make_room(max(choice.time for choice, _ in choices))
            self.replace(self.keys.choices, stored.packed())

    def timed_tallies(self) -> bytes:
        return (self.read(self.keys.caps) or b"")[STAMP_BYTES:]

    def save_timed_tallies(self, tallies: bytes, now: float) -> None:
        """Oldest first. Those that have ended by `now` are left out."""
        ends = read_entries(tallies)["time"]
        live = chosen(read_entries(tallies), ends >= now)
        if (excess := len(live) // ENTRY.itemsize - MAX_TALLIES) > 0:
            self.dropped["caps"] += excess
        # A replay's requests are older than the clock, and their caps must last as long as it does.
        lifetime = max(self.retention.session, math.ceil(int(ends.max(initial=0)) - now))
        self.replace(self.keys.caps, live[-MAX_TALLIES * ENTRY.itemsize :], lifetime)
