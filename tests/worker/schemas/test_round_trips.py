"""Avro and Protobuf through a worker, on real Kafka and a real registry."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import msgpack
import pytest

from feedrank import sample
from feedrank.rules import load_rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from feedrank.state.redis import RedisStore
from feedrank.worker import running
from tests import workload
from tests.services.kafka_jars import classpath
from tests.services.maven import artifact
from tests.state.scenario import Feed, feedrank
from tests.worker.client import JSON, wait_until
from tests.worker.conftest import fresh_settings
from tests.worker.echo_service import request
from tests.worker.process import worker_process
from tests.worker.requests import ask, ids, page
from tests.worker.schemas.writers import SHIPPED, array, descriptors, proto, proto_classes, record
from tests.worker.test_backlogs import metric, slowed

pytestmark = pytest.mark.parametrize("registry", ["real_registry"], indirect=True)

MAPPING = """
items: {envelope: debezium, fields: {id: video_id}}
events: {fields: {type: action}, types: {block: mute, view: impression}}
requests: {fields: {request_id: rid, candidates: results}, candidate_fields: {id: video_id, score: p}}
"""
THEIR_AVRO = record(
    "Ask",
    rid="string",
    user_id="string",
    time="string",
    record="boolean",
    results=array(record("Hit", video_id="string", p="double")),
)
THEIR_PROTO = proto("""
message Ask {
  string rid = 1; string user_id = 2; string time = 3; optional bool record = 4; repeated Hit results = 5;
}
message Hit { string video_id = 1; optional double p = 2; }""")
ROW = record("Value", video_id="string", title=["null", "string"])
CHANGE = record("Envelope", before=["null", ROW], after=["null", "Value"], op="string")


@pytest.fixture
def settings(kafka_brokers, registry, with_mapping):
    return with_mapping(fresh_settings(kafka_brokers, schema_registry=registry.url), MAPPING)


def essence(slate):
    fields = ("id", "position", "source_rank", "score", "reason")
    return (
        slate["request_id"],
        slate["rules_version"],
        [[item[name] for name in fields] for item in slate["items"]],
    )


def test_one_request_gives_equal_slates_in_every_format(client, settings, writers):
    feed = Feed(MemoryStore())
    feed.items(*workload.read(sample.DIRECTORY / "items.jsonl.gz"))
    feed.events(*workload.read(sample.DIRECTORY / "events.jsonl.gz"))
    their_class = proto_classes(THEIR_PROTO)["Ask"]
    with running(feed.service, settings):
        for given in workload.read(sample.DIRECTORY / "requests.jsonl.gz")[:3]:
            candidates = [{"id": each["id"], "score": each["score"]} for each in given["candidates"]]
            common = {"user_id": given["user_id"], "time": "2027-01-02T10:00:00Z", "record": False}
            ours = {"request_id": "r", "candidates": candidates, **common}
            theirs = {
                "rid": "r",
                "results": [{"video_id": c["id"], "p": c["score"]} for c in candidates],
                **common,
            }
            forms = [
                (ours, [], msgpack.unpackb),
                (json.dumps(ours), JSON, json.loads),
                (theirs, [], msgpack.unpackb),
                (json.dumps(theirs), JSON, json.loads),
                (writers.avro("request", ours | {"time": 1798884000 * 10**6}), [], writers.avro_slate),
                (writers.avro(THEIR_AVRO, theirs), [], writers.avro_slate),
                (writers.protobuf("request", ours), [], writers.protobuf_slate),
                (writers.protobuf(their_class, theirs), [], writers.protobuf_slate),
            ]
            client.send_each(
                client.topics.candidates, [(v, {"headers": h, "key": b"k"}) for v, h, _ in forms]
            )
            slates = [
                essence(form[2](each.value)) for form, each in zip(forms, client.slates(8), strict=True)
            ]
            assert slates == [slates[0]] * 8
            assert len(ranks := [item[2] for item in slates[0][2]]) == 10 and ranks != [*range(1, 11)]


def test_the_java_client_is_answered_in_its_own_format(client, settings, registry, empty_redis, tmp_path):
    if shutil.which("javac") is None:
        pytest.skip("a JDK is not installed")
    for name in ("request", "slate"):
        (tmp_path / name).write_bytes(descriptors((SHIPPED / f"{name}.proto").read_text()))
    libraries = map(artifact, ("org.apache.avro:avro:1.12.2", "com.google.protobuf:protobuf-java:4.36.2"))
    jars = os.pathsep.join([*(str(each / "*") for each in libraries), classpath()])
    java = ["java", "-XX:TieredStopAtLevel=1", "-Dstdout.encoding=UTF-8", "-cp", jars]
    arguments = [settings.brokers, settings.topic_prefix, registry.url, SHIPPED, tmp_path]
    with worker_process(settings, empty_redis, tmp_path, "--schema-registry", registry.url) as process:
        program = Path(__file__).with_name("SchemaCaller.java")
        run = subprocess.run([*java, program, *arguments], capture_output=True, encoding="utf-8", timeout=300)
    assert run.returncode == 0, run.stderr[-2000:]
    avro, protobuf = run.stdout.splitlines()
    assert [(each["id"], each["score"], each["payload"]) for each in json.loads(avro)["items"]] == [
        ("b", 0.9, "é"),
        ("a", 0, None),
    ]
    assert protobuf.startswith('request_id: "protobuf"')
    assert 'items { id: "b" position: 1 source_rank: 3 score: 0.9 reason: "ranked" payload: "x" }' in protobuf
    assert 'dropped { key: "invalid_score" value: 1 }' in protobuf
    assert {entry["level"] for entry in process.entries()} == {"info"}


def test_error_answers_have_the_requests_format_and_letters_its_bytes(client, settings, service, writers):
    bad = {"request_id": "r", "candidates": [], "size": 9999}
    values = [writers.avro("request", bad), writers.protobuf("request", bad), b"\0\0\x0f\0\0unknown id"]
    with running(service, settings):
        client.send(client.topics.candidates, *values, request("next"), key=b"k")
        avro, protobuf, served = client.slates(3)
        letters = client.dead_letters(3)
        place = {"brokers": settings.brokers, "topic_prefix": settings.topic_prefix}
        assert "cannot get schema 983040" in feedrank("dead-letters", "list", **place).stdout
        assert feedrank("dead-letters", "replay", "--all", **place).stdout == "replayed 3\n"
        assert [each.value for each in client.dead_letters(3)] == values
    for answer in (writers.avro_slate(avro.value), writers.protobuf_slate(protobuf.value)):
        assert answer["request_id"] == "r" and "over the limit of 500" in answer["error"]
    assert served.body["request_id"] == "next"
    assert [each.value for each in letters] == values
    assert [each.note("format") for each in letters] == ["avro", "protobuf", "unknown"]


def test_a_debezium_delete_a_tombstone_and_a_mute_pass_a_flood_of_avro(client, settings, service, writers):
    change, act = (
        writers.avro_writer(CHANGE),
        writers.avro_writer(
            record("Act", action="string", user_id="string", item_id="string", creator="string")
        ),
    )
    rows = [
        change({"before": None, "after": {"video_id": str(n), "title": None}, "op": "c"}) for n in range(3000)
    ]
    deletion = change({"before": {"video_id": "x", "title": None}, "after": None, "op": "d"})
    key = writers.avro(record("Key", shop="int", video_id="string"), {"shop": 1, "video_id": "y"})
    view, block = (
        act({"action": each, "user_id": "u", "item_id": "a", "creator": "c"}) for each in ("VIEW", "BLOCK")
    )
    for method in ("apply_events", "apply_items"):
        slowed(service, method, 0.1)
    with running(service, settings.model_copy(update={"max_batch": 8})):
        client.send(client.topics.events, *[view] * 3000, block, partition=0)
        client.send(client.topics.items, *rows, deletion, partition=0)
        client.send(client.topics.items, None, key=key, partition=0)
        wait_until(lambda: {"x", "y"} == {item.id for item in service.seen("item") if item.fields["deleted"]})
        wait_until(lambda: "mute" in {event.type for event in service.seen("event")})
        assert len(service.applied) < 3000


@pytest.mark.parametrize("topic", ["candidates", "items"])
def test_an_outage_holds_what_needs_a_new_schema_and_then_resumes(client, settings, writers, registry, topic):
    takedown = writers.avro("item", {"id": "a", "deleted": True})
    asked = writers.avro("request", {"request_id": "held", "candidates": [{"id": "a", "score": 1.0}]})
    with running(
        Feed(MemoryStore()).service, settings.model_copy(update={"on_store_outage": "degrade"})
    ) as worker:
        registry.freeze()
        try:
            assert ids(ask(client, page("plain", record=False))) == ["a", "b"]
            if topic == "items":
                client.send(client.topics.items, takedown)
            else:
                client.send(client.topics.candidates, asked, partition=0)
            wait_until(lambda: worker.status.not_ready == "waiting for the schema registry")
            client.send(client.topics.candidates, page("behind"), partition=0)
            client.send(client.topics.events, {"type": "mute", "user_id": "u7", "creator": "b"})
            wait_until(lambda: client.committed(client.topics.events) == 1)
            assert metric(worker, "registry_down") == 1
            assert (client.committed(client.topics.items), client.committed(client.topics.candidates)) == (
                0,
                1,
            )
            assert (client.count(client.topics.slates), client.count(client.topics.dead_letter)) == (1, 0)
        finally:
            registry.thaw()
        slates = [
            writers.avro_slate(each.value) if each.value[0] == 0 else each.body
            for each in client.slates(1 if topic == "items" else 2)
        ]
        assert (worker.status.not_ready, metric(worker, "registry_down")) == (None, 0)
    expected = {"behind": ["c", "d"]} if topic == "items" else {"held": ["a"], "behind": ["a", "c"]}
    assert {slate["request_id"]: ids(slate) for slate in slates} == expected


def test_a_recording_of_avro_topics_replays_as_served(
    client, settings, registry, writers, empty_redis, tmp_path
):
    request = {
        "request_id": "r",
        "user_id": "u",
        "candidates": [{"id": "a", "score": 1}, {"id": "b", "score": 2}],
    }
    with closing(RedisStore(empty_redis)) as store, running(Service(store, load_rules(None)), settings):
        client.send(client.topics.candidates, writers.avro("request", request), key=b"u")
        client.slates(1)
    flags = ["--brokers", settings.brokers, "--topic-prefix", settings.topic_prefix]
    flags += ["--schema-registry", registry.url, "--since", "1h"]
    recorded = feedrank("record", str(tmp_path / "out"), *flags, redis_url=empty_redis)
    assert "a replay gives 1 of 1 slate exactly as served" in recorded.stdout, recorded.stderr
