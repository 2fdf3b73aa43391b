"""All that is stored about one user, in a form that JSON can hold."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from feedrank.engine import history as kinds
from feedrank.jit import Array
from feedrank.messages import Id
from feedrank.messages.event_types import EVENT_NAMES, EVENT_TYPES
from feedrank.messages.keys import id_keys
from feedrank.messages.times import time_text
from feedrank.state.catalogue.items import stored_items
from feedrank.state.catalogue.record import read_item
from feedrank.state.users.archive import Archive, fingerprints, newest_of_each, times
from feedrank.state.users.archiving import listed_keys, memory_of
from feedrank.state.users.choices import Choice, Choices
from feedrank.state.users.ledger import read_entries
from feedrank.state.users.session import ANY_SURFACE, Session, Surface, read_session
from feedrank.state.users.user import User
from feedrank.state.users.users import Users

type Entry = dict[str, Any]

_CHOICES = {
    "follows": kinds.FOLLOWS,
    "mutes": kinds.MUTES,
    "muted_topics": kinds.MUTED_TOPICS,
    "dismissals": kinds.DISMISSED,
}


class Names:
    """History holds hashes. An id is known again only if something else still holds it."""

    def __init__(self) -> None:
        self._ids: dict[int, str] = {}
        self._keys: dict[int, int] = {}  # by fingerprint

    def learn_keys(self, keys: Array) -> None:
        self._keys.update(zip(fingerprints(keys.copy()).tolist(), keys.tolist(), strict=True))

    def learn(self, ids: Iterable[Id]) -> None:
        texts = list(map(str, ids))
        self._ids.update(zip(id_keys(texts).tolist(), texts, strict=True))
        self.learn_keys(id_keys(texts))

    def learn_from_catalogue(self, users: Users) -> None:
        for value in filter(None, stored_items(users.store, users.keys, list(self._keys.values()))):
            fields = read_item(value).fields
            creators = fields.get("creator", [])
            self.learn([fields["id"], *(creators if isinstance(creators, list) else [creators])])

    def of_key(self, key: int) -> Entry:
        return {"id": self._ids[key]} if key in self._ids else {"key": f"{key % 2**64:016x}"}

    def of_fingerprint(self, fingerprint: int) -> Entry:
        key = self._keys.get(fingerprint)
        return {"fingerprint": f"{fingerprint:08x}"} if key is None else self.of_key(key)


class Remembered(NamedTuple):
    user: User
    past: Archive
    choices: list[Choice]  # newest first
    names: Names


def remembered(users: Users, owner: str, clock: float) -> Remembered:
    user, names = users.whole(users.keys.user(owner), clock), Names()
    user.recent.sort(user.retention, 0.0, clock)
    choices = sorted(Choices(user.read(user.keys.choices)).all(), key=lambda choice: -choice.time)
    entries = read_entries(user.recent.entries)
    names.learn_keys(entries["key"][np.isin(entries["kind"], [kinds.SERVED, *EVENT_NAMES])])
    names.learn(choice.subject for choice in choices)
    return Remembered(user, memory_of(user), choices, names)


def report_on(users: Users, owner: str, clock: float, item_ids: Iterable[str] = ()) -> Entry | None:
    """None if nothing is stored. Lists have the newest first. `item_ids` are named wherever they are met."""
    user, past, choices, names = remembered(users, owner, clock)
    if not any(map(user.read, (user.keys.status, user.keys.history, user.keys.choices))):
        return None
    listed = listed_keys(users, user)
    live = [
        (kind, value)
        for kind, value in zip(listed.values(), users.store.read(list(listed)), strict=True)
        if value
    ]
    sessions = [read_session(value) for kind, value in live if kind == kinds.STORED_SESSION]
    for session in sessions:
        names.learn_keys(np.frombuffer(b"".join(each.shown for each in session.surfaces.values()), np.int64))
    names.learn(item_ids)
    names.learn_from_catalogue(users)
    entries, forgotten_at = read_entries(user.recent.entries), user.status.forgotten_at
    clicks = [
        marks for code, marks in past.events.items() if EVENT_TYPES[EVENT_NAMES[code]].counts_as == "click"
    ]
    creators = entries[entries["kind"] == kinds.CREATOR_SERVED].tolist()
    return {
        "forgotten_at": time_text(forgotten_at) if math.isfinite(forgotten_at) else None,
        "signed_in_at": time_text(user.status.signed_in_at) if user.status.heir else None,
        **{
            name: [_choice(each, clock) for each in choices if each.kind == kind]
            for name, kind in _CHOICES.items()
        },
        "served": _items(past.served, names),
        "seen": _items(newest_of_each(past.events.values()), names, _counts(past)),
        "clicked": _items(newest_of_each(clicks), names),
        "creators_served": [names.of_key(key) | {"time": time_text(time)} for key, time, _, _ in creators],
        "counts_against_caps": len(read_entries(user.timed_tallies())),
        "event_ids": int((entries["kind"] == kinds.EVENT_ID).sum()),
        "sessions": [_session(session, names) for session in sessions],
        "slates": sum(kind == kinds.STORED_SLATE for kind, _ in live),
    }


def _choice(choice: Choice, clock: float) -> Entry:
    until = {"until": time_text(choice.until)} if choice.until else {}
    return {"id": choice.subject, "time": time_text(choice.time), "in_force": choice.holds_at(clock), **until}


def _counts(past: Archive) -> dict[int, dict[str, int]]:
    """By fingerprint, and then by the type of event."""
    counts: dict[int, dict[str, int]] = {}
    for code, marks in sorted(past.events.items()):
        for fingerprint, count in Counter(fingerprints(marks).tolist()).items():
            counts.setdefault(fingerprint, {})[EVENT_NAMES[code]] = count
    return counts


def _items(marks: Array, names: Names, counts: dict[int, dict[str, int]] | None = None) -> list[Entry]:
    newest_first = sorted(zip(times(marks).tolist(), fingerprints(marks).tolist(), strict=True), reverse=True)
    return [
        names.of_fingerprint(item) | {"time": time_text(time)} | ({"events": counts[item]} if counts else {})
        for time, item in newest_first
    ]


def _session(session: Session, names: Names) -> Entry:
    """`pages` is the last page on the surface that was used last, and `shown` covers all of them."""
    surfaces = [_surface(name, each, names) for name, each in reversed(session.surfaces.items())]
    return {
        "last_request": time_text(session.time),
        "pages": surfaces[0]["pages"],
        "shown": [item for surface in surfaces for item in surface["shown"]],
        "surfaces": surfaces,
    }


def _surface(name: str, surface: Surface, names: Names) -> Entry:
    shown = list(map(names.of_key, np.frombuffer(surface.shown, np.int64)[::-1].tolist()))
    return {"surface": "*" if name == ANY_SURFACE else name or None, "pages": surface.pages, "shown": shown}
