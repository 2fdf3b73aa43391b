import time
import uuid
from itertools import count

import msgpack
import pytest

from feedrank.messages import decode_event, decode_item, decode_request
from feedrank.ops.users.report import report_on
from feedrank.rules import parse_rules
from feedrank.service import Options, Service
from feedrank.state.memory import MemoryStore
from feedrank.state.redis import RedisStore
from tests.engine.feed import NOW, ids
from tests.services.redis_setups import Cluster, Node

_REQUEST_IDS = count()


class WatchedStore:
    """Counts round trips, remembers what is stored, and can let another worker in just before a commit."""

    def __init__(self, store):
        self.store, self.round_trips, self.written, self.before_commit = store, 0, {}, None
        self.bytes_read = self.bytes_written = 0

    def read(self, keys):
        self.round_trips += bool(keys)
        values = self.store.read(keys)
        self.bytes_read += sum(map(len, filter(None, values)))
        return values

    def commit(self, commits):
        interruption, self.before_commit = self.before_commit, None
        if interruption:
            interruption()
        self.round_trips += bool(commits)
        writes = [write for commit in commits for write in (*commit.writes, commit.log) if write]
        self.written |= {write.key: write for write in writes}
        self.bytes_written += sum(len(part) for write in writes for part in write if isinstance(part, bytes))
        return self.store.commit(commits)

    def add(self, increments):
        self.round_trips += 1
        return self.store.add(increments)

    def counters(self, keys):
        self.round_trips += 1
        return self.store.counters(keys)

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

    def report(self, owner="user:u", **options):
        return report_on(self.service.users, owner, time.time(), **options)

    def items(self, *items):
        return self.service.apply_items(
            [decode_item(msgpack.packb(item), "msgpack", time.time()) for item in items]
        )


@pytest.fixture(scope="session")
def cluster_url(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster.url


@pytest.fixture(scope="session")
def valkey_url(tmp_path_factory):
    with Node(tmp_path_factory.mktemp("valkey"), program="valkey-server") as node:
        yield node.url


SERVERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("redis", "cluster", "valkey")]


@pytest.fixture(params=["memory", *SERVERS])
def store(request):
    """Every test that takes this is a contract that all stores keep."""
    is_memory = request.param == "memory"
    store = MemoryStore() if is_memory else RedisStore(request.getfixturevalue(f"{request.param}_url"))
    yield WatchedStore(store)
    store.close()


@pytest.fixture
def namespace():
    return uuid.uuid4().hex


@pytest.fixture
def worker(store, namespace):
    """Makes workers that share the store."""
    return lambda rules="", **options: Worker(store, rules, Options(namespace=namespace, **options))
