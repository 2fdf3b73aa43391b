import json
import random
from pathlib import Path

import msgpack
import pytest

from feedrank.formats.mapping import load_mapping
from feedrank.messages import BadInput, decode_item, decode_request
from feedrank.messages.item import withdrawal_in
from feedrank.rules import RulesError


def mapping(text):
    Path("mapping.yaml").write_text(text)
    return load_mapping(Path("mapping.yaml"))


ROW = {"video_id": 7, "title": "a", "updated_at": 5}


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        ({"op": "u", "before": None, "after": ROW | {"title": None}}, {"id": 7, "title": None}),
        ({"op": "c", "after": ROW}, {"id": 7, "title": "a", "deleted": False}),
        ({"op": "c", "after": ROW | {"deleted": 1}}, {"id": 7, "title": "a", "deleted": True}),
        ({"op": "d", "before": ROW, "after": None}, {"id": 7, "deleted": True}),
        ({"schema": {}, "payload": {"op": "d", "before": ROW}}, {"id": 7, "deleted": True}),
        (ROW | {"__deleted": "true"}, {"id": 7, "deleted": True}),
        (ROW | {"__deleted": "false"}, {"id": 7, "title": "a"}),
    ],
)
def test_debezium(message, fields):
    items = mapping("items: {envelope: debezium, fields: {id: video_id}}").items
    for data, format in ((json.dumps(message).encode(), "json"), (msgpack.packb(message), "msgpack")):
        update = decode_item(*items(data, format), 100)
        assert update.fields == fields and (update.updated_at is None) == ("title" not in fields)


@pytest.mark.parametrize("before", [None, {"id": 3}])
def test_a_delete_without_our_id_names_no_other_item(before):
    items = mapping("items: {envelope: debezium, fields: {id: video_id}}").items
    data, _ = items(msgpack.packb({"op": "d", "before": before}), "msgpack")
    assert msgpack.unpackb(data) == {"id": None, "deleted": True}


def test_renaming_packed_candidates_agrees_with_renaming_them_one_by_one():
    names, draw = {"id": "v", "score": "a_long_name_for_a_score", "creator": "id"}, random.Random(0)
    requests = mapping(json.dumps({"requests": {"candidate_fields": names}})).requests
    for _ in range(200):
        keys = [
            *names.values(),
            *draw.sample(["score", "payload", "é", *map(str, range(20))], draw.randrange(20)),
        ]
        draw.shuffle(keys)
        sent = [
            {key: draw.choice(["x" * 40, 2.5, None, [1, {"v": 2}]]) for key in keys}
            for _ in range(draw.randrange(20))
        ]
        expected = [
            {k: v for k, v in each.items() if k not in names.values()}
            | {ours: each[theirs] for ours, theirs in names.items()}
            for each in sent
        ]
        for form in (sent, {key: [each[key] for each in sent] for key in keys}):
            data, _ = requests(msgpack.packb({"request_id": 1, "candidates": form}), "msgpack")
            assert msgpack.unpackb(data)["candidates"] == expected


@pytest.mark.parametrize(
    ("candidates", "cause"),
    [
        ({"id": [1, 2], "score": [1]}, "differ in length"),
        ({"id": 1}, "must be a list"),
        ({"id": [1] * 10_001}, "over the limit"),
    ],
)
def test_columns_that_do_not_fit_are_refused(candidates, cause):
    with pytest.raises(BadInput, match=cause):
        decode_request(msgpack.packb({"request_id": 1, "candidates": candidates}), "msgpack", 0)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("item: {}", "1:1: unknown key item: did you mean items?"),
        ("items: {fields: {video_id: id}}", "1:18: .* write id: video_id"),
        ("events: {fields: {action: type}}", "write type: action"),
        ("events: {fields: {usr_id: u}}", "did you mean user_id?"),
        ("events: {types: {view: impresion}}", "did you mean impression?"),
        ("items: {fields: {craetor: author}}", "did you mean creator?"),
        ("items: {defaults: {nsfw: false}}", "would also overwrite"),
        ("timezone: Oslo", "Europe/Oslo"),
    ],
)
def test_a_mapping_is_checked(text, problem):
    with pytest.raises(RulesError, match=problem):
        mapping(text)


@pytest.mark.parametrize("fault", ['"\\ud83d"', str(2**70)])
@pytest.mark.parametrize(("text", "name"), [("{}", "id"), ("items: {fields: {id: video_id}}", "video_id")])
def test_a_row_that_is_refused_for_one_value_still_withdraws(text, name, fault):
    row = mapping(text).items(f'{{"{name}": "a", "deleted": true, "title": {fault}}}'.encode(), "json")
    assert withdrawal_in(*row, 0).id == "a"
    with pytest.raises(BadInput):
        decode_item(*row, 0)


@pytest.mark.parametrize(
    ("zone", "dates"),
    [("America/New_York", {"expires_at": "9999-12-31"}), ("Europe/Oslo", {"published_at": "0001-01-01"})],
)
def test_a_databases_first_and_last_dates_are_placed_in_the_zone(zone, dates):
    row = mapping(f"timezone: {zone}").items(
        json.dumps({"id": "a", "deleted": True} | dates).encode(), "json"
    )
    assert decode_item(*row, 0).fields["deleted"] is True
