"""With Redis, the server keeps the worker's promises."""

import json
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
import redis

from feedrank.messages import decode_item
from feedrank.messages.item import Origin
from feedrank.ops.goals import progress_in
from feedrank.rules import load_rules
from feedrank.state.keys import Keys
from feedrank.state.request_sample import RequestSample
from tests.api.server import asking, failure_of, reply_on, serving
from tests.state.scenario import Feed, feedrank
from tests.worker.client import PATIENCE_SECONDS, wait_until

pytestmark = pytest.mark.slow

TAKEDOWN = [{"id": "gone", "deleted": True}]


def start_call(stack, server, name, message):
    connection = stack.enter_context(server.connect())
    connection.request("POST", f"/v1/{name}", json.dumps(message).encode())
    return connection


def test_an_outage_is_a_503_and_the_server_resumes(tmp_path, own_redis):
    with serving(tmp_path, "--redis-url", own_redis.url) as server:
        assert server.post("items", TAKEDOWN).status == 200
        redis.Redis.from_url(own_redis.url).save()
        own_redis.kill()
        for name, message in (("rerank", asking(1, "gone", "a")), ("items", TAKEDOWN)):
            status, body, headers = server.post(name, message)
            assert (status, body["error"], headers["Retry-After"]) == (503, "waiting for the store", "1")
        assert (server.get("/readyz")[0], server.get("/healthz")[0], server.metric("store_up")) == (
            503,
            200,
            0,
        )
        own_redis.start()
        server.wait_until_ready()
        assert server.post("rerank", asking(1, "gone", "a")).ids == ["a"]
        own_redis.kill()
        server.terminate()
        assert server.wait(PATIENCE_SECONDS) == 0


def test_a_frozen_or_full_redis_is_a_503_and_a_refused_login_is_the_end(tmp_path, own_redis):
    admin = redis.Redis.from_url(own_redis.url)
    with serving(tmp_path, "--redis-url", own_redis.url) as server:
        for harm, cure in [
            (own_redis.freeze, own_redis.thaw),
            (lambda: admin.config_set("maxmemory", 1), lambda: admin.config_set("maxmemory", 0)),
        ]:
            harm()
            assert server.post("items", TAKEDOWN).status == 503
            assert server.post("rerank", asking(1, "gone")).status == 503
            cure()
            server.wait_until_ready()
        admin.config_set("requirepass", "rotated")
        admin.client_kill_filter(_type="normal", skipme=True)
        assert server.wait(PATIENCE_SECONDS) == 1 and "refused the login" in server.entries()[-1]["message"]


def test_an_emptied_redis_holds_until_the_loss_is_accepted(tmp_path, own_redis):
    with serving(tmp_path, "--redis-url", own_redis.url) as server:
        assert server.post("items", TAKEDOWN).status == 200
        redis.Redis.from_url(own_redis.url).flushdb()
        for name, message in (("rerank", asking(1, "gone")), ("items", [{"id": "a"}])):
            status, body, _ = server.post(name, message)
            assert status == 503 and "accept-loss" in body["error"]
        assert server.metric("state_lost", part="items") == 1
        assert feedrank("state", "accept-loss", "--yes", redis_url=own_redis.url).exit_code == 0
        server.wait_until_ready()
        assert server.post("rerank", asking(1, "gone")).ids == ["gone"]


def test_a_redis_that_evicts_or_has_another_format_ends_the_start(tmp_path, own_redis):
    admin = redis.Redis.from_url(own_redis.url)
    admin.config_set("maxmemory", "100mb", "maxmemory-policy", "allkeys-lru")
    status, line = failure_of(tmp_path, FEEDRANK_REDIS_URL=own_redis.url)
    assert status == 1 and "noeviction" in line
    admin.set("feedrank:format", 1)
    status, line = failure_of(tmp_path, FEEDRANK_REDIS_URL=own_redis.url)
    assert status == 1 and "state migrate" in line


def test_behind_a_blocked_batch_probes_answer_and_calls_queue_up_to_the_limit(tmp_path, own_redis):
    with serving(tmp_path, "--redis-url", own_redis.url, "--max-queue", 21) as server, ExitStack() as stack:
        own_redis.freeze()
        calls = [start_call(stack, server, "rerank", asking(number, "a")) for number in range(21)]
        assert (server.get("/healthz")[0], server.get("/metrics")[0]) == (200, 200)
        status, body, _ = server.post("rerank", asking("late"))
        assert (status, body["cause"]) == (503, "busy")
        own_redis.thaw()
        assert [reply_on(call).ids for call in calls] == [["a"]] * 21
        assert server.metric("batch_size_sum", topic="candidates") == 21
        assert server.metric("batch_size_count", topic="candidates") < 21


