"""Whether Redis holds each write exactly once. Only the layout of the data is taken from feedrank."""

from collections import Counter, defaultdict

import numpy as np

from feedrank.messages.event_types import EVENT_TYPES
from feedrank.messages.keys import id_keys
from feedrank.messages.owner import owner_of
from feedrank.state.catalogue.counts import COUNTS
from feedrank.state.catalogue.record import read_item
from feedrank.state.keys import Keys
from feedrank.state.store import STAMP_BYTES
from feedrank.state.users.archive import Archive, fingerprints
from feedrank.state.users.ledger import read_entries
from feedrank.state.users.recent import RecentHistory
from feedrank.state.users.retention import Retention

KEYS = Keys("feedrank")


def miscounted_users(evidence, slates, store):
    """The run's rules keep one tally for each paid item that is served, so a second recording would show."""
    served, clicked = Counter({"big": 0}), defaultdict(set)
    for request in evidence.requests:
        if request["is_counted"] and request["request_id"] in slates:
            served[request["user_id"]] += len(slates[request["request_id"]]["items"])
    for event in evidence.events:
        if event["type"] == "click":
            clicked[event["user_id"]].add(event["item_id"])
    for user, count in served.items():
        keys = KEYS.user(owner_of(user, None))
        recent = read_entries(RecentHistory(store.get(keys.history)).entries)
        past = Archive.read(store.get(keys.archive), store.get(keys.events))
        clicks = past.joined(Archive.of(np.unique(recent), Retention.history)).events.get(
            EVENT_TYPES["click"].code
        )
        tallies = read_entries((store.get(keys.caps) or b"")[STAMP_BYTES:])
        remembered = set() if clicks is None else set(fingerprints(clicks).tolist())
        if len(tallies) != count or remembered != set(fingerprints(id_keys(clicked[user])).tolist()):
            yield user


def miscounted_items(evidence, store):
    sent = Counter((event["item_id"], event["type"]) for event in evidence.events if "item_id" in event)
    items = sorted({item for item, _ in sent})
    for item, key in zip(items, _keys(items), strict=True):
        stored = np.frombuffer(store.get(KEYS.counts(key)) or b"", COUNTS).tolist()
        if stored != [(key, sent[item, "impression"], sent[item, "click"])]:
            yield item


def items_with_lost_updates(evidence, store):
    merged = defaultdict(dict)
    for update in evidence.items:
        merged[update["id"]].update(update)
    for (item, fields), key in zip(merged.items(), _keys(merged), strict=True):
        if {"id": item, **read_item(store.get(KEYS.item(key))).fields} != fields:
            yield item


def _keys(ids):
    return id_keys(ids).tolist()
