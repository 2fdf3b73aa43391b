"""From Avro and Protobuf to our messages, with a registry but no Kafka."""

import json
import random
import time
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import msgpack
import pytest

from feedrank.formats.registry.own_schemas import own_schema
from feedrank.messages import BadInput, Slate, decode_item, decode_request, error_answer, pack
from feedrank.messages.event import EVENT_FIELDS
from feedrank.messages.request import REQUEST_FIELDS
from feedrank.messages.slate import SlateItem
from feedrank.worker.reading.item_keys import item_ids
from tests.worker.schemas.writers import array, logical, proto, proto_classes, record, shipped_class

JSON_SCHEMA = "http://json-schema.org/draft-07/schema#"
NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)
VIDEO = proto("""
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "author.proto";
message Unused {}
message Catalogue {
  message Video {
    enum State { ACTIVE = 0; BLOCKED = 1; }
    int64 video_id = 1;
    Author author = 2;
    bool deleted = 3;
    optional int32 stock = 4;
    State state = 5;
    google.protobuf.Timestamp posted = 6;
    google.protobuf.BoolValue nsfw = 7;
    map<string, float> topics = 8;
    repeated float embedding = 9;
    oneof price { double dollars = 10; string note = 11; }
  }
}""")
AUTHOR = (("author.proto", proto("package shop; message Author { string id = 1; }")),)
VIDEO_NAMES = "items: {fields: {id: video_id, creator: author.id, published_at: posted}}"


def read(reader, value, kind, headers=()):
    data, format = reader.message(value, headers, kind)
    assert format == "msgpack"
    return msgpack.unpackb(data, timestamp=3)


def update(reader, value):
    return decode_item(*reader.message(value, (), "items"), time.time()).fields


def test_avro_logical_types_unions_and_enums_become_plain_values(writers, open_reader):
    schema = record(
        "Video",
        video_id=logical("string", "uuid"),
        price=logical("bytes", "decimal", precision=9, scale=2),
        posted=["null", logical("long", "timestamp-millis")],
        updated_at=logical("long", "local-timestamp-micros"),
        seen_at=logical("long", "timestamp-nanos"),
        expires_at=logical("long", "timestamp-millis"),
        day=logical("int", "date"),
        state={"type": "enum", "name": "State", "symbols": ["LIVE", "BLOCKED"]},
        author=["null", "string", record("Author", id="long")],
    )
    video = {
        "video_id": uuid.UUID(int=7),
        "price": Decimal("12.50"),
        "posted": NOON,
        "updated_at": int(NOON.timestamp()) * 10**6,
        "seen_at": int(NOON.timestamp()) * 10**9,
        "expires_at": 2**63 - 1,
        "day": date(2027, 1, 2),
        "state": "BLOCKED",
        "author": {"id": 2**60 + 1},
    }
    item = read(open_reader(f"timezone: Europe/Oslo\n{VIDEO_NAMES}"), writers.avro(schema, video), "items")
    assert item.pop("expires_at").year == 9999
    assert item == {
        "id": str(uuid.UUID(int=7)),
        "price": 12.5,
        "published_at": NOON,
        "updated_at": NOON.replace(hour=11).timestamp(),
        "seen_at": NOON,
        "day": "2027-01-02",
        "state": "BLOCKED",
        "author": {"id": 2**60 + 1},
        "creator": 2**60 + 1,
    }


def test_an_avro_null_clears_nothing_unless_it_is_in_a_whole_row(writers, open_reader):
    row = record("Row", id="string", nsfw=["null", "boolean"], review=record("Review", by=["null", "string"]))
    value = writers.avro(row, {"id": "a", "nsfw": None, "review": {"by": None}})
    assert update(open_reader("items: {fields: {reviewer: review.by}}"), value) == {"id": "a"}
    assert update(open_reader("items: {envelope: debezium}"), value)["nsfw"] is None


def test_debeziums_own_types_are_dates_and_numbers(writers, open_reader):
    decimal = record("Decimal", scale="int", value="bytes") | {
        "connect.name": "io.debezium.data.VariableScaleDecimal"
    }
    row = record(
        "Value", id="int", expires_at={"type": "int", "connect.name": "io.debezium.time.Date"}, price=decimal
    )
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    after = {"id": 1, "expires_at": 20820, "price": {"scale": 1, "value": (-125).to_bytes(2, signed=True)}}
    value = writers.avro(envelope, {"before": None, "after": after, "op": "u"})
    item = update(open_reader("items: {envelope: debezium}"), value)
    assert item == {"id": 1, "expires_at": "2027-01-02", "price": -12.5}


