"""What a user has chosen, which does not expire: follows, mutes and dismissals."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from feedrank.engine.history import DISMISSED, FOLLOWS, MUTED_TOPICS, MUTES, UNDONE
from feedrank.state.keys import KeyedEvent
from feedrank.state.store import STAMP_BYTES
from feedrank.state.users.ledger import chosen, packed_entry, read_entries

MAX_CHOICES = 20_000  # of each kind
_LAST_SECOND = 2**32 - 1

# By the `choice` of an event's type, and the field that names its subject.
CHOICE_KINDS = {
    ("follow", "creator"): FOLLOWS,
    ("mute", "creator"): MUTES,
    ("mute", "topic"): MUTED_TOPICS,
    ("dismiss", "item_id"): DISMISSED,
}


class Choice(NamedTuple):
    kind: int
    key: int
    subject: str
    time: float
    is_made: bool  # or else taken back, which is kept so that an older event cannot make it again
    until: int = 0

    def holds_at(self, now: float) -> bool:
        return self.is_made and not 0 < self.until <= now


def choice_of(keyed: KeyedEvent) -> Choice:
    event = keyed.event
    kind = CHOICE_KINDS[event.effect.choice or "", event.subject_field or ""]
    until = min(max(1, math.ceil(event.until)), _LAST_SECOND) if event.until else 0
    return Choice(kind, keyed.subject, event.subject, event.time, not event.effect.undoes, until)


class _Stored(msgspec.Struct, array_like=True, gc=False):
    """Three lists side by side. Requests read only the first."""

    entries: bytes = b""
    times: msgspec.Raw = msgspec.Raw(b"\xc4\0")
    subjects: msgspec.Raw = msgspec.Raw(b"\x90")


_stored = msgspec.msgpack.Decoder(_Stored)


def _read(value: bytes | None) -> _Stored:
    return _stored.decode(memoryview(value)[STAMP_BYTES:]) if value else _Stored()


def choice_entries(value: bytes | None) -> bytes:
    return _read(value).entries if value else b""


class Choices:
    """The later event wins, whichever arrives first. Only the choices in question become objects."""

    def __init__(self, value: bytes | None = None) -> None:
        stored = _read(value)
        self._entries, self._times = (
            read_entries(stored.entries),
            np.frombuffer(msgspec.msgpack.decode(stored.times)),
        )
        self._subjects: list[str] = msgspec.msgpack.decode(stored.subjects)

    def all(self) -> list[Choice]:
        return self._at(range(len(self._entries)))

    def decide(self, choices: list[tuple[Choice, bool]]) -> bool:
        """Each comes with whether it wins at an equal time. Returns whether anything changed."""
        places = np.flatnonzero(np.isin(self._entries["key"], [choice.key for choice, _ in choices])).tolist()
        before = {(each.kind, each.key): each for each in self._at(places)}
        decided = dict(before)
        for choice, wins_ties in choices:
            held = decided.get((choice.kind, choice.key))
            if (
                held is None
                or choice.time > held.time
                or (choice.time == held.time and (wins_ties or _bars_longer(choice, held)))
            ):
                decided[choice.kind, choice.key] = choice
        if decided != before:
            self._remove(places)
            self._add(list(decided.values()))
        return decided != before

    def make_room(self, now: float) -> int:
        """Drops those that no longer hold, and then the oldest. Returns how many of them still held."""
        if len(self._entries) <= MAX_CHOICES:
            return 0
        entries, dropped = self._entries, list[int]()
        holds = (entries["kind"] != UNDONE) & ((entries["time"] == 0) | (entries["time"] > now))
        kinds = np.where(entries["kind"] == UNDONE, entries["detail"], entries["kind"])
        for kind in CHOICE_KINDS.values():
            places = np.flatnonzero(kinds == kind)
            if (excess := len(places) - MAX_CHOICES) > 0:
                dropped += places[np.lexsort((self._times[places], holds[places]))[:excess]].tolist()
        self._remove(sorted(dropped))
        return int(holds[dropped].sum())

    def packed(self) -> bytes:
        """To go after a stamp. Empty if there are none."""
        lists = self._entries.tobytes(), self._times.tobytes(), self._subjects
        return msgspec.msgpack.encode(lists) if self._subjects else b""

    def _at(self, places: Iterable[int]) -> list[Choice]:
        choices = []
        for at in places:
            key, until, kind, detail = self._entries.item(at)
            is_made = kind != UNDONE
            choices.append(
                Choice(
                    kind if is_made else detail, key, self._subjects[at], self._times.item(at), is_made, until
                )
            )
        return choices

    def _remove(self, places: list[int]) -> None:
        if places:
            is_kept = np.ones(len(self._entries), np.bool_)
            is_kept[places] = False
            self._entries, self._times = read_entries(chosen(self._entries, is_kept)), self._times[is_kept]
        for at in reversed(places):
            del self._subjects[at]

    def _add(self, choices: list[Choice]) -> None:
        entries = (
            packed_entry(each.key, each.until, *((each.kind, 0) if each.is_made else (UNDONE, each.kind)))
            for each in choices
        )
        self._entries = read_entries(b"".join((self._entries.tobytes(), *entries)))
        self._times = np.append(self._times, [each.time for each in choices])
        self._subjects += [each.subject for each in choices]


def _bars_longer(choice: Choice, other: Choice) -> bool:
    return (choice.is_made, choice.until or math.inf) > (other.is_made, other.until or math.inf)
