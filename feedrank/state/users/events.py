"""What events do to their users."""

from collections.abc import Sequence

from feedrank.engine.history import EVENT_ID
from feedrank.engine.rulebook import Rulebook
from feedrank.messages import Event
from feedrank.messages.owner import owner_of, visitor_of
from feedrank.state.keys import KeyedEvent, UserKeys, private_session_digest, session_digest
from feedrank.state.pacing.awaited import Awaited, take_seen
from feedrank.state.retry import OUTRUN, SHARED_AFTER_LOSSES, transact_in_order
from feedrank.state.store import Commit, StoreUnavailable
from feedrank.state.users.archiving import archive_recent
from feedrank.state.users.choices import choice_of
from feedrank.state.users.erasure import forget
from feedrank.state.users.ledger import packed_entry
from feedrank.state.users.recent import RecentHistory
from feedrank.state.users.sign_in import has_something_to_give, last_activity, sign_in
from feedrank.state.users.user import User, Values
from feedrank.state.users.users import Users

_NEVER = -float("inf"), -1


class EventBatch:
    """Events are known by their index. `apply` is safe to repeat."""

    def __init__(self, users: Users, events: Sequence[KeyedEvent], rulebook: Rulebook, clock: float) -> None:
        self._users, self._events, self._horizons, self._clock = users, events, rulebook.horizons, clock
        self._paces_impressions = rulebook.paces_impressions
        self.seen: dict[str, list[Awaited]] = {}  # by owner, the showings whose impressions came
        self._tries: dict[
            str, tuple[int, int]
        ] = {}  # the owner's losses, and how many were seen, before its last
        self._keys: dict[str, UserKeys] = {}  # by owner
        self._forgets: dict[str, tuple[float, int]] = {}  # each owner's last, as (its time, its index)
        self._sessions: dict[
            int, int
        ] = {}  # the digest of the session in which an impression counts as shown
        self._signed_in: dict[tuple[str, str], Event] = {}  # the last event of each user and visitor
        self._values: dict[bytes, bytes | None] = {}
        self._full: dict[str, UserKeys] = {}
        self._heirs: dict[int, bytes] = {}
        self._erased: set[int] = set()

    def apply(self) -> set[int]:
        """Returns the events that came before their user was forgotten."""
        queues = self._by_owner()
        for owner, (time, _) in self._forgets.items():
            forget(self._users, self._keys[owner], time, self._clock)
        self._write(queues)
        self._sign_in(queues)
        late: dict[str, list[int]] = {}
        for index, heir in self._heirs.items():
            self._keys[heir.hex()] = UserKeys(self._users.keys.namespace, heir)
            late.setdefault(heir.hex(), []).append(index)
        self._write(late)
        for keys in self._full.values():
            archive_recent(self._users, keys, self._horizons, self._clock)
        return self._erased

    def _by_owner(self) -> dict[str, list[int]]:
        queues: dict[str, list[int]] = {}
        for index, (event, _, _) in enumerate(self._events):
            owner = event.owner if event.personalize else owner_of(None, event.session_id)
            if owner is None:
                continue
            queues.setdefault(owner, []).append(index)
            if event.type == "forget":
                self._forgets[owner] = max(self._forgets.get(owner, _NEVER), (event.time, index))
            if event.session_id is not None:
                self._note_session(index, event)
        owners = [*queues, *(visitor for _, visitor in self._signed_in)]
        self._keys = {owner: self._users.keys.user(owner) for owner in dict.fromkeys(owners)}
        return queues

    def _note_session(self, index: int, event: Event) -> None:
        if not event.personalize:
            self._sessions[index] = private_session_digest(event.session_id, event.user_id)
            return
        if event.effect.counts_as == "impression":
            self._sessions[index] = session_digest(event.session_id)
        if visitor := visitor_of(event.user_id, event.session_id):
            self._signed_in[event.owner, visitor] = event

    def _write(self, queues: dict[str, list[int]]) -> None:
        if transact_in_order(self._users.store, queues, self._attempt):
            raise StoreUnavailable(OUTRUN)

    def _attempt(self, work: dict[str, list[int]], losses: dict[str, int]) -> dict[str, Commit]:
        names = dict.fromkeys(name for owner, indices in work.items() for name in self._names(owner, indices))
        if not self._values:
            visitors = [self._keys[visitor] for _, visitor in self._signed_in]
            names |= dict.fromkeys(name for keys in visitors for name in (keys.history, keys.choices))
        values, commits = self._users.values(list(names)), {}
        self._values = self._values or dict(values)
        for owner, indices in work.items():
            user = self._users.user(self._keys[owner], values, self._clock)
            own = self._unerased(user, owner, indices)
            if self._paces_impressions:
                self._take_seen(user, owner, own, losses.get(owner, 0))
            if self._sessions:
                self._mark_shown(user, own, losses.get(owner, 0) < SHARED_AFTER_LOSSES)
            if personal := [self._events[index] for index in own if self._events[index].event.personalize]:
                self._record(user, personal)
            if commit := user.commit():
                commits[owner] = commit
            if user.recent.is_full:
                self._full[owner] = user.keys
        return commits

    def _names(self, owner: str, indices: list[int]) -> list[bytes]:
        keys = self._keys[owner]
        names = [keys.status, keys.history]
        if any(self._events[index].event.effect.choice for index in indices):
            names.append(keys.choices)
        if self._paces_impressions:
            names.append(keys.awaited)
        if self._sessions:
            names += map(
                keys.session, {self._sessions[index] for index in indices if index in self._sessions}
            )
        return names

    def _unerased(self, user: User, owner: str, indices: list[int]) -> list[int]:
        """Also sets aside a visitor's events from before a sign-in, which are that user's."""
        status, own = user.status, []
        forgotten = max((status.forgotten_at, -1), self._forgets.get(owner, _NEVER))
        for index in indices:
            event = self._events[index].event
            # Events that are dated by their receipt can share the forget's time. Those sent after it count.
            if (event.time, index if event.is_dated_by_receipt else -1) <= forgotten:
                self._erased.add(index)
            elif event.time > status.signed_in_at or not event.personalize:
                own.append(index)
            elif event.time > status.other_signed_in_at and event.type != "forget":
                self._heirs[index] = status.heir
        return own

    def _record(self, user: User, events: list[KeyedEvent]) -> None:
        # Searching the bytes is several times quicker than decoding them, for the few events of one user.
        known, choices = user.recent.entries, []
        entries: dict[bytes, None] = {}
        ids: set[int] = set()
        for keyed in events:
            event, subject, identity = keyed
            if event.event_id is not None:
                if identity in ids or identity.to_bytes(8, "little", signed=True) in known:
                    continue
                ids.add(identity)
                entries[packed_entry(identity, int(event.time), EVENT_ID, 0)] = None
            if event.effect.code:
                entries[packed_entry(subject, int(event.time), event.effect.code, identity & 0xFF)] = None
            elif event.effect.choice:
                choices.append((choice_of(keyed), event.is_dated_by_receipt))
        user.recent.add(b"".join([entry for entry in entries if entry not in known]))
        if choices:
            user.decide(choices)
        if user.recent.has_long_tail:
            user.recent.sort(user.retention, min(keyed.event.time for keyed in events), user.clock)

    def _take_seen(self, user: User, owner: str, indices: list[int], losses: int) -> None:
        """An event that comes again must not stand for a later showing of its item."""
        impressions = {
            (event.time, identity): (key, event.time)
            for event, key, identity in (self._events[index] for index in indices)
            if event.effect.counts_as == "impression"
            and packed_entry(key, int(event.time), event.effect.code, identity & 0xFF)
            not in user.recent.entries
        }
        seen, (earlier_losses, stored) = self.seen.setdefault(owner, []), self._tries.get(owner, (losses, 0))
        if losses > earlier_losses:  # its last commit was refused
            del seen[stored:]
        self._tries[owner] = losses, len(seen)
        seen += take_seen(user, impressions.values())

    def _mark_shown(self, user: User, indices: list[int], is_guarded: bool) -> None:
        """Most impressions are of items that the session was served, and then nothing is written."""
        by_session: dict[int, list[KeyedEvent]] = {}
        for index in indices:
            if index in self._sessions:
                by_session.setdefault(self._sessions[index], []).append(self._events[index])
        for digest, impressions in by_session.items():
            session = before = user.session(digest)
            for event, key, _ in impressions:
                session = session.after_impression(event.surface, key, event.time, user.retention.session)
            if session is not before:
                user.save_session(digest, session, is_guarded)

    def _sign_in(self, queues: dict[str, list[int]]) -> None:
        """A late event does not take over what someone did in that session after the user had signed out."""
        for (owner, visitor), event in self._signed_in.items():
            keys = self._keys[visitor]
            values: Values = (
                self._users.values([keys.history, keys.choices]) if visitor in queues else self._values
            )
            history = values[keys.history]
            if has_something_to_give(history, values[keys.choices]) and event.time >= last_activity(
                RecentHistory(history)
            ):
                session = session_digest(event.session_id)
                sign_in(self._users, self._keys[owner], keys, session, event.time, self._clock)