def test_avro_references_are_followed_also_from_a_union_of_records(writers, open_reader):
    names = {
        name: json.dumps(record(name, type="string", **{name.lower(): "int"})) for name in ("Seen", "Bought")
    }
    references = [writers.reference(name, text, "AVRO") for name, text in names.items()]
    outer = writers.prefix(json.dumps(record("Outer", inner="Seen")), "AVRO", references[:1])
    union = writers.prefix('["Seen", "Bought"]', "AVRO", references)
    reader = open_reader()
    assert read(reader, outer + b"\2a\6", "events") == {"inner": {"type": "a", "seen": 3}}
    assert read(reader, union + b"\2\2a\6", "events") == {"type": "a", "bought": 3}


@pytest.mark.parametrize("registered_as", ["text", "descriptor"])
def test_protobuf_with_imports_and_nested_messages_sets_only_what_was_sent(
    writers, open_reader, registered_as, caplog
):
    video = proto_classes(VIDEO, AUTHOR)["shop.Catalogue"].Video
    if registered_as == "text":
        start = writers.prefix(VIDEO, references=[writers.reference(*AUTHOR[0], "PROTOBUF")]) + b"\4\2\0"
    else:
        start = writers.protobuf(video, {})
    reader = open_reader(VIDEO_NAMES)
    assert update(reader, start + video(video_id=7).SerializeToString()) == {"id": 7}
    whole = video(
        video_id=2**60 + 1, author={"id": "c"}, deleted=True, stock=0, state=1, posted=NOON,
        nsfw={"value": False}, topics={"tech": 0.5}, embedding=[1, 2], dollars=0,
    )  # fmt: skip
    assert read(reader, start + whole.SerializeToString(), "items") == {
        "id": 2**60 + 1, "author": {"id": "c"}, "creator": "c", "deleted": True, "stock": 0,
        "state": "BLOCKED", "published_at": NOON, "nsfw": False, "topics": {"tech": 0.5},
        "embedding": [1, 2], "dollars": 0,
    }  # fmt: skip
    [warning] = [each for each in caplog.messages if "optional" in each]
    assert "video_id, deleted, state;" in warning


def test_a_map_that_a_registry_spells_out_is_a_map(writers, open_reader):
    entry = "message TopicsEntry {\n option map_entry = true;\n string key = 1; float value = 2; }"
    start = writers.prefix(proto(f"message A {{ repeated TopicsEntry topics = 1; {entry} }}"))
    message = proto_classes(proto("message A { map<string, float> topics = 1; }"))["A"](topics={"x": 2})
    assert read(open_reader(), start + b"\0" + message.SerializeToString(), "items") == {"topics": {"x": 2}}


def test_protobuf_types_that_registries_take_as_given_need_no_reference(writers, open_reader):
    imports = 'import "confluent/type/decimal.proto"; import "google/type/date.proto";'
    start = writers.prefix(
        proto(imports + "message A { confluent.type.Decimal p = 1; google.type.Date d = 2; }")
    )
    price, day = b"\x0a\x01\x7d\x18\x01", b"\x08\xeb\x0f\x10\x01\x18\x02"
    value = start + b"\0\x0a\x05" + price + b"\x12\x07" + day
    assert read(open_reader(), value, "items") == {"p": 12.5, "d": "2027-01-02"}


def test_a_protobuf_candidate_without_a_score_has_none(writers, open_reader):
    candidates = [{"id": "a"}, {"id": "b", "score": 0}]
    value = writers.protobuf("request", {"request_id": "r", "candidates": candidates, "record": False})
    request = decode_request(*open_reader().message(value, (), "requests"), 0)
    assert (str(request.candidates.scores.tolist()), request.record, request.personalize) == (
        "[nan, 0.0]",
        False,
        True,
    )


def test_the_first_value_of_an_events_enum_is_its_type(writers, open_reader):
    text = proto("message Act { enum Kind { VIEW = 0; BUY = 1; } Kind action = 1; string user_id = 2; }")
    write = writers.protobuf_writer(proto_classes(text)["Act"])
    reader = open_reader("events: {fields: {type: action}, types: {view: impression, buy: purchase}}")
    types = [
        read(reader, write({"action": each, "user_id": "u"}), "events")["type"] for each in ("VIEW", "BUY")
    ]
    assert types == ["impression", "purchase"]


