"""Erasing a user on an operator's word."""

import math

import msgspec

from feedrank.messages import Event
from feedrank.state.keys import Keys
from feedrank.state.retry import transact
from feedrank.state.store import Commit, Store
from feedrank.state.users.choices import StoredChoices
from feedrank.state.users.ledger import Retention
from feedrank.state.users.user import User


def erase(store: Store, keys: Keys, owner: str, retention: Retention, now: float) -> bool:
    """Like a `forget` event at `now`, but what a fast clock dated after `now` goes too.

    Returns whether anything was stored.
    """
    user_keys = keys.user(owner)
    was_known = any(store.read([user_keys.history, user_keys.choices]))

    def attempt(_: dict[str, None]) -> dict[str, Commit]:
        history, choices = store.read([user_keys.history, user_keys.choices])
        user = User(user_keys, history, choices, retention, now)
        marker = msgspec.msgpack.encode(StoredChoices(now))
        user.apply([(Event("forget", owner, "", math.inf, math.inf, None), 0)])
        commit = user.commit()
        assert commit is not None
        writes = [w._replace(value=marker) if w.key == user_keys.choices else w for w in commit.writes]
        return {owner: Commit(commit.stamp, writes)}

    transact(store, {owner: None}, attempt)
    return was_known
