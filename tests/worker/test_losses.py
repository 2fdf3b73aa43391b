"""Lost takedowns and mutes hold every worker until they are rebuilt, or someone accepts the loss."""

import shutil
import subprocess
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from typer.testing import CliRunner

from feedrank.cli import app
from feedrank.state.integrity import PARTS, Condition, Integrity
from feedrank.state.redis import RedisStore
from tests.services.redis_setups import Node
from tests.state.scenario import Feed, feedrank, json_lines
from tests.worker.client import wait_until
from tests.worker.process import FEEDRANK, environment
from tests.worker.requests import ask, ids, page
from tests.worker.test_delivery import starting

pytestmark = pytest.mark.skipif(shutil.which("redis-server") is None, reason="redis-server is not installed")

MUTE = {"type": "mute", "user_id": "u7", "creator": "b"}
TAKEDOWN = {"id": "a", "deleted": True}


@pytest.fixture
def node(tmp_path):
    with Node(tmp_path / "redis") as node:
        yield node


@pytest.fixture
def start(client, settings, node):
    with closing(RedisStore(node.url)) as store:
        yield lambda **changes: starting(Feed(store).service, settings.model_copy(update=changes))


def apply_both(client):
    client.send(client.topics.items, TAKEDOWN, partition=0)
    client.send(client.topics.events, MUTE, partition=0)


def holds(worker):
    wait_until(lambda: "accept-loss" in (worker.status.not_ready or ""))
    return [part for part in ("items", "events") if metric(worker, "state_lost", part=part)]


def metric(worker, name, **labels):
    return worker.metrics.registry.get_sample_value(f"feedrank_{name}", labels)


def delete_all(client, topic):
    ends = [TopicPartition(topic, number, end) for number, end in enumerate(client.ends(topic))]
    for deletion in client.admin.delete_records(ends).values():
        deletion.result()


@pytest.mark.parametrize("how", ["flushed", "restarted"])
def test_not_one_slate_is_served_from_an_emptied_redis_until_both_parts_are_loaded(
    client, node, start, tmp_path, how
):
    apply_both(client)
    with start() as worker:
        assert ids(ask(client, page("r1", record=False))) == ["c", "d"]
        node.ask("FLUSHALL") if how == "flushed" else node.restart()
        client.send(client.topics.candidates, page("r2"))
        assert holds(worker) == ["items", "events"]
        loaded = feedrank("load", "--items", json_lines(tmp_path / "i.jsonl", [TAKEDOWN]), redis_url=node.url)
        assert "still hold, since events are lost" in loaded.stderr
        wait_until(lambda: holds(worker) == ["events"])
        assert client.count(client.topics.slates) == 1
        loaded = feedrank("load", "--events", json_lines(tmp_path / "e.jsonl", [MUTE]), redis_url=node.url)
        assert "workers serve again" in loaded.stdout
        assert ids(client.slates(1)[0].body) == ["c", "d"]


def test_a_loss_outlasts_restarts_and_other_writers_until_it_is_accepted(client, node, start):
    apply_both(client)
    with start():
        ask(client, page("r1"))
    node.ask("FLUSHALL")
    feedrank("user", "forget", "someone", redis_url=node.url)
    for _ in range(2):
        with start() as worker:
            assert holds(worker) == ["items", "events"]
    with start() as worker:
        declined = CliRunner().invoke(app, ["state", "accept-loss", "--redis-url", node.url], input="\n")
        assert (declined.exit_code, "items and events are lost" in declined.stdout) == (1, True)
        assert holds(worker)
        assert feedrank("state", "accept-loss", "--yes", redis_url=node.url).exit_code == 0
        assert ids(ask(client, page("r2"))) == ["a", "b"]
    assert "nothing is lost" in feedrank("state", "accept-loss", redis_url=node.url).stdout


