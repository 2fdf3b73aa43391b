from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import pytest

from feedrank.state.redis.address import read_address
from feedrank.state.settings import StoreSettings
from feedrank.state.store import StoreUnavailable, Write, replacing
from tests.services import free_port
from tests.services.redis_setups import Node
from tests.state.scenario import ITEMS, Feed, feedrank, ids_in, json_lines, one_line, request

SECRET = "hunter2"


@pytest.fixture
def node(tmp_path):
    with Node(tmp_path) as node:
        yield node


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_one_server_serves_what_memory_serves(program, tmp_path, open_store, story_in_memory):
    with Node(tmp_path, program) as node:
        assert Feed(open_store(f"redis://{node.address}/3")).story() == story_in_memory
        assert list(node.ask("INFO", "keyspace")) == ["db3"]


def test_a_unix_socket_works(tmp_path, open_store):
    # The path of pytest's folder may be too long for a socket.
    with TemporaryDirectory() as short, Node(tmp_path, config={"unixsocket": f"{short}/r.sock"}) as node:
        node.ask("SET", "key", "value")
        assert open_store(f"unix://{short}/r.sock").read([b"key"]) == [b"value"]


def test_a_restart_between_calls_goes_unnoticed(node, open_store, story_in_memory):
    store = open_store(node.url)
    Feed(store).story()
    node.restart()
    assert Feed(store).story() == story_in_memory


def test_a_late_reply_is_not_taken_for_the_next(node, open_store):
    node.ask("MSET", "a", "1", "b", "2")
    store = open_store(node.url)
    node.freeze()
    with pytest.raises(StoreUnavailable, match="does not answer in time"):
        store.read([b"a"])
    node.thaw()
    assert store.read([b"b"]) == [b"2"]


def test_threads_that_share_a_store_get_their_own_replies(node, open_store):
    store, keys = open_store(node.url), [b"%d" % number for number in range(2000)]
    store.commit([replacing(None, Write(key, key, 60)) for key in keys])
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda key: store.read([key])[0], keys)) == keys


@pytest.mark.parametrize("lost", [1, 2])
def test_a_takedown_reaches_a_cache_after_redis_falls_back_to_older_data(node, open_store, lost):
    writer, reader = Feed(open_store(node.url)), Feed(open_store(node.url))
    writer.items(*ITEMS)
    node.ask("SAVE")
    for number in range(lost):
        writer.items({"id": "i50", "edition": number})
    assert "i0" in ids_in(reader.slates(request("before", 1))[0])
    node.kill()
    node.start()
    writer.items({"id": "i0", "deleted": True})  # would have the number of a change that was lost
    assert "i0" not in ids_in(reader.slates(request("after", 1))[0])


def test_load_keeps_to_the_namespace_and_the_lifetime(node, tmp_path):
    events = json_lines(tmp_path / "events.jsonl", [{"type": "click", "user_id": "u", "item_id": "a"}])
    settings = {"redis_url": node.url, "namespace": "shop", "history_lifetime": 200_000}
    assert feedrank("load", "--events", events, **settings).stdout == "loaded 1 events\n"
    assert all(key.startswith(b"shop:") for key in node.ask("KEYS", "*"))
    [history] = node.ask("KEYS", "*:history")
    assert 100_000 < node.ask("TTL", history) <= 200_000


@pytest.mark.parametrize("scheme", ["redis", "rediss", "redis+cluster", "redis+sentinel"])
def test_a_wrong_address_gives_one_line(scheme):
    address = f"127.0.0.1:{free_port()}"
    line = one_line(feedrank("user", "show", "u", redis_url=f"{scheme}://me:{SECRET}@{address}/0"))
    assert f"Redis at {address} cannot be reached" in line
    assert SECRET not in line


def test_a_cluster_url_for_one_server_gives_one_line(node):
    url = f"redis+cluster://{node.address}"
    assert "cluster support disabled" in one_line(feedrank("user", "show", "u", redis_url=url))


@pytest.mark.parametrize(
    "url",
    [
        f"redis://me:{SECRET}",
        f"http://me:{SECRET}@host",
        f"redis://:{SECRET}@host:99999",
        f"redis://:{SECRET}@a,b",
        f"redis+cluster://:{SECRET}@host/1",
        f"redis+sentinel://:{SECRET}@host",
        f"rediss://host?password={SECRET}",
        "rediss://host/0?ssl_cert_reqs=none",
        "unix://",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValueError, match="expected a URL") as refusal:
        StoreSettings(redis_url=url)
    assert SECRET not in str(refusal.value)


def test_a_password_may_hold_any_character_and_is_never_shown():
    address = read_address(f"rediss+sentinel://me:{SECRET}@/#?:%25@a,[::1]:7/feed/2")
    assert address.login.password.get_secret_value() == f"{SECRET}@/#?:%"
    assert (address.nodes, address.service, address.database) == ([("a", 26379), ("::1", 7)], "feed", 2)
    assert SECRET not in repr(address)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"namespace": "a{b}"}, "FEEDRANK_NAMESPACE"),
        ({"redis_ca_file": __file__}, "does not start with rediss"),
        ({"redis_ca_file": "missing.pem"}, "FEEDRANK_REDIS_CA_FILE"),
        ({"history_lifetime": 60}, "FEEDRANK_HISTORY_LIFETIME is shorter"),
    ],
)
def test_a_wrong_setting_is_named(settings, words, node):
    assert words in one_line(feedrank("user", "show", "u", redis_url=node.url, **settings), status=2)
