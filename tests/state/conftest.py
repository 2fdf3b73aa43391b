import time
import uuid
from itertools import count

import msgpack
import pytest

from feedrank.messages import decode_event, decode_item, decode_request
from feedrank.rules import parse_rules
from feedrank.service import Options, Service
from feedrank.state.memory import MemoryStore
from feedrank.state.redis import RedisStore
from tests.engine.feed import NOW, ids

_REQUEST_IDS = count()


class WatchedStore:
    """Counts round trips, remembers what is stored, and can let another worker in just before a commit."""

    def __init__(self, store):
        self.store, self.round_trips, self.written, self.before_commit = store, 0, {}, None

    def read(self, keys):
        self.round_trips += bool(keys)
        return self.store.read(keys)

    def commit(self, commits):
        interruption, self.before_commit = self.before_commit, None
        if interruption:
            interruption()
        self.round_trips += bool(commits)
        self.written |= {write.key: write for commit in commits for write in commit.writes}
        return self.store.commit(commits)

    def append(self, *arguments):
        self.round_trips += 1
        self.store.append(*arguments)

    def stored(self, part):
        """The keys that hold `part` and still exist, with their values."""
        keys = [key for key in self.written if part in key]
        return {key: value for key, value in zip(keys, self.store.read(keys), strict=True) if value}


class Worker:
    def __init__(self, store, rules, options):
        self.service = Service(store, parse_rules(f"version: 1\n{rules}"), options)

    def answers(self, *requests):
        messages = [
            {"request_id": next(_REQUEST_IDS), "user_id": "u", "time": NOW} | each for each in requests
        ]
        return self.service.rerank(
            [decode_request(msgpack.packb(each), "msgpack", time.time()) for each in messages]
        )

    def slate(self, candidates, **fields):
        return msgpack.unpackb(self.answers({"candidates": candidates, **fields})[0].packed)

    def ids(self, candidates, **fields):
        return ids(self.slate(candidates, **fields))

    def events(self, *events):
        messages = [msgpack.packb({"user_id": "u", "time": NOW - 1} | event) for event in events]
        return self.service.apply_events(
            [decode_event(message, "msgpack", time.time()) for message in messages]
        )

    def items(self, *items):
        return self.service.apply_items(
            [decode_item(msgpack.packb(item), "msgpack", time.time()) for item in items]
        )


@pytest.fixture(params=["memory", pytest.param("redis", marks=pytest.mark.slow)])
def store(request):
    """Every test that takes this is a contract that both stores keep."""
    store = MemoryStore() if request.param == "memory" else RedisStore(request.getfixturevalue("redis_url"))
    yield WatchedStore(store)
    store.close()


@pytest.fixture
def namespace():
    return uuid.uuid4().hex


@pytest.fixture
def worker(store, namespace):
    """Makes workers that share the store."""
    return lambda rules="", **options: Worker(store, rules, Options(namespace=namespace, **options))