def test_a_loss_is_found_even_if_a_new_group_came_to_the_emptied_redis_first(client, node, start, settings):
    apply_both(client)
    with start():
        ask(client, page("r1"))
    node.ask("FLUSHALL")
    with closing(RedisStore(node.url)) as store:
        Integrity(store, settings.namespace).change(lambda _: dict.fromkeys(PARTS, Condition.UNUSED))
    with start() as worker:
        assert holds(worker) == ["items", "events"]


def test_a_catalogue_that_came_only_from_a_file_is_missed_too(client, node, start, tmp_path):
    feedrank("load", "--items", json_lines(tmp_path / "i.jsonl", [TAKEDOWN]), redis_url=node.url)
    with start():
        wait_until(lambda: min(client.commits(client.topics.items)) == 0)
    node.ask("FLUSHALL")
    with start() as worker:
        assert holds(worker) == ["items"]


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_replay_rebuilds_only_if_the_topics_still_have_every_record(client, node, start, is_whole):
    apply_both(client)
    with start() as worker:
        ask(client, page("r1"))
        node.ask("FLUSHALL")
        holds(worker)
    if not is_whole:
        delete_all(client, client.topics.events)
    client.rewind(client.topics.items)
    client.rewind(client.topics.events)
    with start() as worker:
        if is_whole:
            assert ids(ask(client, page("r2"))) == ["c", "d"]
        else:
            assert holds(worker) == ["events"]


@pytest.mark.parametrize("later_records", [0, 1])
def test_records_that_retention_took_first_are_a_loss(client, node, start, later_records, caplog):
    with start():
        wait_until(lambda: min(client.commits(client.topics.items)) == 0)
    client.send(client.topics.items, TAKEDOWN, TAKEDOWN, partition=0)
    delete_all(client, client.topics.items)
    client.send(client.topics.items, *[{"id": "z"}] * later_records, partition=0)
    client.send(client.topics.candidates, page("r1"))
    with start() as worker:
        assert holds(worker) == ["items"]
        assert metric(worker, "skipped_total", topic="items") == 2
        wait_until(lambda: client.committed(client.topics.items) == 2)
    assert "deleted offsets 0 to 1 before they were read" in caplog.text
    with start() as worker:
        assert (holds(worker), client.count(client.topics.slates)) == (["items"], 0)
        feedrank("state", "accept-loss", "--yes", redis_url=node.url)
        client.slates(1)


def test_retention_behind_the_commit_or_of_requests_holds_nothing(client, start):
    apply_both(client)
    with start():
        ask(client, page("r1", record=False), partition=0)
    client.send(client.topics.candidates, page("never read"), partition=0)
    for topic in (client.topics.items, client.topics.events, client.topics.candidates):
        delete_all(client, topic)
    with start() as worker:
        assert ids(ask(client, page("r2"), partition=0)) == ["c", "d"]
        assert metric(worker, "skipped_total", topic="candidates") == 1


def test_a_worker_that_may_degrade_marks_its_slates_while_state_is_lost(client, node, start):
    apply_both(client)
    with start(on_store_outage="degrade"):
        ask(client, page("r1"))
        node.ask("FLUSHALL")
        assert ask(client, page("r2"))["degraded"]


def test_a_redis_that_would_evict_is_refused_even_with_config_blocked(client, settings, tmp_path):
    config = {"maxmemory": "100mb", "maxmemory-policy": "volatile-lru"}
    with Node(tmp_path, config=config) as node:
        node.ask("ACL", "SETUSER", "default", "-config")
        run = subprocess.run(
            [FEEDRANK, "worker"], env=environment(settings, node.url), capture_output=True, timeout=60
        )
    [line] = run.stderr.decode().splitlines()
    assert (run.returncode, "maxmemory-policy volatile-lru" in line) == (1, True)


def test_a_policy_without_a_memory_limit_evicts_nothing(node):
    node.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    with closing(RedisStore(node.url)) as store:
        assert store.eviction_policies() == {}
