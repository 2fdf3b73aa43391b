"""What must never change a slate, tried on seeded random traffic."""

import json
import random

import msgspec
import pyarrow
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

from feedrank import Reranker
from feedrank.cli import app
from feedrank.messages import decode_event, decode_item, decode_request, pack
from feedrank.messages.times import time_text
from feedrank.rules import parse_rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.engine.feed import DAY, NOW

RULES = """
version: 1
size: 5
timezone: UTC
scores: {per: source}
diversity: {method: xquad, mmr: 0.2, window: 3}
novelty: {seen: {}, served: {}, creator: {}}
freshness: {half_life: 2d}
rules:
  - {name: nsfw, type: exclude, where: {review.nsfw: true}, when: {adult: false}}
  - {name: old, type: exclude, where: {age: {gt: 9d}, topics: {not: "editor's pick"}}}
  - {name: blocked, type: exclude, where: {region: {context: blocked}}}
  - {name: ads, type: pin, where: {source: ads}, position: 2, only: true, every_page: true}
  - {name: shelf, type: quota, per: shelf, max: 2, over: session}
  - {name: cheap, type: quota, where: {price: {lte: 4.1}}, min: 2}
  - {name: verified, type: boost, where: {verified: true}, factor: 1.5}
"""
TOPICS = ["sport", "café", "editor's pick", "travel"]
SEEDS = range(6)


def traffic(seed):
    """(items, events, requests), in clean spellings."""
    pick = random.Random(seed)
    items = [
        {
            "id": f"i{number}",
            "creator": f"c{pick.randrange(12)}",
            "topics": pick.sample(TOPICS, 2),
            "published_at": NOW - pick.randrange(12 * DAY),
            "embedding": [pick.randrange(-8, 9) / 4 for _ in range(4)],
            "review": {"nsfw": pick.random() < 0.2},
            "verified": pick.random() < 0.3,
            "price": pick.choice([4.1, 5.0, 19.9]),
            "shelf": pick.randrange(2, 14),
            "region": pick.choice(["north", "south", "east", "west"]),
            "source": pick.choice(["ads", "ranker", "ranker", "friends"]),
        }
        for number in range(60)
    ]
    events = [
        {
            "type": pick.choice(["click", "impression", "impression", "dismiss", "mute", "unmute"]),
            "user_id": f"u{pick.randrange(3)}",
            "item_id": f"i{pick.randrange(60)}",
            "creator": f"c{pick.randrange(12)}",
            "time": NOW - DAY + number,
        }
        for number in range(30)
    ]
    requests = [
        {
            "request_id": f"r{number}",
            "user_id": f"u{pick.randrange(3)}",
            "session_id": "s",
            "time": NOW + number,
            "context": {"adult": pick.random() < 0.5, "blocked": pick.choice(["north", "south"])},
            "intents": {"sport": 0.5, "café": 0.25, "travel": 0.25},
            "candidates": [{"id": f"i{n}", "score": pick.random()} for n in pick.sample(range(60), 40)],
        }
        for number in range(8)
    ]
    return items, events, requests


def slates(items, events, requests):
    reranker = Reranker(parse_rules(RULES), items, events)
    return [reranker.rerank(request) for request in requests]


def respelt(value, pick, key=None):
    if isinstance(value, dict):
        return {name: respelt(value[name], pick, name) for name in pick.sample(list(value), len(value))}
    if isinstance(value, list):
        return [respelt(each, pick, key) for each in value]
    if key in ("time", "published_at"):
        units = [value * 1000**power for power in range(4)]
        return pick.choice([*units, str(value), time_text(value).replace("T", " ").replace("Z", " UTC")])
    if isinstance(value, bool):
        return pick.choice(
            [int(value), *(["true", "YES", "t", "on"] if value else ["False", "no", "N", "0"])]
        )
    if key in ("price", "shelf", "embedding"):
        return pick.choice([float(value), str(value), f"{value:.3f}"])
    if key in ("topics", "region", "blocked", "source", "type"):
        return pick.choice(
            [f" {value} ", value.upper(), value.replace("é", "e\u0301").replace("'", "\u2019")]
        )
    return value


@pytest.mark.parametrize("seed", SEEDS)
def test_other_spellings_and_another_order_of_keys(seed):
    clean = slates(*traffic(seed))
    assert all(len(slate["items"]) > 1 for slate in clean)
    assert slates(*respelt(list(traffic(seed)), random.Random(seed))) == clean


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_unrelated_messages(seed):
    items, events, requests = traffic(seed)
    pick, by_user = random.Random(seed), sorted(requests, key=lambda request: request["user_id"])
    halves = [{"id": item["id"], name: value} for item in items for name, value in item.items()]
    reordered = slates(pick.sample(halves, len(halves)), pick.sample(events, len(events)), by_user)
    assert sorted(reordered, key=lambda slate: slate["request_id"]) == slates(items, events, requests)


@pytest.mark.parametrize("seed", SEEDS)
def test_inline_fields_in_place_of_the_catalogue(seed):
    items, events, requests = traffic(seed)
    fields = {item["id"]: respelt(item, random.Random(seed)) for item in items}
    inline = [each | {"candidates": [fields[c["id"]] | c for c in each["candidates"]]} for each in requests]
    assert slates([], events, inline) == slates(items, events, requests)


@pytest.mark.parametrize("seed", SEEDS)
def test_extra_candidates_that_are_excluded(seed):
    items, events, requests = traffic(seed)
    extras = [
        items[n] | {"id": f"x{n}", "score": 10.0**n, "region": ["north", "south"]} for n in range(-3, 9)
    ]
    extras += [items[0] | {"id": "gone", "score": 0.99, "deleted": 1}, {"id": "broken", "score": None}]
    padded = [each | {"candidates": each["candidates"] + extras} for each in requests]
    assert [s["items"] for s in slates(items, events, padded)] == [s["items"] for s in slates(*traffic(seed))]


@pytest.mark.parametrize("seed", SEEDS)
def test_one_batch_in_place_of_many(seed):
    (items, events, requests), later = traffic(seed), NOW + DAY
    service = Service(MemoryStore(), parse_rules(RULES))
    service.apply_items([decode_item(pack(item), "msgpack", later) for item in items])
    for event in events:
        service.apply_events([decode_event(pack(event), "msgpack", later)])
    answers = service.rerank([decode_request(pack(each), "msgpack", later) for each in requests * 2])
    assert [msgspec.msgpack.decode(each.packed) for each in answers] == slates(items, events, requests) * 2


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_files_in_place_of_messagepack(seed, form, tmp_path):
    paths = [tmp_path / f"{name}.{form}" for name in ("items", "events", "requests")]
    for path, rows in zip(paths, traffic(seed), strict=True):
        if form == "jsonl":
            path.write_text("\n".join(map(json.dumps, respelt(rows, random.Random(seed)))))
            continue
        table = pyarrow.Table.from_pylist(rows)
        narrower = {
            "price": pyarrow.float32(),
            "published_at": pyarrow.timestamp("s"),
            "verified": pyarrow.int8(),
        }
        schema = pyarrow.schema([(each.name, narrower.get(each.name, each.type)) for each in table.schema])
        parquet.write_table(table.cast(schema), path)
    (rules := tmp_path / "rules.yaml").write_text(RULES)
    arguments = ["rerank", paths[2], "--items", paths[0], "--events", paths[1], "--rules", rules]
    printed = CliRunner().invoke(app, list(map(str, arguments))).stdout
    assert list(map(json.loads, printed.splitlines())) == slates(*traffic(seed))
