"""One user's state between a read and a commit. This is where a slate and an event get their meaning."""

from typing import NamedTuple

import msgspec
import numpy as np

from feedrank.engine import history as kinds
from feedrank.engine.history import History
from feedrank.engine.rerank import Result
from feedrank.jit import Array
from feedrank.messages import BadInput, Event, Request
from feedrank.messages.times import CLOCK_SKEW
from feedrank.rules.model.rule_types.quota import LONGEST_CAP
from feedrank.state.keys import UserKeys, digest
from feedrank.state.store import FOREVER, STAMP_BYTES, Commit, Write, new_stamp, stamp_of
from feedrank.state.users.choices import CHOICE_EVENTS, Choices, read_choices
from feedrank.state.users.ledger import (
    MAX_STORED_KEYS,
    PAST_KINDS,
    Retention,
    bounded,
    is_ahead,
    merge,
    packed_entries,
    read_entries,
)
from feedrank.state.users.session import Session

# An event is dated somewhat before it arrives. So what must count as earlier than it goes back this far.
_LATE_EVENT_SECONDS = 300


class EventOutcome(NamedTuple):
    refusal: BadInput | None
    is_erased: bool  # the user was forgotten after it


def _entries_for(
    event: Event, subject: int, identity: int | None, choices: Choices | None
) -> list[tuple[int, int, int]]:
    """What an event adds to history. A choice is made as well. Raises BadInput."""
    entries, time = [], int(event.time)
    if choices and event.type in CHOICE_EVENTS:
        choices.apply(event)
    if event.type in ("impression", "click"):
        entries.append((subject, time, kinds.SEEN))
    if event.type == "click":
        entries.append((subject, time, kinds.CLICKED))
    if identity is not None:
        entries.append((identity, time, kinds.EVENT_ID))
    return entries


