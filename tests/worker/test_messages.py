"""What comes out of the worker for each kind of record that goes in."""

import json

import msgpack
import pytest
from confluent_kafka import Producer

from feedrank.formats.records import format_of
from feedrank.worker import running
from tests.worker.client import JSON, kcat, wait_until
from tests.worker.echo_service import click, request


def test_an_answer_has_the_key_and_headers_of_its_request(client, worker):
    headers = [("trace", b"\xff\x00"), ("empty", None), ("trace", b"again")]
    client.send(client.topics.candidates, request(42), key=b"\xfeuser", headers=headers)
    [slate] = client.slates(1)
    assert (slate.key, slate.headers, slate.body["request_id"]) == (b"\xfeuser", headers, 42)


def test_no_header_that_describes_the_request_comes_back_but_a_dead_letter_keeps_them(client, worker):
    kept = [("kafka_correlationId", b"1"), ("traceparent", b"t"), ("__Key_TypeId__", b"Key"), ("mine", b"m")]
    about_body = [("__TypeId__", b"com.shop.Request"), ("Content-Length", b"9"), ("ce_type", b"request")]
    headers = [*about_body, *kept, ("content-type", b"application/vnd.shop.request")]
    client.send(client.topics.candidates, request(1), request(2, size=-1), headers=headers)
    assert [answer.headers for answer in client.slates(2)] == [kept, kept]
    assert client.dead_letters(1)[0].headers[: len(headers)] == headers


def test_answers_are_partitioned_as_the_java_client_would(client, worker):
    keys = [f"user-{number}".encode() for number in range(30)]
    java_like = Producer({**client.config, "partitioner": "murmur2_random"})
    expected = {}
    for key in keys:
        java_like.produce(
            client.topics.candidates,
            msgpack.packb(request("r")),
            key,
            on_delivery=lambda _, record: expected.update({record.key(): record.partition()}),
        )
    java_like.flush(30)
    assert {slate.key: slate.partition for slate in client.slates(len(keys))} == expected


@pytest.mark.parametrize(
    ("headers", "default", "expected"),
    [
        ([], "json", "json"),
        ([("Content-Type", b"Application/JSON; charset=utf-8")], "msgpack", "json"),
        ([("content-type", b"application/x-msgpack")], "json", "msgpack"),
        ([("content-type", b"application/octet-stream")], "json", "json"),
        ([("content-type", None)], "msgpack", "msgpack"),
    ],
)
def test_a_content_type_header_comes_before_the_default_format(headers, default, expected):
    assert format_of(headers, default) == expected


def test_json_can_be_the_default_format(client, service, settings):
    with running(service, settings.model_copy(update={"format": "json"})):
        client.send(client.topics.candidates, json.dumps(request("r")).encode())
        assert json.loads(client.slates(1)[0].value)["request_id"] == "r"


def test_now_is_the_timestamp_of_the_record(client, service, worker):
    client.send(client.topics.candidates, request("r"), timestamp=1_700_000_000_500)
    client.slates(1)
    assert service.seen("request")[0].now == 1_700_000_000.5


def test_a_dead_letter_has_the_bytes_the_cause_and_the_origin(client, worker):
    headers = [("trace", b"t"), ("feedrank-dead-cause", b"from an earlier try")]
    client.send(
        client.topics.candidates, request("first"), b"\xc1junk", key=b"k", headers=headers, partition=1
    )
    [letter] = client.dead_letters(1)
    assert (letter.key, letter.value, letter.headers[0]) == (b"k", b"\xc1junk", ("trace", b"t"))
    assert [value for name, value in letter.headers if name == "feedrank-dead-cause"] == [b"undecodable"]
    origin = [letter.note(name) for name in ("topic", "partition", "offset", "cut")]
    assert origin == [client.topics.candidates, "1", "1", None]
    assert "MessagePack" in letter.note("error")


def test_a_refused_request_with_a_readable_id_also_gets_an_error_answer(client, worker):
    sent = b'{"request_id": 7, "candidates": "none"}'
    client.send(client.topics.candidates, sent, key=b"k", headers=JSON)
    [answer], [letter] = client.slates(1), client.dead_letters(1)
    assert (answer.key, answer.headers, letter.value) == (b"k", JSON, sent)
    assert json.loads(answer.value) == {"request_id": 7, "items": [], "error": letter.note("error")}


