"""Applies a batch of events to their users, and then to the items' counts."""

from collections.abc import Sequence

from feedrank.messages import BadInput, Event
from feedrank.messages.keys import id_keys
from feedrank.state.catalogue.counts import COUNTED_EVENTS, count_events
from feedrank.state.keys import Keys
from feedrank.state.retry import transact
from feedrank.state.store import Commit, Store
from feedrank.state.users.ledger import Retention
from feedrank.state.users.user import EventOutcome, User


def apply_events(
    store: Store, keys: Keys, events: Sequence[Event], retention: Retention, clock: float
) -> list[BadInput | None]:
    keyed = list(zip(events, id_keys(event.subject for event in events).tolist(), strict=True))
    outcomes = [EventOutcome(None, False)] * len(events)
    by_owner: dict[str, list[int]] = {}
    for index, event in enumerate(events):
        by_owner.setdefault(event.owner, []).append(index)

    def attempt(work: dict[str, list[int]]) -> dict[str, Commit]:
        user_keys, commits = [keys.user(owner) for owner in work], {}
        values = iter(store.read([name for each in user_keys for name in (each.history, each.choices)]))
        for (owner, indices), each in zip(work.items(), user_keys, strict=True):
            user = User(each, next(values), next(values), retention, clock)
            for index, outcome in zip(indices, user.apply([keyed[index] for index in indices]), strict=True):
                outcomes[index] = outcome
            if commit := user.commit():
                commits[owner] = commit
        return commits

    transact(store, by_owner, attempt)
    counted = [
        (event, key)
        for (event, key), outcome in zip(keyed, outcomes, strict=True)
        if event.type in COUNTED_EVENTS and not outcome.is_erased
    ]
    count_events(store, keys, counted, retention.history)
    return [outcome.refusal for outcome in outcomes]
