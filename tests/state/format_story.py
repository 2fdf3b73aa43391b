"""Fills a store with every kind of key, and makes the fixture of a new format version from it:

python -m tests.state.format_story
"""

import base64
import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from feedrank.rules import parse_rules
from feedrank.state.format_version import FORMAT_VERSION, FormatCheck
from feedrank.state.redis import RedisStore
from feedrank.state.releases import Release, Releases
from feedrank.state.store import FOREVER, Write, replacing
from feedrank.state.users import archiving, recent
from feedrank.state.worker_registry import Registration, WorkerRegistry
from tests.services.redis_setups import Node
from tests.state.scenario import Feed

THEN = 1_798_761_600  # 2027-01-01T00:00:00Z
RULES = """
version: 1
size: 2
diversity: {method: mmr, strength: 0.1, window: 3}
exploration: {positions: [2], max_age: 2d, max_impressions: 2}
rules:
  - {name: no-nsfw, type: exclude, where: {nsfw: true}, if_missing: skip}
  - {name: daily, type: quota, per: campaign, max: 1, over: 1d}
  - {name: visit, type: quota, per: brand, max: 1, over: session}
  - {name: spacing, type: quota, per: shelf, max: 1, window: 2}
  - {name: friends, type: boost, where: {followed: true}, factor: 100}
"""
ITEMS = [
    {"id": "a", "creator": "ann", "campaign": "spring", "embedding": [1, 0], "topics": ["nba"]},
    {"id": 42, "creator": 7, "brand": "Acme", "shelf": "top", "embedding": [0, 1], "topics": {"tech": 1}},
    {"id": "same-campaign", "campaign": "spring"},
    {"id": "same-brand", "brand": "acme"},
    {"id": "same-shelf", "shelf": "top"},
    {"id": "flagged", "nsfw": True, "updated_at": THEN},
    {"id": "withdrawn", "deleted": True},
    {"id": "by-muted", "creator": "bob"},
    {"id": "by-followed", "creator": "Åse"},
    {"id": "new", "published_at": THEN},
    {"id": "new-but-known", "published_at": THEN},
]
EVENTS = [
    {"type": "mute", "user_id": "u", "creator": "bob"},
    {"type": "follow", "user_id": "u", "creator": "Åse"},
    {"type": "dismiss", "user_id": "u", "item_id": "dismissed"},
    {"type": "unmute", "user_id": "u", "creator": "ann"},
    {"type": "click", "user_id": "u", "item_id": "a", "event_id": "e1"},
    *({"type": "impression", "user_id": name, "item_id": "new-but-known"} for name in "xyz"),
    {"type": "forget", "user_id": "gone"},
]


LATER_ITEMS = [{"id": "story", "expires_at": THEN + 3600}, {"id": "about-golf", "topics": ["Golf"]}]
# What format 1 could not hold.
LATER_EVENTS = [
    {"type": "mute", "user_id": "u", "topic": "golf", "until": THEN + 600},
    {"type": "dismiss", "session_id": "signed-in", "item_id": "dismissed"},
    *({"type": "impression", "user_id": "heavy", "item_id": n % 3, "time": THEN - n} for n in range(300)),
    {"type": "like", "user_id": "heavy", "item_id": "liked", "time": THEN - 1000},
    {"type": "impression", "user_id": "heavy", "item_id": "glimpsed", "time": THEN - 2000},
]


def fixture_path(version):
    return Path(__file__).with_name(f"format_{version}.json")


def stored_in_format(version):
    return {
        key: base64.b64decode(value) for key, value in json.loads(fixture_path(version).read_text()).items()
    }


def load(store, values):
    assert all(
        store.commit([replacing(None, Write(key.encode(), value, FOREVER)) for key, value in values.items()])
    )
    return store


def asking(request_id, *item_ids, **fields):
    candidates = [{"id": name, "score": 10 - rank} for rank, name in enumerate(item_ids)]
    return {"request_id": request_id, "user_id": "u", "session_id": "s", "candidates": candidates, **fields}


def feed_at(store, time):
    return Feed(store, rules=parse_rules(RULES, "rules"), clock=lambda: time)


def fill(store):
    FormatCheck(store, "feedrank").check()
    feed = feed_at(store, THEN)
    feed.items(*ITEMS, *LATER_ITEMS)
    feed.events(*({"time": THEN} | event for event in (*EVENTS, *LATER_EVENTS)))
    feed.slates(asking("r1", "a", 42), asking("r1", "a", user_id="heir", session_id="signed-in"))
    with patch.multiple(recent, _ENTRIES_BEFORE_ARCHIVING=10), patch.multiple(archiving, _NAMES_KEPT=0):
        feed.slates(asking("r1", "served", user_id="heavy"))
    releases, version = Releases(store, feed.service.keys), feed.service.rules.digest
    releases.make_live(Release(1, version, RULES, "ann", THEN, "first"), releases.head())
    WorkerRegistry(store, feed.service.keys).announce(Registration("host-1", version))


def main():
    with TemporaryDirectory() as folder, Node(folder) as node, closing(RedisStore(node.url)) as store:
        fill(store)
        keys = sorted(node.ask("KEYS", "*"))
        values = {key.decode(): base64.b64encode(node.ask("GET", key)).decode() for key in keys}
    with fixture_path(FORMAT_VERSION).open("x") as file:  # a released version's fixture never changes
        file.write(json.dumps(values, indent=0) + "\n")


if __name__ == "__main__":
    main()