def test_an_expired_request_is_answered_but_not_kept(client, worker):
    client.send(client.topics.candidates, request("late", context={"refuse": "expired"}))
    assert client.slates(1)[0].body == {"request_id": "late", "items": [], "error": "refused as expired"}
    wait_until(lambda: client.committed(client.topics.candidates) == 1)
    assert client.count(client.topics.dead_letter) == 0


def test_a_tombstone_withdraws_an_item_and_is_a_dead_letter_anywhere_else(client, service, worker):
    for topic in (client.topics.items, client.topics.events, client.topics.candidates):
        client.send(topic, None, key=b"q1")
    letters = client.dead_letters(2)
    assert {(each.note("topic"), each.value) for each in letters} == {
        (client.topics.events, None),
        (client.topics.candidates, None),
    }
    wait_until(lambda: service.seen("item"))
    assert service.seen("item")[0].fields == {"id": "q1", "deleted": True}


def test_bad_items_and_events_are_dead_letters_and_their_neighbours_are_applied(client, service, settings):
    client.send(client.topics.items, {"id": "a"}, {"no": "id"}, {"id": "b"}, partition=0)
    client.send(client.topics.events, click("a"), {"type": "sneeze"}, click("b"), partition=0)
    with running(service, settings):
        assert [each.body for each in client.dead_letters(2)] in (
            [{"no": "id"}, {"type": "sneeze"}],
            [{"type": "sneeze"}, {"no": "id"}],
        )
    assert [item.id for item in service.seen("item")] == ["a", "b"]
    assert [event.subject for event in service.seen("event")] == ["a", "b"]
    assert client.count(client.topics.slates) == 0


def test_a_request_that_trips_a_bug_is_set_aside_and_its_batch_is_served(client, service, settings):
    requests = [request(number, context={"crash": number == 4}) for number in range(10)]
    client.send(client.topics.candidates, *requests, key=b"k")
    with running(service, settings):
        answers = [each.body for each in client.slates(10)]
        [letter] = client.dead_letters(1)
    assert [(each["request_id"], "error" in each) for each in answers] == [(n, n == 4) for n in range(10)]
    assert (letter.note("cause"), letter.body) == ("internal", requests[4])


def test_aborted_transactions_are_not_read_and_their_gaps_are_committed(client, service, settings):
    producer = Producer({**client.config, "transactional.id": settings.group})
    producer.init_transactions(60)
    for name, end in (("aborted", producer.abort_transaction), ("kept", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(client.topics.events, msgpack.packb(click(name)), partition=0)
        producer.produce(client.topics.candidates, msgpack.packb(request(name)), partition=0)
        producer.flush(30)
        end(30)
    with running(service, settings):
        assert client.slates(1)[0].body["request_id"] == "kept"
        wait_until(lambda: client.committed(client.topics.candidates) == 4)
    assert [event.subject for event in service.seen("event")] == ["kept"]


def test_every_compression_is_read(client, worker):
    codecs = {"gzip", "snappy", "lz4", "zstd"}
    for codec in codecs:
        producer = Producer({**client.config, "compression.type": codec})
        producer.produce(client.topics.candidates, msgpack.packb(request(codec, surface="x" * 5000)))
        producer.flush(30)
    assert {slate.body["request_id"] for slate in client.slates(4)} == codecs


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_a_header_name_that_is_not_utf8_stops_nothing(client, service, settings, codec):
    topic = client.topics.candidates
    client.send(topic, request(0), key=b"k", partition=0)
    flags = ["-P", "-b", settings.brokers, "-t", topic, "-p", "0", "-k", "k", "-z", codec]
    lines = "\n".join(json.dumps(request(number, surface="x" * 500)) for number in (1, 2))
    kcat([*flags, "-H", "content-type=application/json", "-H", b"tr\xffce=t"], lines.encode())
    client.send(topic, request(3), key=b"k", partition=0)
    with running(service, settings):
        assert client.slates(4)[1].headers == [*JSON, ("tr\\xffce", b"t")]
    assert [each.request_id for each in service.seen("request")] == [0, 1, 2, 3]
    assert client.committed(topic) == 4
