"""`feedrank worker`, with the real service on real Kafka and Redis."""

import inspect
import json
import shutil
import signal
import socket
import subprocess

import pytest
import redis
from confluent_kafka.admin import ConfigResource

from feedrank.cli.worker import worker as worker_command
from feedrank.worker import WorkerSettings, prepare_topics
from tests.services import RedisServer
from tests.worker.client import kcat, wait_until
from tests.worker.process import FEEDRANK, ROOT, START_SECONDS, environment, worker_process
from tests.worker.requests import ids, page

REQUEST = page("r1")


@pytest.fixture
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def refusal(settings, redis_url):
    def run(*flags, **variables):
        env = {**environment(settings, redis_url), **variables}
        command = [FEEDRANK, "worker", *flags]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=START_SECONDS)
        [line] = result.stderr.splitlines()
        assert result.stdout == ""
        return result.returncode, line

    return run


def test_kcat_is_answered_in_json_after_garbage_and_sigterm_ends_cleanly(
    bare_client, settings, empty_redis, tmp_path
):
    topics = settings.topics
    send = ["-P", "-b", settings.brokers, "-t", topics.candidates, "-k", "u7"]
    with worker_process(settings, empty_redis, tmp_path, "--create-topics") as process:
        kcat(send, b"\xc1\xff garbage")
        kcat([*send, "-H", "content-type=application/json"], json.dumps(REQUEST).encode())
        slate = json.loads(kcat(["-C", "-b", settings.brokers, "-t", topics.slates, "-c", "1"]))
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert (slate["request_id"], ids(slate)) == ("r1", ["a", "b"])
    assert bare_client.dead_letters(1)[0].value == b"\xc1\xff garbage"
    assert bare_client.committed(topics.candidates) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["worker.log"]


def test_a_repeat_gets_the_same_slate_even_from_another_worker(client, settings, empty_redis, tmp_path):
    with worker_process(settings, empty_redis, tmp_path) as process:
        client.send(client.topics.candidates, REQUEST, REQUEST, key=b"u7")
        first, in_batch = client.slates(2)
        process.terminate()
        process.wait(30)
    with worker_process(settings, empty_redis, tmp_path):
        client.send(client.topics.candidates, REQUEST, {**REQUEST, "request_id": "r2"}, key=b"u7")
        later, next_page = client.slates(2)
    assert first.value == in_batch.value == later.value
    assert (ids(first.body), ids(next_page.body)) == (["a", "b"], ["c", "d"])


def test_a_takedown_and_a_mute_from_before_the_start_hold(client, settings, empty_redis, tmp_path):
    client.send(client.topics.items, None, key=b"a")
    client.send(client.topics.events, {"type": "mute", "user_id": "u7", "creator": "b"})
    client.send(client.topics.candidates, REQUEST)
    with worker_process(settings, empty_redis, tmp_path):
        assert ids(client.slates(1)[0].body) == ["c", "d"]


@pytest.mark.skipif(shutil.which("redis-server") is None, reason="redis-server is not installed")
def test_the_worker_holds_while_redis_is_down_and_resumes_by_itself(client, settings, tmp_path):
    with (
        RedisServer(tmp_path / "redis", config={"appendonly": "yes"}) as server,
        worker_process(settings, server.url, tmp_path),
    ):
        client.send(client.topics.candidates, REQUEST, key=b"u7")
        assert ids(client.slates(1)[0].body) == ["a", "b"]
        server.stop()
        client.send(client.topics.candidates, {**REQUEST, "request_id": "r2"}, key=b"u7")
        wait_until(lambda: "holding" in (tmp_path / "worker.log").read_text())
        server.start()
        assert ids(client.slates(1)[0].body) == ["c", "d"]


def test_a_wrong_kafka_address_is_one_line(refusal, dead_address):
    assert refusal("--brokers", dead_address) == (
        1,
        f"no Kafka broker answers at {dead_address}; check --brokers",
    )


def test_a_wrong_redis_address_is_one_line_without_the_password(refusal, dead_address):
    status, line = refusal("--redis-url", f"redis://:hunter2@{dead_address}")
    assert (status, dead_address in line, "hunter2" in line) == (1, True, False)


def test_a_missing_topic_is_one_line(refusal, settings):
    status, line = refusal()
    assert (status, settings.topics.slates in line, "--create-topics" in line) == (1, True, True)


def test_newer_data_and_bad_rules_are_one_line_with_several_processes_too(refusal, empty_redis, tmp_path):
    status, line = refusal("--processes", "2", "--rules", tmp_path / "absent.yaml")
    assert (status, "absent.yaml" in line) == (1, True)
    redis.Redis.from_url(empty_redis).set("newer:format", 99)
    status, line = refusal("--processes", "2", "--namespace", "newer")
    assert (status, "has format 99" in line) == (1, True)


def test_a_wrong_setting_is_named_as_it_was_given(refusal):
    assert refusal("--format", "xml") == (2, "--format: Input should be 'msgpack' or 'json'")
    status, line = refusal(FEEDRANK_SESSION_TIMEOUT="soon")
    assert (status, line.split(":")[0]) == (2, "FEEDRANK_SESSION_TIMEOUT")


def test_the_items_topic_is_made_never_to_compact(client):
    [described] = client.admin.describe_configs([ConfigResource("topic", client.topics.items)]).values()
    policy = described.result()["cleanup.policy"]
    assert (policy.value, policy.is_default) == ("delete", False)


def test_a_compacted_items_topic_is_reported(bare_client, settings, caplog):
    bare_client.create_topic(settings.topics.items, {"cleanup.policy": "compact"})
    prepare_topics(settings)
    assert f"{settings.topics.items} is compacted" in caplog.text


def test_each_setting_is_in_the_manual_as_a_flag_or_a_variable():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    flags = set(inspect.signature(worker_command).parameters) - {"context", "intents"}
    assert flags <= set(WorkerSettings.model_fields)
    names = [f"| `--{name.replace('_', '-')}` |" for name in flags]
    names += [name.upper() for name in set(WorkerSettings.model_fields) - flags]
    assert [name for name in names if name not in manual] == []