@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_our_item_schema_has_attributes_whose_null_clears_a_field(writers, open_reader, format):
    item = {"id": "a", "deleted": False, "attributes": {"nsfw": True, "creator": None, "topics": {"x": 0.5}}}
    fields = update(open_reader(), getattr(writers, format)("item", item))
    assert fields == {"id": "a", "deleted": False, "nsfw": True, "creator": None, "topics": {"x": 0.5}}


@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_an_answer_reads_back_as_it_was(writers, open_reader, format):
    payloads = ["text", b"\xff", {"any": [1]}, None]
    items = [SlateItem(f"i{n}", n + 1, n + 1, 0.0, "ranked", None, each) for n, each in enumerate(payloads)]
    items.append(SlateItem("pin", 5, None, None, "pinned", 0.5, explain={"rule": None}))
    unmet = [{"rule": "r", "reason": "why"}]
    full = Slate(
        "r", "u", "s", "home", 2, "v", ("a/b",), items, unmet, {"muted": 1}, {"n": 2}, {"x": 1}, True
    )
    reader, request = (
        open_reader(),
        getattr(writers, format)("request", {"request_id": "r", "candidates": []}),
    )
    for packed in (
        pack(full),
        pack(Slate("r", None, None, None, 1, "v", (), [], [], {}, {})),
        error_answer("r", "no"),
    ):
        assert read(reader, reader.answer_format(request, ()).encode(packed), "slates") == msgpack.unpackb(
            packed
        )


def test_our_schemas_have_every_field_of_our_messages():
    for name, fields in {
        "request": REQUEST_FIELDS,
        "event": EVENT_FIELDS,
        "slate": Slate.__struct_fields__,
    }.items():
        in_avro = {each["name"] for each in json.loads(own_schema(name, "avro"))["fields"]}
        assert in_avro == set(shipped_class(name).DESCRIPTOR.fields_by_name)
        assert {each.removesuffix("_json") for each in in_avro} - {"error"} == set(fields)


def test_a_framed_key_names_its_item(writers, open_reader):
    composite = writers.avro(record("Key", tenant="int", video_id="string"), {"tenant": 1, "video_id": "v7"})
    in_protobuf = writers.protobuf(proto_classes(proto("message Key { int64 k = 1; }"))["Key"], {"k": 2**40})
    reader = open_reader(VIDEO_NAMES)
    keys = [
        composite,
        in_protobuf,
        writers.avro({"type": "string"}, "plain"),
        (20_000_000_000_000).to_bytes(8),
    ]
    assert [item_ids(key, (), reader) for key in keys] == [
        ["v7"],
        [str(2**40)],
        ["plain"],
        ["20000000000000"],
    ]
    eight_bytes = writers.avro({"type": "string"}, "ab")
    assert item_ids(eight_bytes, (), reader) == ["ab", str(int.from_bytes(eight_bytes))]
    with pytest.raises(BadInput, match="needs one field"):
        item_ids(composite, (), open_reader())


def test_what_cannot_be_read_is_refused_with_its_cause(writers, open_reader):
    avro, protobuf = writers.avro("item", {"id": "a"}), writers.protobuf("item", {"id": "a"})
    problems = {
        b"\0\0\x0f\0\0x": "cannot get schema 983040 from the registry: it is not there",
        avro[:-1]: "not valid Avro",
        avro + b"xx": "2 bytes are left over",
        protobuf[:-1]: "not valid Protobuf",
        protobuf[:5] + b"\2\x08": "name no message",
        writers.avro({"type": "string"}, "a"): "not of a record",
        writers.prefix(json.dumps({"$schema": JSON_SCHEMA}), "JSON") + b"{}": "only AVRO and PROTOBUF",
        writers.prefix(proto("message A { Nowhere a = 1; }")) + b"\0": '"Nowhere" is not defined',
    }
    reader = open_reader()
    for value, text in problems.items():
        with pytest.raises(BadInput, match=text):
            reader.message(value, (), "items")


def test_damaged_records_are_bad_input_and_never_an_internal_error(writers, open_reader):
    request = {"request_id": "r", "context": {"a": [1.5]}, "candidates": [{"id": "a", "score": 1.0}]}
    nested = writers.prefix(json.dumps(record("Chain", next=["null", "Chain"], more=array("int"))), "AVRO")
    samples = [writers.avro("request", request), writers.protobuf("request", request), nested + b"\2" * 999]
    reader, chance, refused = open_reader("requests: {candidate_fields: {score: p}}"), random.Random(0), 0
    for _ in range(3000):
        damaged = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(5, len(damaged))] = chance.randrange(256)
        try:
            reader.message(bytes(damaged), (), "requests")
        except BadInput:
            refused += 1
    assert 1000 < refused < 3000
