from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from feedrank.state.format_version import FormatCheck
from feedrank.state.memory import MemoryStore
from feedrank.state.redis.cluster import slot_of
from feedrank.state.store import StoreUnavailable
from tests.services import free_port
from tests.services.redis_setups import Cluster, Node
from tests.state.scenario import ITEMS, Feed, despite_outage, feedrank, one_line
from tests.worker.client import wait_until


@pytest.fixture(scope="module", params=["redis-server", "valkey-server"])
def program(request):
    return request.param


@pytest.fixture(scope="module")
def shared_cluster(program, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), program=program) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    for node in shared_cluster.nodes:
        node.ask("FLUSHALL")
        node.ask("SCRIPT", "FLUSH")
    return shared_cluster


def feed_and_twin(store):
    """The twin is in memory, and nothing happens to it."""
    feeds = Feed(store), Feed(MemoryStore())
    for feed in feeds:
        feed.items(*ITEMS)
        feed.page(1)
    return feeds


def test_it_serves_what_memory_serves_from_keys_on_every_node(cluster, open_store, story_in_memory):
    assert Feed(open_store(cluster.url)).story() == story_in_memory
    assert all(node.ask("DBSIZE") > 20 for node in cluster.nodes)


def test_slots_are_those_that_redis_computes(cluster):
    for key in (b"plain", b"a{b}c{d}", b"{}x", b"x{", b"}{y}", b"a{{b}}", "é{ø}".encode()):
        assert slot_of(key) == cluster.nodes[0].ask("CLUSTER", "KEYSLOT", key)


@pytest.mark.parametrize("users", [40, 250])
def test_a_batch_costs_two_round_trips_a_node(cluster, open_store, monkeypatch, users):
    feed, _ = feed_and_twin(open_store(cluster.url))
    sends, send = Counter(), redis.Connection.send_packed_command

    def counted(connection, *arguments):
        sends[connection.port] += 1
        send(connection, *arguments)

    monkeypatch.setattr(redis.Connection, "send_packed_command", counted)
    feed.page(2, users)
    assert sends == {node.port: 2 for node in cluster.nodes}


def test_a_batch_waits_for_a_slot_to_move_and_loses_nothing(cluster, open_store):
    feed, twin = feed_and_twin(open_store(cluster.url))
    slot = slot_of(feed.service.keys.user("user:u7").history)
    source, finish = cluster.owner_of(slot), cluster.begin_move(slot)
    with pytest.raises(StoreUnavailable, match=f"cannot serve slot {slot} now"):
        feed.page(2)
    source.ask("CONFIG", "RESETSTAT")
    with ThreadPoolExecutor(1) as thread:
        page = thread.submit(despite_outage, lambda: feed.page(2))
        wait_until(lambda: source.ask("INFO", "errorstats"))
        finish()
    assert page.result() == twin.page(2)
    assert feed.page(3) == twin.page(3)
    assert source.ask("CLUSTER", "COUNTKEYSINSLOT", slot) == 0


def test_a_takedown_is_announced_after_the_slot_of_the_change_log_moves(cluster, open_store):
    feed, twin = feed_and_twin(open_store(cluster.url))
    cluster.begin_move(slot_of(feed.service.keys.item_changes))()
    for each in (feed, twin):
        each.items(*({"id": item["id"], "deleted": True} for item in ITEMS[:30]))
    assert feed.page(2) == twin.page(2)


def test_one_node_that_comes_back_empty_is_noticed(cluster, open_store):
    check = FormatCheck(open_store(cluster.url), "feedrank")
    markers = check.check()
    for node in cluster.nodes:
        node.ask("FLUSHALL")
        assert markers != (markers := check.check()) == check.check()


def test_a_plain_url_for_a_cluster_names_the_scheme(cluster):
    assert "redis+cluster://" in one_line(feedrank("user", "forget", "u", redis_url=cluster.nodes[0].url))


def test_a_replica_takes_over_from_the_only_node_in_the_url(program, tmp_path, open_store):
    with Cluster(tmp_path, program=program) as cluster:
        primary = cluster.nodes[0]
        replica = cluster.add_replica(primary)
        feed, twin = feed_and_twin(open_store(cluster.url))
        wait_until(lambda: replica.has_caught_up_with(primary))
        primary.kill()
        assert despite_outage(lambda: feed.page(2)) == twin.page(2)
        assert feed.page(3) == twin.page(3)
        assert replica.is_primary()


def test_a_node_that_was_removed_from_its_cluster_is_passed_over(cluster, program, tmp_path, open_store):
    config = {"cluster-enabled": "yes", "cluster-port": free_port()}
    with Node(tmp_path, program, config=config) as removed:  # as `del-node` leaves it: running, and reset
        store = open_store(f"redis+cluster://{removed.address},{cluster.nodes[0].address}")
        assert store.read([b"a", b"b"]) == [None, None]
        with pytest.raises(StoreUnavailable, match="knows no node"):
            open_store(f"redis+cluster://{removed.address}").read([b"a"])
