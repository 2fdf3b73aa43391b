"""The mapping on topics."""

import itertools
import json

import msgpack
import pytest

from feedrank.messages import MAX_MESSAGE_BYTES, BadInput
from feedrank.messages.item import withdrawal_in
from feedrank.worker import running
from feedrank.worker.reading import event_records
from feedrank.worker.reading.item_keys import item_ids
from feedrank.worker.reading.mapped_scan import event_scan, item_scan
from tests.state.scenario import feedrank
from tests.worker.client import JSON, wait_until
from tests.worker.conftest import fresh_settings
from tests.worker.echo_service import click
from tests.worker.process import WorkerProcess
from tests.worker.test_backlogs import metric, slowed

MAPPING = """
items: {envelope: debezium, fields: {id: video_id, deleted: review.removed}}
events: {fields: {type: meta.action}, types: {view: impression, block: mute, 7: dismiss, ping: ignore}}
requests: {fields: {request_id: rid, candidates: results}, candidate_fields: {id: video_id, score: p}}
"""
ENCODERS = [msgpack.packb, lambda row: json.dumps(row).encode()]


def change(op, **row):
    return {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row}


def act(action, **fields):
    return {"meta": {"action": action}, "user_id": "u", "item_id": "a", "creator": "c", **fields}


@pytest.fixture
def reader(with_mapping):
    return with_mapping(fresh_settings("unused"), MAPPING).open_reader()


@pytest.fixture
def settings(kafka_brokers, with_mapping):
    return with_mapping(fresh_settings(kafka_brokers), MAPPING)


def test_the_scan_finds_exactly_the_withdrawals_that_a_whole_reading_does(reader):
    flags = [True, "yes", 1, False, "false", 0, None]
    rows = [{"video_id": 1, "title": "deleted"}]
    for flag in flags:
        rows += [
            {"review": {"removed": flag}},
            {"review.removed": flag},
            {"deleted": flag},
            {"__deleted": flag},
        ]
    messages = [*rows, *(change(op, **row) for op, row in itertools.product("crud", rows))]
    messages += [{"schema": {"type": "struct"}, "payload": each} for each in messages]
    scan, verdicts = item_scan(reader.mapping.items), set()
    for message, encode in itertools.product(messages, ENCODERS):
        is_withdrawal = withdrawal_in(*reader.message(msgpack.packb(message), (), "items"), 0) is not None
        assert scan(encode(message)) == is_withdrawal, message
        verdicts.add(is_withdrawal)
    assert verdicts == {True, False}
    assert all(map(scan, [None, b"\0\0\0\0\1avro", b'\xef\xbb\xbf{"op": "d"}', b'{"n": NaN}']))


@pytest.mark.parametrize("encode", ENCODERS)
def test_the_scan_knows_events_by_their_mapped_type(reader, encode):
    scan = event_scan(reader.mapping.events)
    assert all(scan(encode(each)) for each in (act("Block "), act(7), act("forget"), {"type": "mute"}))
    assert not any(scan(encode(each)) for each in (act("view"), act("ping"), act("sneeze"), click("a")))


@pytest.mark.parametrize(
    "key",
    [
        b'{"shop": 1, "video_id": 7}',
        b'{"id": 3, "video_id": "7"}',
        b'{"schema": {}, "payload": {"shop": 1, "video_id": 7}}',
        b"Struct{shop=1,video_id=7}",
        msgpack.packb({"shop": 1, "video_id": 7}),
        b"7",
    ],
)
def test_a_tombstones_key_has_the_mappings_name_for_the_id(reader, key):
    assert item_ids(key, (), reader) == ["7"]


def test_a_debezium_key_of_other_columns_withdraws_no_item_of_that_number(reader):
    with pytest.raises(BadInput, match="lacks `video_id`"):
        item_ids(b'{"id": 3}', (), reader)


def test_mapped_takedowns_and_mutes_pass_a_flood(client, service, settings):
    for method in ("apply_events", "apply_items"):
        slowed(service, method, 0.1)
    with running(service, settings.model_copy(update={"max_batch": 8})):
        client.send(client.topics.events, *[act("view")] * 3000, act("block"), partition=0)
        urgent = change("d", video_id="x"), change("u", video_id="y", review={"removed": "t"})
        client.send(
            client.topics.items, *(change("c", video_id=n) for n in range(3000)), *urgent, partition=0
        )
        wait_until(lambda: {"x", "y"} == {item.id for item in service.seen("item") if item.fields["deleted"]})
        wait_until(lambda: "mute" in {event.type for event in service.seen("event")})
        assert len(service.applied) < 3000


