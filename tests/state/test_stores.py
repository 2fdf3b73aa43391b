import socket

import pytest
import redis

from feedrank.state.memory import MemoryStore
from feedrank.state.redis import RedisStore
from feedrank.state.store import FOREVER, Commit, LogWrite, StoreUnavailable, Write, replacing


@pytest.fixture
def key(namespace):
    return lambda name: f"{{{namespace}}}:{name}".encode()


def test_a_commit_is_made_whole_or_not_at_all(store, key):
    def commit(stamp, guard, other):
        return replacing(stamp, Write(key("guard"), guard, FOREVER), Write(key("other"), other, 60))

    assert store.read([key("guard")]) == [None]
    assert store.commit([commit(b"", b"stamp--1\x00\xff", b"a"), commit(b"", b"stamp--2", b"b")]) == [
        True,
        False,
    ]
    assert store.read([key("other"), key("guard")]) == [b"a", b"stamp--1\x00\xff"]
    assert store.commit([commit(b"stamp--2", b"x", b"c"), commit(b"stamp--1", b"stamp--3", b"")]) == [
        False,
        True,
    ]
    assert store.read([key("guard"), key("other")]) == [b"stamp--3", None]


def test_a_commit_needs_every_one_of_its_stamps(store, key):
    store.commit([replacing(None, Write(key("a"), b"stamp--a", FOREVER))])
    write = [Write(key("c"), b"1", FOREVER)]
    stamps = {key("a"): b"stamp--a", key("b"): b""}
    commits = [Commit(stamps | {key("b"): b"stamp--b"}, write), Commit(stamps | {key("a"): b""}, write)]
    assert store.commit([*commits, Commit(stamps, write)]) == [False, False, True]


def test_a_log_loses_nobodys_addition_whoever_rewrites_it(store, key):
    def write(stamp, length, rewritten, addition):
        assert store.commit(
            [Commit({key("none"): b""}, [], LogWrite(key("log"), stamp, length, rewritten, addition, 60))]
        ) == [True]
        return store.read([key("log")])[0]

    assert write(b"", 0, b"stamp--1a", b"a") == b"stamp--1a"
    assert write(b"", 0, b"stamp--2b", b"b") == b"stamp--1ab"
    assert write(b"stamp--1", 9, b"stamp--3AC", b"c") == b"stamp--3ACb"
    assert write(b"stamp--1", 10, b"stamp--4ABD", b"d") == b"stamp--3ACbd"
    assert write(b"stamp--3", 12, b"stamp--5ABCDE", b"e") == b"stamp--5ABCDE"


def test_nothing_to_do_is_no_error(store):
    assert store.read([]) == store.commit([]) == []


def test_a_log_numbers_its_entries_without_gaps(store, key):
    for entry in (b"first", b"second"):
        store.append(key("log"), entry, 60)
    head = int(store.read([key("log")])[0])
    assert store.read([key(f"log:{head - 1}"), key(f"log:{head}")]) == [b"first", b"second"]
    assert head > 10**15


def test_memory_forgets_what_has_expired():
    clock = [0]
    store = MemoryStore(lambda: clock[0])
    store.commit([replacing(None, Write(b"kept", b"1", FOREVER), Write(b"brief", b"2", 10))])
    clock[0] = 10
    assert store.read([b"kept", b"brief"]) == [b"1", None]


def test_redis_is_given_the_lifetimes(redis_url, key):
    RedisStore(redis_url).commit(
        [replacing(None, Write(key("kept"), b"1", FOREVER), Write(key("brief"), b"2", 500))]
    )
    client = redis.Redis.from_url(redis_url)
    assert client.ttl(key("kept")) == -1 and 400 < client.ttl(key("brief")) <= 500


def test_a_redis_that_is_away_is_an_outage():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(StoreUnavailable):
            RedisStore(f"redis://127.0.0.1:{unanswered.getsockname()[1]}").read([b"key"])