def test_a_caller_that_hangs_up_gets_no_slate_recorded_but_its_takedown_holds(tmp_path, own_redis):
    with serving(tmp_path, "--redis-url", own_redis.url, "--max-batch", 1) as server, ExitStack() as stack:
        own_redis.freeze()
        blocking = start_call(stack, server, "rerank", asking(0, "a"))
        with ExitStack() as impatient:
            server.get("/healthz")  # by now the server has read what was sent before
            start_call(impatient, server, "rerank", asking(1, "a", session_id="s"))
            start_call(impatient, server, "items", TAKEDOWN)
            server.get("/metrics")
        server.get("/healthz")
        own_redis.thaw()
        assert reply_on(blocking).ids == ["a"]
        assert server.post("rerank", asking(2, "gone", "a", session_id="s")).ids == ["a"]
        assert server.metric("http_errors_total", status="499") == 1


def test_an_update_outlasts_an_older_file_and_a_clock_that_is_ahead(tmp_path, own_redis, open_store):
    (tmp_path / "rules.yaml").write_text("rules: [{name: safe, type: exclude, where: {nsfw: true}}]\n")
    (export := tmp_path / "items.jsonl").write_text('{"id": "a", "nsfw": false}\n')
    os.utime(export, (1e9, 1e9))
    ahead = decode_item(b'{"id": "b", "nsfw": false}', "json", time.time())
    ahead.origin = Origin(5, int(time.time() + 3600) * 1000, 0)
    with serving(tmp_path, "--redis-url", own_redis.url, "--rules", "rules.yaml") as server:
        assert server.post("items", [{"id": "a", "nsfw": True}]).status == 200
        assert feedrank("load", "--items", str(export), redis_url=own_redis.url).exit_code == 0
        Feed(open_store(own_redis.url)).service.apply_items([ahead])
        assert server.post("items", [{"id": "b", "nsfw": True}, {"id": "c", "nsfw": False}]).status == 200
        assert server.post("rerank", asking(1, "a", "b", "c")).ids == ["c"]


def test_published_rules_are_followed_and_requests_are_sampled(tmp_path, own_redis, open_store):
    (rules := tmp_path / "rules.yaml").write_text("size: 1\n")
    with serving(tmp_path, "--redis-url", own_redis.url) as server:
        assert server.post("rerank", asking(1, "a", "b", user_id="someone")).ids == ["a", "b"]
        [kept] = RequestSample(open_store(own_redis.url), Keys("feedrank")).read()
        assert b"candidates" in kept and b"someone" not in kept
        published = feedrank("rules", "publish", str(rules), "--yes", redis_url=own_redis.url)
        assert published.exit_code == 0, published.output
        server.wait_for_log("release 1")
        assert server.post("rerank", asking(2, "a", "b")).ids == ["a"]


def test_goals_are_shared_while_idle_and_leases_come_back_at_a_stop(tmp_path, own_redis, open_store):
    goal = "{name: budget, type: pace, where: {id: ad}, max: 100000, over: 1d}"
    (rules := tmp_path / "rules.yaml").write_text(f"rules: [{goal}]\n")
    store = open_store(own_redis.url)

    def counted(field):
        [progress] = progress_in(store, Keys("feedrank"), load_rules(rules), noon)
        return progress.groups[field].sum()

    noon = time.time() // 86400 * 86400 - 43200
    with serving(tmp_path, "--redis-url", own_redis.url, "--rules", rules) as server:
        for number in range(5):
            assert "ad" in server.post("rerank", asking(number, "ad", "a", time=noon)).ids
        wait_until(lambda: counted("delivered") == server.metric("pace_delivered", rule="budget") == 5)
        assert counted("taken") > 5
        server.terminate()
        assert server.wait(PATIENCE_SECONDS) == 0
    assert counted("taken") == 5


def slates_by_process(server):
    slates = Counter()
    for sample in server.samples():
        if sample.name == "feedrank_slates_total" and sample.value:
            slates[sample.labels["process"]] += sample.value
    return slates.values()


def test_processes_share_the_port_the_state_and_the_probes(tmp_path, own_redis):
    with serving(tmp_path, "--redis-url", own_redis.url, "--processes", 2) as server:
        assert server.post("items", TAKEDOWN).status == 200
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(lambda n: server.post("rerank", asking(n, "gone", "a")), range(60)))
        assert [reply.ids for reply in replies] == [["a"]] * 60
        # One scrape for both checks, since the next may reach a process whose copy is a second older.
        wait_until(lambda: sum(slates := slates_by_process(server)) == 60 and len(slates) == 2)
        assert "in use" in failure_of(tmp_path / "other", "--port", server.port, *server.args[4:])[1]
        server.terminate()
        assert server.wait(PATIENCE_SECONDS) == 0 and server.logged('"stopped"') == 2


@pytest.mark.parametrize("victim", ["child", "parent"])
def test_processes_stop_as_one(tmp_path, own_redis, victim):
    with serving(tmp_path, "--redis-url", own_redis.url, "--processes", 2) as server:
        children = [psutil.Process(each["pid"]) for each in server.entries() if "serving" in each["message"]]
        (children[0] if victim == "child" else server).kill()
        assert server.wait(PATIENCE_SECONDS) != 0
        wait_until(lambda: server.logged('"stopped"') == 1 + (victim == "parent"))