def test_a_refused_row_still_withdraws_and_its_letter_is_the_original(client, service, settings):
    removed = {"review": {"removed": True}}
    rows = [
        change("u", video_id="bad", embedding="none", **removed),
        change("u", video_id="huge", text="x" * MAX_MESSAGE_BYTES, **removed),
        change("d", title="no id"),
    ]
    values = [json.dumps(row).encode() for row in rows]
    client.send(client.topics.items, *values, headers=JSON, key=b'{"shop": 1, "video_id": "keyed"}')
    with running(service, settings):
        letters = client.dead_letters(3)
    withdrawn = {item.id for item in service.seen("item") if item.fields == {"id": item.id, "deleted": True}}
    assert withdrawn == {"bad", "huge", "keyed"}
    assert [(each.value, each.note("format")) for each in letters] == [(value, "json") for value in values]


def test_an_error_answer_has_the_mapped_request_id(client, worker):
    requests = [
        {"rid": "size", "results": [], "size": -1},
        {"rid": "columns", "results": {"video_id": ["a"], "p": []}},
        {"rid": "huge", "results": [{"video_id": "x" * MAX_MESSAGE_BYTES}]},
    ]
    client.send(client.topics.candidates, *requests, key=b"k")
    client.send(client.topics.candidates, *map(json.dumps, requests), key=b"k", headers=JSON)
    answers = client.slates(6)
    bodies = [each.body for each in answers[:3]] + [json.loads(each.value) for each in answers[3:]]
    assert [each["request_id"] for each in bodies if each["error"]] == ["size", "columns", "huge"] * 2


def test_unknown_events_are_counted_and_only_the_first_of_each_type_is_kept(
    client, service, settings, worker, monkeypatch
):
    monkeypatch.setattr(event_records, "MOST_TYPES", 3)
    events = [act("ping"), act("ping", item_id=[1]), act("mutee"), act("hover", creator={}), act(8)] * 100
    events += [*(act(f"type {n}") for n in range(50)), act("view", user_id=None), act("view")]
    client.send(client.topics.events, *events, partition=0, key=b"k")
    wait_until(lambda: client.committed(client.topics.events) == len(events))
    assert [each.body["meta"]["action"] for each in client.dead_letters(4)] == ["mutee", "hover", 8, "view"]
    assert client.count(client.topics.dead_letter) == 4
    assert [metric(worker, "unused_events_total", cause=each) for each in ("ignored", "unknown")] == [
        200,
        350,
    ]
    assert [event.type for event in service.seen("event")] == ["impression"]


def test_a_letter_is_applied_once_the_mapping_knows_its_type(client, service, settings, with_mapping):
    client.send(client.topics.events, act("hide"))
    with running(service, settings):
        client.dead_letters(1)
    with running(service, with_mapping(settings, MAPPING.replace("block", "hide"))):
        feedrank(
            "dead-letters", "replay", "--all", brokers=settings.brokers, topic_prefix=settings.topic_prefix
        )
        wait_until(lambda: [event.type for event in service.seen("event")] == ["mute"])


def test_a_framed_record_without_a_registry_says_what_to_set(client, worker):
    client.send(client.topics.items, b"\0\0\0\0\1\2a")
    assert client.dead_letters(1)[0].note("error").endswith("set --schema-registry")


def test_a_bad_mapping_or_a_registry_that_is_away_stops_the_start(settings, redis_url, tmp_path, stand_in):
    (tmp_path / "bad.yaml").write_text("events:\n  fields: {typ: action}\n")
    stand_in.fault = 503, b""
    for flags, text in [
        (["--mapping", "bad.yaml"], "bad.yaml:2:12"),
        (["--mapping", "absent.yaml"], "absent.yaml"),
        (["--schema-registry", stand_in.url], f"{stand_in.url} answers with HTTP status 503"),
    ]:
        with WorkerProcess(settings, redis_url, tmp_path, *flags) as process:
            assert process.wait(120) == 1
        [line] = process.log.read_text().splitlines()
        assert text in line
