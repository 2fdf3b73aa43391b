import json
import math
import struct

import msgpack
import pytest

from feedrank.messages import BadInput, decode_event, decode_item, decode_request, encode_answer, error_answer
from feedrank.messages.tombstone import ids_in_key

TEN_O_CLOCK = 1798884000


def request(**fields):
    return decode_request(msgpack.packb({"request_id": "r", "candidates": []} | fields), "msgpack", 5.0)


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-02T10:00:00Z",
        "2027-01-02t11:00:00.000+01:00",
        "2027-01-02 10:00:00z",
        TEN_O_CLOCK,
        TEN_O_CLOCK * 1000,
        float(TEN_O_CLOCK),
        str(TEN_O_CLOCK),
        msgpack.Timestamp(TEN_O_CLOCK),
    ],
)
def test_every_form_of_time(time):
    assert request(time=time).now == TEN_O_CLOCK


def test_null_means_missing():
    names = "user_id session_id time deadline surface size page context followed intents"
    names += " record personalize explain"
    decoded = request(**dict.fromkeys(names.split()))
    assert (decoded.now, decoded.owner, decoded.record, decoded.personalize, decoded.explain) == (
        5,
        None,
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"time": "2027-01-02T10:00:00"}, "has no time zone"),
        ({"time": "soon"}, "'soon' is not a time"),
        ({"time": math.nan}, "is not a time"),
        ({"time": True}, "is not a time"),
        ({"time": -5}, "between 1970 and 2100"),
        ({"deadline": []}, "`deadline`"),
        ({"size": -1}, "size"),
        ({"page": 0}, "page"),
        ({"user_id": ["u"]}, "user_id"),
        ({"intents": {"a": -1}}, "intents"),
        ({"intents": {"a": math.inf}}, "intents"),
        ({"context": "NO"}, "context"),
    ],
)
def test_a_bad_field_is_named_and_the_request_id_is_kept(fields, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        request(**fields)
    assert (refusal.value.cause, refusal.value.request_id) == ("invalid", "r")


@pytest.mark.parametrize(
    ("data", "format", "cause"),
    [
        (None, "msgpack", "empty"),
        (b"\xc1\xff garbage", "msgpack", "MessagePack"),
        (b"garbage", "msgpack", "MessagePack"),
        (b'{"request_id": "r"}', "msgpack", "looks like JSON"),
        (b"\x81\xa1k" + b"\x91" * 200_000 + b"\x00", "msgpack", "MessagePack"),
        (b"[" * 200_000, "json", "JSON"),
        (b'{"request_id": ', "json", "JSON"),
        (b'{"request_id": "\xff"}', "json", "JSON"),
    ],
    ids=range(8),
)
def test_garbage_is_undecodable(data, format, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        decode_request(data, format, 0)
    assert (refusal.value.cause, refusal.value.request_id) == ("undecodable", None)


def test_json_may_hold_nan_as_python_writes_it():
    text = json.dumps(
        {"request_id": "r", "candidates": [{"id": "a", "score": math.nan}, {"id": "b", "score": 2}]}
    )
    assert str(decode_request(text.encode(), "json", 0).candidates.scores.tolist()) == "[nan, 2.0]"


def test_answers_take_the_requests_format():
    expected = {"request_id": 7, "items": [], "error": "expired"}
    assert json.loads(encode_answer(error_answer(7, "expired"), "json")) == expected
    assert msgpack.unpackb(encode_answer(error_answer(7, "expired"), "msgpack")) == expected


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"type": "poke", "user_id": "u"}, "'poke' is not one of impression"),
        ({"type": "click", "item_id": "a"}, "needs a `user_id`"),
        ({"type": "click", "user_id": "u"}, "needs `item_id`"),
        ({"type": "mute", "user_id": "u", "item_id": "a"}, "needs `creator`"),
    ],
)
def test_a_bad_event_is_named(event, cause):
    with pytest.raises(BadInput, match=cause):
        decode_event(msgpack.packb(event), "msgpack", 0)


def test_an_embedding_is_a_list_or_float32_bytes():
    for embedding in ([0.5, -2], struct.pack("<2f", 0.5, -2)):
        item = decode_item(msgpack.packb({"id": 1, "embedding": embedding}), "msgpack", 0)
        assert item.fields["embedding"] == struct.pack("<2f", 0.5, -2)


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ({"creator": "c"}, "`id`"),
        ({"id": ""}, "cannot be empty"),
        ({"id": 1, "embedding": b"odd"}, "whole number of float32s"),
        ({"id": 1, "embedding": [0] * 4097}, "limit of 4,096"),
        ({"id": 1, "embedding": ["x"]}, "embedding"),
        ({"id": 1, "published_at": "May"}, "published_at"),
        ({"id": 1, "deleted": "maybe"}, "deleted"),
    ],
)
def test_a_bad_item_is_named(item, cause):
    with pytest.raises(BadInput, match=cause):
        decode_item(msgpack.packb(item), "msgpack", 0)


@pytest.mark.parametrize(
    ("key", "likeliest"),
    [
        (b"a", "a"),
        (b"42", "42"),
        (b"1234", "1234"),
        ("Åse 7".encode(), "Åse 7"),
        (b"a7\r\n", str(int.from_bytes(b"a7\r\n"))),
        (b"q17\r\n", "q17"),
        (b'"a"', "a"),
        (b'{"id": 7}', "7"),
        (b'{"video_id": "v1"}', "v1"),
        (b'{"tenant": 1, "id": 7}', "7"),
        (b'{"schema": {"type": "struct"}, "payload": {"id": 7}}', "7"),
        (b'{"schema": null, "payload": "a"}', "a"),
        (b"Struct{id=7}", "7"),
        ((7).to_bytes(2), "7"),
        ((10).to_bytes(4), "10"),
        ((-7).to_bytes(8, signed=True), "-7"),
        (msgpack.packb("abcd"), "abcd"),
        (msgpack.packb({"id": 70000}), "70000"),
        (bytes(range(16)), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
    ],
)
def test_a_tombstones_key_is_read_however_it_was_serialized(key, likeliest):
    assert ids_in_key(key)[0] == likeliest


@pytest.mark.parametrize("key", [None, b"", b"\0\0\0\0\1\x02a"])
def test_a_key_that_names_nothing_is_refused(key):
    with pytest.raises(BadInput, match="tombstone"):
        ids_in_key(key)
