"""What format 1 stored, and what each of its values becomes.

It kept a producer's times as they came, so any that is still ahead of the clock is moved back here.
"""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from feedrank.engine import history as kinds
from feedrank.engine.history import ENTRY, EarlierPick
from feedrank.jit import Array
from feedrank.messages import Id, Slate
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.messages.keys import id_keys
from feedrank.messages.slate import SlateItem, Unmet
from feedrank.messages.times import CLOCK_SKEW
from feedrank.rules.model.rule_types.quota import LONGEST_CAP
from feedrank.state.catalogue.record import ItemRecord
from feedrank.state.store import FOREVER, STAMP_BYTES
from feedrank.state.users.choices import Choice
from feedrank.state.users.session import ANY_SURFACE, Session, Surface
from feedrank.state.users.slates import packed_slate
from feedrank.state.users.user import Status, User

_ENTRY = np.dtype([("key", "<i8"), ("time", "<u4"), ("kind", "u1")])
(
    _SERVED,
    _SEEN,
    _CLICKED,
    _CREATOR_SERVED,
    _TIMED_TALLY,
    _EVENT_ID,
    _STORED_SLATE,
    _STORED_SESSION,
    _SHOWN,
    _SESSION_TALLY,
    _WINDOW_TALLY,
    _FOLLOWS,
    _MUTES,
    _DISMISSED,
) = range(14)
_PAST = {
    _SERVED: kinds.SERVED,
    _SEEN: EVENT_TYPES["impression"].code,
    _CLICKED: EVENT_TYPES["click"].code,
    _CREATOR_SERVED: kinds.CREATOR_SERVED,
    _EVENT_ID: kinds.EVENT_ID,
}
_LISTING = {_STORED_SLATE: kinds.STORED_SLATE, _STORED_SESSION: kinds.STORED_SESSION}
_CHOICES = {_FOLLOWS: kinds.FOLLOWS, _MUTES: kinds.MUTES, _DISMISSED: kinds.DISMISSED}
# An event is dated somewhat before it arrives. So what must come before the next one goes back this far.
_LATE_EVENT_SECONDS = 300

_Choices = tuple[float, bytes, dict[int, dict[str, tuple[float, bool]]]]
_Session = tuple[int, float, int, bytes, list[EarlierPick]]


class _Slate(msgspec.Struct):
    request_id: Id
    user_id: Id | None
    session_id: Id | None
    rules_version: str
    experiments: tuple[str, ...]
    items: list[SlateItem]
    unmet: list[Unmet]
    dropped: dict[str, int]
    explain: dict[str, Any] | None = None


def _converted(old: Array, new_kinds: dict[int, int], latest: float = 2**32 - 1) -> Iterator[bytes]:
    for old_kind, kind in new_kinds.items():
        chosen = old[old["kind"] == old_kind][::-1]  # oldest first
        new = np.zeros(len(chosen), ENTRY)
        new["key"], new["time"], new["kind"] = chosen["key"], np.minimum(chosen["time"], int(latest)), kind
        yield new.tobytes()


def convert_history(user: User, value: bytes) -> None:
    old, clock = np.frombuffer(value, _ENTRY, offset=STAMP_BYTES), user.clock
    # A click also made its item seen, which is now implied.
    clicks = {(key, time) for key, time, kind in old.tolist() if kind == _CLICKED}
    old = old[
        np.array([kind != _SEEN or (key, time) not in clicks for key, time, kind in old.tolist()], bool)
    ]
    user.guard(user.keys.history)
    user.recent.add(b"".join((*_converted(old, _PAST, clock), *_converted(old, _LISTING))))
    user.recent.sort(user.retention, 0.0, 0.0)
    tallies = old[old["kind"] == _TIMED_TALLY]
    # A tally of a slate that was dated ahead ends one cap's duration after that date.
    dates = np.sort(old["time"][(old["kind"] == _SERVED) & (old["time"] > clock + CLOCK_SKEW)])
    if len(dates):
        ends = tallies["time"].astype(np.int64)
        before = dates.searchsorted(ends) - 1
        tallies["time"] = np.where(before >= 0, int(clock) + ends - dates[before], ends)
    if len(tallies):
        last_active = old["time"][old["kind"] == _SERVED].max(initial=0)
        packed = b"".join(_converted(tallies, {_TIMED_TALLY: kinds.TIMED_TALLY}, clock + LONGEST_CAP))
        user.save_timed_tallies(packed, min(float(last_active) or clock, clock))


def convert_choices(user: User, value: bytes) -> None:
    forgotten_at, _, decisions = msgspec.msgpack.decode(value, type=_Choices)

    def bounded(time: float) -> float:
        return user.clock - _LATE_EVENT_SECONDS if time > user.clock + CLOCK_SKEW else time

    choices = [
        (Choice(_CHOICES[kind], key, subject, bounded(time), is_made), True)
        for kind, decided in decisions.items()
        for key, (subject, (time, is_made)) in zip(id_keys(decided).tolist(), decided.items(), strict=True)
    ]
    if choices:
        user.decide(choices)
    if math.isfinite(forgotten_at):
        user.set_status(Status(bounded(forgotten_at)))


def convert_session(user: User, value: bytes, digest: int, lifetime: int) -> None:
    """It had one page counter for all surfaces, so each surface carries on from there."""
    pages, time, length, packed, tail = msgspec.msgpack.decode(value, type=_Session)
    old, time = np.frombuffer(packed, _ENTRY), min(time, user.clock)
    shown = old["key"][old["kind"] == _SHOWN][::-1].tobytes()
    tallies, windows = _converted(
        old, {_SESSION_TALLY: kinds.SESSION_TALLY, _WINDOW_TALLY: kinds.WINDOW_TALLY}
    )
    session = Session(time, tallies, {ANY_SURFACE: Surface(pages, time, length, shown, windows, tail)})
    user.replace(
        user.keys.session(digest),
        session.packed(),
        user.retention.session if lifetime == FOREVER else lifetime,
    )


def convert_slate(user: User, value: bytes, digest: int, lifetime: int) -> None:
    old = msgspec.structs.asdict(msgspec.msgpack.decode(value, type=_Slate))
    slate, key = Slate(**old, surface=None, page=1, unreadable={}), user.keys.slate(digest)
    user.guard(key)
    user.put(key, packed_slate(slate, None), user.retention.slate if lifetime == FOREVER else lifetime)


def converted_item(record: ItemRecord, clock: float) -> ItemRecord:
    """A field that was dated ahead gets its Kafka record's time, and so does an undated withdrawal."""
    written = {name: origin.milliseconds / 1000 for name, origin in record.origins.items()}
    stated = {name: time for name, time in record.updated_at.items() if time <= clock + CLOCK_SKEW}
    undated = record.updated_at.keys() - stated.keys()
    if record.fields.get("deleted") is True and "deleted" not in stated:
        undated.add("deleted")
    repaired = {name: min(written[name], clock) for name in sorted(undated) if name in written}
    return ItemRecord(record.fields, stated | repaired, record.origins)