class User:
    """Every commit rewrites the history key, whose stamp therefore guards all of the user's keys."""

    def __init__(
        self,
        keys: UserKeys,
        history: bytes | None,
        choices: bytes | None,
        retention: Retention,
        clock: float,
        longest_cap: int = LONGEST_CAP,
    ) -> None:
        self._longest_cap = longest_cap
        self.keys, self._retention, self._clock = keys, retention, clock
        self._stamp, self.entries = stamp_of(history), history[STAMP_BYTES:] if history else b""
        self.choices = read_choices(choices)
        self._writes: dict[bytes, Write] = {}
        self._is_changed = False

    def history(self, request: Request, session: Session) -> History:
        if request.personalize:
            entries = read_entries(b"".join((self.choices.entries, self.entries, session.entries)))
        else:
            entries = read_entries(self.choices.entries)
            entries = read_entries(entries[entries["kind"] != kinds.FOLLOWS].tobytes())
        return History(entries, request.history_time - self._retention.history, session.length, session.tail)

    def record(
        self, request: Request, result: Result, slate: tuple[int, bytes], session: tuple[int, Session]
    ) -> None:
        """Keep a slate and the session that follows it, each given with its digest."""
        retention, expiry = self._retention, int(self._clock) + 1
        receipts = [(slate[0], expiry + retention.slate, kinds.STORED_SLATE)]
        writes = [Write(self.keys.slate(slate[0]), slate[1], retention.slate)]
        served = b""
        if request.personalize and request.owner is not None:
            receipts.append((session[0], expiry + retention.session, kinds.STORED_SESSION))
            writes.append(Write(self.keys.session(session[0]), session[1].packed(), retention.session))
            if self.choices.forgotten_at > self._clock + CLOCK_SKEW:
                self._save(self._editable_choices(request.history_time))
            # A request from before the user was forgotten must not bring history back when it is replayed.
            served = result.entries if request.history_time > self.choices.forgotten_at else b""
        for write in writes:
            self._writes[write.key] = write
        self._add(read_entries(packed_entries(receipts) + served), request.history_time)

    def apply(self, events: list[tuple[Event, int]]) -> list[EventOutcome]:
        """Apply events, each given with its subject's key."""
        earliest, choices = min(event.time for event, _ in events), None
        changes_choices = any(event.type in CHOICE_EVENTS or event.type == "forget" for event, _ in events)
        if changes_choices or self.choices.forgotten_at > self._clock + CLOCK_SKEW:
            choices = self._editable_choices(earliest)
        forgets = [(event.time, index) for index, (event, _) in enumerate(events) if event.type == "forget"]
        forgotten = max([((choices or self.choices).forgotten_at, -1), *forgets])
        if choices and forgotten[0] > choices.forgotten_at:
            self._forget(choices, forgotten[0])
        stored, outcomes, added = (
            read_entries(self.entries),
            list[EventOutcome](),
            list[tuple[int, int, int]](),
        )
        known_ids = set(stored["key"][stored["kind"] == kinds.EVENT_ID].tolist())
        for index, (event, subject) in enumerate(events):
            # Events that are dated by their receipt can share the forget's time. Those sent after it count.
            is_erased = (event.time, index if event.is_dated_by_receipt else -1) <= forgotten
            identity = None if event.event_id is None else digest(event.identity)
            refusal = None
            if not (is_erased or identity in known_ids):
                try:
                    added += _entries_for(event, subject, identity, choices)
                    known_ids.add(identity or 0)
                except BadInput as error:
                    refusal = error
            outcomes.append(EventOutcome(refusal, is_erased))
        if added:
            self._add(read_entries(packed_entries(added)), earliest)
        if choices is not None:
            self._save(choices)
        return outcomes

    def commit(self) -> Commit | None:
        if not self._is_changed:
            return None
        lifetime = self._retention.history
        if self.entries:  # a cap over a long time can outlast a short history
            last_ends = int.from_bytes(self.entries[8:12], "little") - int(self._clock)
            lifetime = max(lifetime, min(last_ends, LONGEST_CAP))
        history = Write(self.keys.history, new_stamp() + self.entries, lifetime)
        return Commit(self._stamp, [history, *self._writes.values()])

    def _editable_choices(self, earliest: float) -> Choices:
        """`earliest` is the time of the first message in hand, which no fast clock's time may outlast."""
        choices = Choices(self.choices)
        choices.bound_times(self._clock + CLOCK_SKEW, min(earliest, self._clock) - _LATE_EVENT_SECONDS)
        return choices

    def _save(self, choices: Choices) -> None:
        if (stored := choices.stored()) != self.choices:
            self.choices, self._is_changed = stored, True
            self._writes[self.keys.choices] = Write(
                self.keys.choices, msgspec.msgpack.encode(stored), FOREVER
            )

    def _add(self, added: Array, now: float) -> None:
        stored, retention = read_entries(self.entries), self._retention
        if is_ahead(stored, self._clock):
            stored, added = (
                stored[:0],
                np.concatenate((bounded(stored, self._clock, self._longest_cap), added)),
            )
            added = read_entries(added.tobytes())
        merged = merge(stored, added, retention.user_limits, now - retention.history, now, self._clock)
        if len(merged) >= MAX_STORED_KEYS:
            for entries in (stored, added):  # a key that is no longer listed could not be erased
                self._delete_keys(entries[~np.isin(entries["key"], merged["key"])])
        self.entries, self._is_changed = merged.tobytes(), True

    def _forget(self, choices: Choices, until: float) -> None:
        stored = read_entries(self.entries)
        self._delete_keys(stored)
        times = stored["time"]
        is_later = (times > until) & (times <= self._clock + CLOCK_SKEW)
        self.entries = stored[np.isin(stored["kind"], PAST_KINDS) & is_later].tobytes()
        choices.forget(until)

    def _delete_keys(self, entries: Array) -> None:
        for key, _, kind in entries.tolist():
            if kind in (kinds.STORED_SLATE, kinds.STORED_SESSION):
                name = self.keys.slate(key) if kind == kinds.STORED_SLATE else self.keys.session(key)
                self._writes[name] = Write(name, b"", FOREVER)
