"""Making a visitor's history and choices those of the user who signs in to the session.

The two may lie on different nodes of a cluster, so it takes three writes. The first names the heir, so that
no other user can get the same things. The second copies them, and is safe to repeat. The third removes them.
Whoever meets a hand-over that was cut short finishes it.
"""

from msgspec.structs import replace

from feedrank.engine.history import EVENT_ID
from feedrank.state.keys import UserKeys
from feedrank.state.users.archiving import save_archive, stored_archive
from feedrank.state.users.choices import Choices
from feedrank.state.users.ledger import chosen, is_listing, read_entries, tallies_of_both
from feedrank.state.users.recent import NO_ARCHIVE, RecentHistory
from feedrank.state.users.user import User
from feedrank.state.users.users import Users

# Only a session id that many people share needs more. Its next request tries again.
_ATTEMPTS = 8


def has_something_to_give(history: bytes | None, choices: bytes | None) -> bool:
    """From the values of a visitor's two keys."""
    return bool(choices) or RecentHistory(history).holds_activity


def last_activity(history: RecentHistory) -> int:
    entries = read_entries(history.entries)
    return int(entries["time"][~is_listing(entries)].max(initial=0))


def sign_in(users: Users, user: UserKeys, visitor: UserKeys, session: int, time: float, clock: float) -> None:
    for _ in range(_ATTEMPTS):
        giver = users.whole(visitor, clock, visitor.session(session))
        if not has_something_to_give(giver.read(visitor.history), giver.read(visitor.choices)):
            return
        if not giver.status.is_handing_over:
            _name_heir(giver, user, time)
            users.commit(giver)
            continue
        heir_keys = UserKeys(users.keys.namespace, giver.status.heir)
        heir = users.whole(heir_keys, clock, heir_keys.session(session))
        absorb(heir, giver, session)
        if users.commit(heir):
            _give_up_all(giver, session)
            users.commit(giver)


def as_if_signed_in(users: Users, user: UserKeys, visitor: UserKeys, session: int, clock: float) -> User:
    """For a request that must record nothing. Never commit the result."""
    heir, giver = (users.whole(keys, clock, keys.session(session)) for keys in (user, visitor))
    if not giver.status.is_handing_over or giver.status.heir == user.user:
        absorb(heir, giver, session)
    return heir


def _name_heir(visitor: User, heir: UserKeys, time: float) -> None:
    old = visitor.status
    others_time = old.other_signed_in_at if old.heir == heir.user else old.signed_in_at
    visitor.set_status(
        replace(
            old,
            heir=heir.user,
            signed_in_at=max(time, old.signed_in_at),
            other_signed_in_at=others_time,
            is_handing_over=True,
        )
    )


def absorb(user: User, visitor: User, session: int) -> None:
    """What the visitor did before the user was last forgotten is left out."""
    since = user.status.forgotten_at
    entries = read_entries(visitor.recent.entries)
    user.recent.add(
        chosen(entries, ~is_listing(entries) & (entries["kind"] != EVENT_ID) & (entries["time"] > since))
    )
    if choices := [
        (each, False) for each in Choices(visitor.read(visitor.keys.choices)).all() if each.time > since
    ]:
        user.decide(choices)
    if (theirs := visitor.session(session)).time > since and theirs.surfaces:
        user.save_session(session, user.session(session).joined(theirs), is_guarded=True)
    if visitor.timed_tallies() and (last_active := last_activity(visitor.recent)) > since:
        user.save_timed_tallies(tallies_of_both(user.timed_tallies(), visitor.timed_tallies()), last_active)
    user.recent.sort(user.retention, 0.0, user.clock)
    if visitor.recent.archive != NO_ARCHIVE:
        user.guard(user.keys.history)
        save_archive(user, stored_archive(user).joined(stored_archive(visitor).after(since)))
        user.recent.replace(user.recent.entries)


def _give_up_all(visitor: User, session: int) -> None:
    """The names of its slates and of its unpersonalised pages stay, for erasure."""
    keys = visitor.keys
    for name in (keys.choices, keys.caps, keys.session(session)):
        visitor.replace(name, b"")
    visitor.put(keys.archive, b"")
    visitor.put(keys.events, b"")
    visitor.guard(keys.history)
    visitor.recent.sort(visitor.retention, 0.0, visitor.clock)
    entries, visitor.recent.archive = read_entries(visitor.recent.entries), NO_ARCHIVE
    visitor.recent.replace(chosen(entries, is_listing(entries)))
    visitor.set_status(replace(visitor.status, is_handing_over=False))
