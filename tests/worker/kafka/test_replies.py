import json
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from feedrank.messages import BadInput
from feedrank.worker.replies import ReplySettings, Route, reply_route
from tests.services.kafka_jars import classpath
from tests.state.scenario import ids_in, request
from tests.worker.client import wait_until
from tests.worker.conftest import fresh_settings


@pytest.fixture
def replies():
    return f"replies-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def settings(kafka_brokers, replies):
    return fresh_settings(kafka_brokers, reply_topics=replies)


def to(topic=None, partition=None):
    headers = {"kafka_replyTopic": topic and topic.encode(), "kafka_replyPartition": partition}
    return [header for header in headers.items() if header[1] is not None]


@pytest.mark.parametrize(
    ("headers", "route"),
    [
        ([], ("slates", None)),
        (to("pods"), ("pods", None)),
        (to("pods", b"\0\0\1\2"), ("pods", 258)),
        (to(partition=b"\0\0\0\0"), ("slates", 0)),
        (to("slates", b"1024"), ("slates", 1024)),
        (to("first") + to("pods"), ("pods", None)),
        ([("kafka_replyTopic", None)], ("slates", None)),
    ],
)
def test_headers_name_the_route(headers, route):
    assert reply_route(headers, "slates", ("pods",)) == Route(*route)


@pytest.mark.parametrize(
    "headers",
    [
        to("pod"),
        [("kafka_replyTopic", b"pods\xff")],
        *(to(partition=value) for value in (b"", b"\1", b"\xff\xff\xff\xff", b"-1", b"9" * 5000)),
    ],
)
def test_a_route_that_is_malformed_or_not_allowed_is_refused(headers):
    with pytest.raises(BadInput, match="kafka_reply"):
        reply_route(headers, "slates", ("pods",))


def test_the_allow_list_is_a_variable_with_commas(monkeypatch):
    monkeypatch.setenv("FEEDRANK_REPLY_TOPICS", "web.replies, app.replies")
    assert ReplySettings().reply_topics == ("web.replies", "app.replies")
    with pytest.raises(ValueError, match="whole topic names"):
        ReplySettings(reply_topics="web.*")


def test_each_java_caller_reads_only_its_own_answer(worker, client, settings, replies):
    if shutil.which("javac") is None:
        pytest.skip("a JDK is not installed")
    requests = [json.dumps(request("u", f"from-pod-{pod}")) for pod in range(2)]
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath(), Path(__file__).with_name("Caller.java")]
    arguments = [settings.brokers, settings.topics.candidates, replies, *requests]
    run = subprocess.run([*java, *arguments], capture_output=True, text=True, timeout=180)
    slates = [json.loads(line) for line in run.stdout.splitlines()]
    found = [(slate["request_id"], len(slate["items"])) for slate in slates]
    assert found == [("from-pod-0", 3), ("from-pod-1", 3)], run.stderr[-2000:]
    assert (client.count(replies), client.count(settings.topics.slates)) == (2, 0)


def test_a_bad_route_is_refused_counts_nothing_and_holds_nothing_up(worker, client, settings, replies):
    topics = settings.topics
    routes = [to(topics.items), to("nowhere"), to(replies, b"2"), to(partition=b"99"), to(replies, b"x")]
    sent = [(request("u", n), {"headers": headers, "partition": 0}) for n, headers in enumerate(routes)]
    client.send_each(
        topics.candidates, [*sent, (request("u", "good"), {"headers": to(replies), "partition": 0})]
    )
    assert ids_in(client.receive(replies, 1)[0].body)[0] == "i0"
    assert sorted(each.body["request_id"] for each in client.slates(5) if each.body["error"]) == [*range(5)]
    assert [letter.note("cause") for letter in client.dead_letters(5)] == ["invalid"] * 5
    assert client.count(topics.items) == 0


def test_a_reply_topic_that_is_deleted_holds_nothing_up(worker, client, settings, replies):
    client.send(settings.topics.candidates, request("u", 1), headers=to(replies))
    wait_until(lambda: client.count(replies) == 1)
    client.admin.delete_topics([replies])[replies].result()
    wait_until(lambda: replies not in client.admin.list_topics(timeout=10).topics)
    client.send(settings.topics.candidates, request("u", 2), headers=to(replies), key=b"u")
    client.send(settings.topics.candidates, request("u", 3), key=b"u")
    answers = {each.body["request_id"]: each.body for each in client.slates(2)}
    assert "does not exist" in answers[2]["error"]
    assert len(answers[3]["items"]) == 3
