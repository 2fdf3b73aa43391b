"""Probes, metrics, logs and the store's troubles, with `feedrank worker` on a Redis of the test's own."""

import json
import logging
import shutil
import subprocess

import psutil
import pytest
import redis

from feedrank.state.format_version import format_key
from feedrank.worker.health.logs import JsonFormatter
from tests.services import RedisServer
from tests.worker.client import JSON, wait_until
from tests.worker.process import FEEDRANK, START_SECONDS, WorkerProcess, worker_process
from tests.worker.requests import ask, ids, page

pytestmark = pytest.mark.skipif(shutil.which("redis-server") is None, reason="redis-server is not installed")

RULES = """
version: 1
diversity: {method: mmr, strength: 0.9}
rules:
  - {name: "needs \\"video\\"", type: quota, where: {format: video}, min: 1}
"""
MUTE = {"type": "mute", "user_id": "u7", "creator": "b"}


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


def test_metrics_tell_what_was_served(client, settings, server, tmp_path):
    (rules := tmp_path / "rules.yaml").write_text(RULES)
    vectors = {"a": [1, 0], "b": [1, 0], "c": [0, 1]}
    client.send(client.topics.items, *({"id": name, "embedding": each} for name, each in vectors.items()))
    request = page("private-request", user_id="private-user", surface="private-surface")
    request["candidates"][4:] = [{"id": "private-item", "score": None}]
    with worker_process(settings, server.url, tmp_path, "--rules", rules) as worker:
        slate = ask(client, request)
        ask(client, request)
        ask(client, {**request, "request_id": "next", "session_id": "other", "size": 501})
        wait_until(lambda: worker.metric("answer_seconds_count") == 3)
        assert [worker.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
        assert (worker.metric("slates_total", kind="new"), worker.metric("slates_total", kind="repeat")) == (
            1,
            1,
        )
        assert worker.metric("refused_total", topic="candidates", cause="limit") == 1
        assert worker.metric("dropped_total", cause="invalid_score") == 1
        assert worker.metric("unmet_total", rule='needs "video"') == 1
        assert worker.metric("unembedded_total") == 1
        assert [worker.metric("distance_total", order=order) for order in ("score", "slate")] == [0, 1]
        assert worker.metric("cache_misses_total") == len(request["candidates"])
        assert worker.metric("cache_lookups_total") == 2 * len(request["candidates"]) + len(slate["items"])
        assert worker.metric("batch_size_sum", topic="items") == 3
        assert worker.metric("stage_seconds_count", stage="send") == 3
        assert worker.metric("rules_info", version=slate["rules_version"]) == 1
        assert "private" not in worker.get("/metrics")[1] + worker.log.read_text()
        listening = [each for each in psutil.Process(worker.pid).net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        rules.write_text("version: 1\nsize: many\n")
        wait_until(
            lambda: worker.metric("rules_refused") == worker.metric("rules_reload_failures_total") == 1
        )
        rules.write_text("version: 1\n")
        wait_until(lambda: worker.metric("rules_refused") == 0)
        assert (worker.metric("rules_info"), worker.metric("rules_info", version=slate["rules_version"])) == (
            1,
            0,
        )
    assert {entry["pid"] for entry in worker.entries()} == {worker.pid}


def test_a_log_entry_is_one_line_and_quotes_no_exception():
    try:
        raise KeyError("item-" + "in-a-history")
    except KeyError as error:
        record = logging.makeLogRecord({"msg": "a\n\x1b[2J\udc80", "exc_info": (KeyError, error, None)})
    line = JsonFormatter().format(record)
    assert (line.isascii(), line.isprintable(), "item-in-a-history" in line) == (True, True, False)
    assert json.loads(line)["exception"] == "KeyError"


def test_an_outage_longer_than_the_watchdog_is_held_and_an_empty_redis_is_rebuilt(
    client, settings, server, tmp_path
):
    client.send(client.topics.items, None, key=b"a")
    client.send(client.topics.events, MUTE)
    with worker_process(settings, server.url, tmp_path, "--watchdog", "6") as worker:
        assert ids(ask(client, page("r1"))) == ["c", "d"]
        server.kill()
        wait_until(lambda: worker.get("/readyz") == (503, "waiting for the store\n"))
        client.send(client.topics.candidates, page("r2"))
        wait_until(lambda: worker.metric("lag", topic="candidates") == 1)
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(7)
        assert (worker.get("/healthz")[0], worker.metric("store_up"), worker.metric("ready")) == (200, 0, 0)
        server.start()
        wait_until(lambda: "accept-loss" in worker.get("/readyz")[1])
        assert worker.metric("store_emptied_at_seconds") > 0
        worker.terminate()
        assert worker.wait(30) == 0
    assert [entry["level"] for entry in worker.entries() if "store is empty" in entry["message"]] == [
        "critical"
    ]
    client.rewind(client.topics.items)
    client.rewind(client.topics.events)
    with worker_process(settings, server.url, tmp_path) as worker:
        assert ids(client.slates(1)[0].body) == ["c", "d"]
        assert not worker.logged("store is empty")


def test_a_redis_that_was_emptied_with_no_worker_running_is_reported_and_can_be_loaded(
    client, settings, server, tmp_path
):
    client.send(client.topics.events, MUTE, partition=0)
    client.commit_all(client.topics.events)
    (events := tmp_path / "events.jsonl").write_text(json.dumps(MUTE))
    with WorkerProcess(settings, server.url, tmp_path) as worker:
        worker.wait_for_log("store is empty", seconds=START_SECONDS)
        subprocess.run([FEEDRANK, "load", "--redis-url", server.url, "--events", events], check=True)
        assert ids(ask(client, page("r1"))) == ["a", "c"]
        redis.Redis.from_url(server.url).set(format_key("feedrank"), 99)
        assert worker.wait(30) == 1
    assert "has format 99" in worker.entries()[-1]["message"]
    assert client.count(client.topics.dead_letter) == 0


@pytest.mark.parametrize("outage", ["hold", "degrade"])
def test_a_password_that_was_rotated_ends_the_worker(client, settings, server, tmp_path, outage):
    with redis.Redis.from_url(server.url) as admin:
        admin.execute_command("ACL", "SETUSER", "feed", "on", ">old", "~*", "+@all", "-info")
        url = server.url.replace("//", "//feed:old@")
        with worker_process(settings, url, tmp_path, "--on-store-outage", outage) as worker:
            admin.execute_command("ACL", "SETUSER", "feed", "resetpass", ">new")
            admin.execute_command("CLIENT", "KILL", "USER", "feed")
            assert worker.wait(30) == 1
    assert "refused the login" in worker.entries()[-1]["message"]
    assert worker.logged("cannot check that maxmemory-policy") == 1


def test_degraded_slates_are_marked_and_events_wait_for_the_store(client, settings, server, tmp_path):
    client.send(client.topics.items, None, key=b"a")
    with worker_process(settings, server.url, tmp_path, "--on-store-outage", "degrade") as worker:
        assert "degraded" not in ask(client, page("r1", user_id="other"))
        server.freeze()
        client.send(client.topics.events, MUTE)
        slates = [ask(client, page(number)) for number in range(3)]
        assert [(ids(slate), slate["degraded"]) for slate in slates] == [(["b", "c"], True)] * 3
        wait_until(lambda: client.committed(client.topics.candidates) == 4)
        assert client.committed(client.topics.events) == 0
        assert (worker.get("/readyz")[0], worker.metric("slates_total", kind="degraded")) == (200, 3)
        server.thaw()
        worker.wait_for_log("resumed")
        slate = ask(client, page("r2"))
    assert (ids(slate), "degraded" in slate) == (["c", "d"], False)


def test_a_slate_that_the_broker_would_refuse_is_not_recorded(bare_client, settings, server, tmp_path):
    client = bare_client
    client.create_topic(settings.topics.slates, {"max.message.bytes": "8000"})

    def with_payload(request_id, payload):
        request = page(request_id)
        request["candidates"][0]["payload"] = payload
        return request

    with worker_process(settings, server.url, tmp_path, "--create-topics"):
        refused = [ask(client, with_payload("big", "x" * 8000))]
        refused += [ask(client, with_payload("headers", "x" * 5000), headers=[("baggage", b"x" * 4000)])]
        client.send(client.topics.candidates, json.dumps(with_payload("json", "\0" * 2000)), headers=JSON)
        refused += [json.loads(client.slates(1)[0].value)]
        assert [(answer["items"], "error" in answer) for answer in refused] == [([], True)] * 3
        assert ids(ask(client, page("fits"), headers=[("baggage", b"x" * 4000)])) == ["a", "b"]
        assert ids(ask(client, page("next"))) == ["c", "d"]
