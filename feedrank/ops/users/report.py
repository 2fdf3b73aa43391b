"""All that is stored about one user, in a form that JSON can hold."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from feedrank.engine import history as kinds
from feedrank.jit import Array
from feedrank.messages import Id
from feedrank.messages.keys import id_keys
from feedrank.messages.times import time_text
from feedrank.state.catalogue.items import read_item
from feedrank.state.keys import Keys
from feedrank.state.store import STAMP_BYTES, Store
from feedrank.state.users.choices import Choices, read_choices
from feedrank.state.users.ledger import read_entries
from feedrank.state.users.session import Session, read_session

_CHOICES = {"follows": kinds.FOLLOWS, "mutes": kinds.MUTES, "dismissals": kinds.DISMISSED}
_ITEM_HISTORY = {"served": kinds.SERVED, "seen": kinds.SEEN, "clicked": kinds.CLICKED}
_HISTORY = {**_ITEM_HISTORY, "creators_served": kinds.CREATOR_SERVED}


class _Placed(msgspec.Struct):
    id: Id


class _StoredSlate(msgspec.Struct):
    request_id: Id
    items: list[_Placed]
    session_id: Id | None = None


class _Names:
    """History holds 64-bit keys. An id is known again only if something else still holds it."""

    def __init__(self) -> None:
        self._ids: dict[int, str] = {}

    def learn(self, ids: Iterable[Id]) -> None:
        texts = list(map(str, ids))
        self._ids.update(zip(id_keys(texts).tolist(), texts, strict=True))

    def learn_from_catalogue(self, store: Store, keys: Keys, item_keys: Iterable[int]) -> None:
        for value in filter(None, store.read([keys.item(key) for key in set(item_keys)])):
            fields = read_item(value).fields
            creators = fields.get("creator", [])
            self.learn([fields["id"], *(creators if isinstance(creators, list) else [creators])])

    def of(self, key: int) -> dict[str, str]:
        return {"id": self._ids[key]} if key in self._ids else {"key": f"{key % 2**64:016x}"}


def report_on(store: Store, keys: Keys, owner: str) -> dict[str, Any] | None:
    """None if nothing is stored. Lists run from the newest to the oldest."""
    user_keys = keys.user(owner)
    history, chosen = store.read([user_keys.history, user_keys.choices])
    if history is None and chosen is None:
        return None
    entries, choices = read_entries((history or b"")[STAMP_BYTES:]), Choices(read_choices(chosen))
    stored = store.read([user_keys.session(key) for key in _keys(entries, kinds.STORED_SESSION)])
    sessions = [read_session(value) for value in stored if value]
    stored = store.read([user_keys.slate(key) for key in _keys(entries, kinds.STORED_SLATE)])
    slates = [msgspec.msgpack.decode(value, type=_StoredSlate) for value in stored if value]

    names = _Names()
    names.learn(item.id for slate in slates for item in slate.items)
    names.learn(subject for decided in choices.decisions.values() for subject in decided)
    remembered = [key for kind in _ITEM_HISTORY.values() for key in _keys(entries, kind)]
    names.learn_from_catalogue(store, keys, remembered + [key for each in sessions for key in _shown(each)])
    return {
        "forgotten_at": time_text(choices.forgotten_at) if math.isfinite(choices.forgotten_at) else None,
        **{name: _decisions(choices.decisions.get(kind, {})) for name, kind in _CHOICES.items()},
        **{name: _history(entries[entries["kind"] == kind], names) for name, kind in _HISTORY.items()},
        "counts_against_caps": len(_keys(entries, kinds.TIMED_TALLY)),
        "event_ids": len(_keys(entries, kinds.EVENT_ID)),
        "sessions": [_session(session, names) for session in sessions],
        "slates": msgspec.to_builtins(slates),
    }


def _keys(entries: Array, kind: int) -> list[int]:
    keys: list[int] = entries["key"][entries["kind"] == kind].tolist()
    return keys


def _shown(session: Session) -> list[int]:
    return _keys(read_entries(session.entries), kinds.SHOWN)


def _decisions(decided: dict[str, tuple[float, bool]]) -> list[dict[str, Any]]:
    newest_first = sorted(decided.items(), key=lambda decision: -decision[1][0])
    return [{"id": subject, "time": time_text(time), "in_force": on} for subject, (time, on) in newest_first]


def _history(entries: Array, names: _Names) -> list[dict[str, str]]:
    return [{**names.of(key), "time": time_text(time)} for key, time, _ in entries.tolist()]


def _session(session: Session, names: _Names) -> dict[str, Any]:
    shown = [names.of(key) for key in _shown(session)]
    return {"last_request": time_text(session.time), "pages": session.pages, "shown": shown}
