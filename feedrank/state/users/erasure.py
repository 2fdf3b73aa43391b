"""Forgetting a user."""

from itertools import count

from feedrank.state.keys import UserKeys
from feedrank.state.users.archiving import listed_keys, save_archive, stored_archive
from feedrank.state.users.choices import Choices
from feedrank.state.users.ledger import chosen, is_listing, read_entries
from feedrank.state.users.recent import NO_ARCHIVE, RecentHistory
from feedrank.state.users.user import Status, User
from feedrank.state.users.users import Users

# Only an id that many people share loses this often. What is written meanwhile is then erased too.
_GUARDED_ATTEMPTS = 5


def forget(users: Users, keys: UserKeys, until: float, clock: float, everything: bool = False) -> bool:
    """In one write, erases all that is dated up to `until`, or `everything`. Says if anything was stored."""
    for attempt in count():
        user = users.whole(keys, clock)
        was_known = any(map(user.read, (keys.status, keys.history, keys.choices, keys.caps)))
        if until <= user.status.forgotten_at and not everything:
            break
        if attempt < _GUARDED_ATTEMPTS:
            user.guard(keys.history)
            user.guard(keys.choices)
        for name in (*listed_keys(users, user), keys.caps, keys.awaited):
            user.put(name, b"")
        _keep_only_after(user, float("inf") if everything else until)
        user.set_status(Status(max(until, user.status.forgotten_at)))
        if users.commit(user):
            break
    return was_known


def _keep_only_after(user: User, time: float) -> None:
    choices, keys = Choices(), user.keys
    choices.decide([(each, True) for each in Choices(user.read(keys.choices)).all() if each.time > time])
    user.put(keys.choices, choices.packed() and user.stamp + choices.packed())
    user.recent.sort(user.retention, 0.0, user.clock)
    entries = read_entries(user.recent.entries)
    user.recent.replace(chosen(entries, ~is_listing(entries) & (entries["time"] > time)))
    save_archive(user, stored_archive(user).after(time))
    user.recent.index_pages, is_empty = 0, not user.recent.entries and user.recent.archive == NO_ARCHIVE
    user.put(keys.history, b"" if is_empty else user.recent.value(user.stamp), user.retention.history)
    user.recent = RecentHistory(None)  # so that it adds no write of its own
