"""Moving a full recent history into the archive, and the names of its keys into pages of an index."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from feedrank.engine import history as kinds
from feedrank.engine.rulebook import Horizons
from feedrank.engine.scoring.intents import CLICKS_TO_LEARN_FROM
from feedrank.jit import Array
from feedrank.messages.event_types import EVENT_TYPES, FIRST_CODE
from feedrank.rules.model.blocks import MAX_SIMILAR_LAST
from feedrank.state.keys import UserKeys
from feedrank.state.users.archive import Archive, times
from feedrank.state.users.ledger import chosen, is_listing, read_entries
from feedrank.state.users.recent import NO_ARCHIVE
from feedrank.state.users.user import User
from feedrank.state.users.users import Users

_CLICKS = [each.code for each in EVENT_TYPES.values() if each.counts_as == "click"]
_SERVED_KEPT = 50  # so that `user show` can name the last few pages
_NAMES_KEPT = 100
_PAGES_AT_ONCE = 100


def archive_recent(users: Users, keys: UserKeys, horizons: Horizons, clock: float) -> None:
    """Gives up if another worker gets there first."""
    user = users.whole(keys, clock)
    if not user.recent.is_full:
        return
    user.guard(keys.history)
    user.recent.sort(user.retention, 0.0, clock)
    entries = read_entries(user.recent.entries)
    save_archive(user, memory_of(user), horizons)
    is_kept, is_name = _stays_recent(entries), is_listing(entries)
    if is_name.sum() > _NAMES_KEPT:
        user.recent.index_pages += 1
        user.put(keys.index(user.recent.index_pages), chosen(entries, is_name), user.retention.longest_listed)
        is_kept &= ~is_name
    user.recent.replace(chosen(entries, is_kept))
    users.commit(user)


def stored_archive(user: User) -> Archive:
    return Archive.read(user.read(user.keys.archive), user.read(user.keys.events))


def memory_of(user: User) -> Archive:
    """All that a whole user was served and has seen. The recent history must have been sorted."""
    return stored_archive(user).joined(Archive.of(read_entries(user.recent.entries), user.retention.history))


def save_archive(user: User, archive: Archive, horizons: Horizons | None = None) -> None:
    """The caller must rewrite the recent history, which names the archive, and guard it."""
    retention, now = user.retention, archive.newest_time()
    archive, losses = archive.after(now - retention.history - 1).bounded(retention.items)
    if horizons:
        user.dropped["served"] += int((times(losses.served) > now - horizons.served).sum())
        user.dropped["seen"] += int((times(losses.seen) > now - horizons.seen).sum())
    is_empty = not (len(archive.served) or any(map(len, archive.events.values())))
    searched, listed = (b"", b"") if is_empty else archive.packed(retention.history)
    user.put(user.keys.archive, searched and user.stamp + searched, retention.history)
    user.put(user.keys.events, listed, retention.history)
    user.recent.archive = NO_ARCHIVE if is_empty else user.stamp


def _stays_recent(entries: Array) -> Array:
    """All that the archive cannot hold, and the last items, whose whole keys lead to their embeddings."""
    kind = entries["kind"]
    is_kept: Array = (kind < FIRST_CODE) & (kind != kinds.SERVED)
    is_kept[np.flatnonzero(kind == kinds.SERVED)[:_SERVED_KEPT]] = True
    for only_clicks, most in ((False, MAX_SIMILAR_LAST), (True, CLICKS_TO_LEARN_FROM)):
        places = np.flatnonzero(np.isin(kind, _CLICKS) if only_clicks else kind >= FIRST_CODE)
        _, newest_of_each = np.unique(entries["key"][places], return_index=True)
        is_kept[places[np.sort(newest_of_each)[:most]]] = True
    return is_kept


def listed_keys(users: Users, user: User) -> dict[bytes, int | None]:
    """The names of the user's sessions and slates, by kind, and of the index's pages, with None."""
    names: dict[bytes, int | None] = {}
    for page, packed in ((None, user.recent.entries), *_index_pages(users, user)):
        entries = read_entries(packed)
        for key, _, kind, _ in entries[is_listing(entries)].tolist():
            names[user.keys.slate(key) if kind == kinds.STORED_SLATE else user.keys.session(key)] = kind
        if page:
            names[page] = None
    return names


def _index_pages(users: Users, user: User) -> Iterator[tuple[bytes, bytes]]:
    """Newest first. They expire in order, so the first that is missing ends the search."""
    for names in batched(
        map(user.keys.index, range(user.recent.index_pages, 0, -1)), _PAGES_AT_ONCE, strict=False
    ):
        for name, value in zip(names, users.store.read(names), strict=True):
            if not value:
                return
            yield name, value
