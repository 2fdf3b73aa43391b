import gzip
import json
import struct
import time
from contextlib import closing
from pathlib import Path

import msgpack
import pytest

from feedrank.ops.recording.recording import Sample
from feedrank.ops.recording.truth import Showing, truth_from_clicks
from feedrank.rules import load_rules
from feedrank.service import Options, Service
from feedrank.state.settings import StoreSettings
from feedrank.worker import running
from tests.ops.commands import feedrank
from tests.ops.messages import candidates, write_lines
from tests.worker.client import JSON, wait_until

RULES = """
size: 3
diversity: {method: mmr, strength: 0.5}
novelty: {seen: {penalty: 0.9}, similar: {penalty: 0.5}}
freshness: {boost: 0.5, half_life: 10s}
rules: [{name: promo, type: pin, item: promo, position: 3, when: {surface: home}}]
"""


def vector(*numbers):
    return struct.pack(f"<{len(numbers)}f", *numbers)


def saved(name):
    return [
        json.loads(line) for line in gzip.decompress(Path(f"out/{name}.jsonl.gz").read_bytes()).splitlines()
    ]


def record(*flags):
    return feedrank("record", "out", "--rules", "rules.yaml", "--since", "1h", *flags)


@pytest.fixture
def feed(client, namespace):
    """A running worker. Its `serve` returns the slates."""
    Path("rules.yaml").write_text(RULES)

    def serve(*requests, **fields):
        client.send(client.topics.candidates, *requests, key="k", **fields)
        return client.slates(len(requests))

    def tell(topic, *messages):
        client.send(topic, *messages, partition=0)  # so that they keep their order
        wait_until(lambda: client.committed(topic) == client.count(topic))

    client.serve, client.tell = serve, tell
    with closing(StoreSettings().open_store()) as store:
        service = Service(store, load_rules(Path("rules.yaml")), Options(namespace=namespace))
        with running(service, client.settings):
            yield client


def test_a_recording_replays_to_the_slates_that_were_served(feed):
    twins = [{"id": id, "embedding": vector(1, 0.01 * at), "creator": id} for at, id in enumerate("abc")]
    others = [{"id": id, "embedding": vector(at, 1), "creator": id} for at, id in enumerate("defgh")]
    feed.tell(feed.topics.items, *twins, *others, {"id": "promo"}, {"id": "unrelated"})
    feed.tell(feed.topics.items, {"id": "old", "embedding": vector(0, 1)}, {"id": "h", "deleted": True})
    long_ago = {"user_id": "u", "time": time.time() - 7200}
    loaded = [
        {"type": "mute", "creator": "a", **long_ago},
        {"type": "click", "item_id": "old", **long_ago},
        {"type": "impression", "item_id": "inline", **long_ago},
    ]
    assert feedrank("load", "--events", write_lines(Path("events.jsonl"), loaded)).exit_code == 0
    field = [
        {"id": b"raw", "score": 200},
        {"id": "nan", "score": float("nan")},
        {"id": "inline", "score": 101, "embedding": vector(1, 0), "payload": {"token": b"\xff"}},
        {"id": 42, "score": 50, "published_at": msgpack.Timestamp(int(time.time()) - 30)},
        *candidates(**{id: {} for id in "abchdefg"}),
    ]
    mine = {"user_id": "u", "session_id": "s", "candidates": field}
    served = feed.serve(
        {"request_id": 1, "surface": "home", **mine},
        {"request_id": 2, **mine},
        {"request_id": 3, "candidates": field},
        timestamp=int(time.time() - 20) * 1000,
    )
    feed.tell(feed.topics.events, {"type": "dismiss", "user_id": "u", "item_id": "b"})
    feed.tell(feed.topics.events, {"type": "click", "user_id": "stranger", "item_id": "b"})
    served += feed.serve({"request_id": 4, "page": 1, **mine})
    feed.serve({"request_id": "late", "deadline": 1, **mine}, {"request_id": "bad", "candidates": 1})
    feed.serve(json.dumps({"request_id": 5, "candidates": field[4:]}).encode(), headers=JSON)

    result = record()
    assert "out: 5 requests, 1 user, 4 events, 10 items left out 1 message" in result.words
    assert "a replay gives 5 of 5 slates exactly as served" in result.words
    files = "--items", "out/items.jsonl.gz", "--events", "out/events.jsonl.gz", "--rules", "out/rules.yaml"
    replayed = list(map(json.loads, feedrank("rerank", "out/requests.jsonl.gz", *files).stdout.splitlines()))
    assert replayed == saved("slates")
    for again, first in zip(replayed, served, strict=False):
        assert [item["id"] for item in again["items"]] == [item["id"] for item in first.body["items"]]
    assert replayed[2]["items"][0]["payload"] == {"token": "/w=="}


def test_a_recording_has_long_histories_muted_topics_prefetched_pages_and_sign_ins(feed):
    feed.tell(
        feed.topics.items, {"id": "b", "topics": ["golf"]}, {"id": "f", "expires_at": time.time() + 900}
    )
    old = {"user_id": "u", "time": time.time() - 7200}
    loaded = [
        {"type": "save", "item_id": "a", **old},
        {"type": "mute", "topic": "Golf", "until": time.time() + 900, **old},
    ]
    loaded += [{"type": "like", "item_id": n, **old, "time": old["time"] + 1 + n} for n in range(1200)]
    assert feedrank("load", "--events", write_lines(Path("events.jsonl"), loaded)).exit_code == 0
    visit = {"session_id": "s", "surface": "row", "candidates": candidates(**{id: {} for id in "abcdefghi"})}
    feed.tell(feed.topics.events, {"type": "dismiss", "session_id": "s", "item_id": "c"})
    feed.tell(
        feed.topics.events,
        {"type": "impression", "user_id": "u", "session_id": "s", "surface": "row", "item_id": "d"},
    )
    (answer,) = feed.serve({"request_id": 1, "user_id": "u", **visit})
    assert [item["id"] for item in answer.body["items"]] == ["e", "f", "g"]
    assert "a replay gives 1 of 1 slate exactly as served" in record().words
    assert {"type": "save", "user_id": "u", "item_id": "a", "time": int(old["time"])} in saved("events")


def test_a_recording_is_in_our_names_and_its_clicks_become_truth_for_the_lab(feed):
    Path("mapping.yaml").write_text(
        "events: {fields: {type: action, item_id: video}, types: {buy: purchase}}\n"
        "requests: {fields: {candidates: results}, candidate_fields: {id: video}}"
    )
    ours = candidates(**{id: {} for id in "abcd"})
    theirs = {"video": [each["id"] for each in ours], "score": [each["score"] for each in ours]}
    # This worker has no mapping, so each request comes in both spellings.
    feed.serve(
        *({"request_id": user, "user_id": user, "candidates": ours, "results": theirs} for user in "uv")
    )
    acts = [("buy", "b"), ("scroll", "a"), ("buy", "d")]
    feed.tell(feed.topics.events, *({"action": action, "user_id": "u", "video": id} for action, id in acts))
    assert "the clicks that followed 1 slate" in record("--mapping", "mapping.yaml").words
    assert [(each["type"], each["item_id"]) for each in saved("events")] == [
        ("purchase", "b"),
        ("purchase", "d"),
    ]
    assert saved("requests")[0]["candidates"] == ours
    assert saved("truth") == [{"request_id": "u", "relevant": ["b"], "shown": ["a", "b", "c"]}]
    measured = feedrank("evaluate", "out/requests.jsonl.gz", "--truth", "out/truth.jsonl.gz")
    assert "favours the live rules" in measured.words


def test_a_click_counts_for_the_latest_slate_that_showed_its_item_within_half_an_hour():
    showings = [Showing("user:u", at, {"request_id": at, "items": [{"id": 7}]}) for at in (0, 100, 5000)]
    clicks = [{"type": "click", "user_id": "u", "item_id": "7", "time": at} for at in (150, 160, 4999)]
    assert [(line["request_id"], line["relevant"]) for line in truth_from_clicks(showings, clicks)] == [
        (100, ["7"])
    ]


def test_the_report_on_experiments_reads_the_topics(feed):
    feed.tell(
        feed.topics.items, {"id": "a", "embedding": vector(1, 0)}, {"id": "b", "embedding": vector(0, 1)}
    )
    slates = [
        {"request_id": n, "user_id": n, "experiments": [f"x/{name}"], "items": [{"id": "a"}, {"id": "b"}]}
        for n, name in enumerate(("control", "new", "new"))
    ]
    feed.send(feed.topics.slates, *slates, b"junk")
    Path("mapping.yaml").write_text("events: {types: {tap: click}}")
    feed.tell(
        feed.topics.events, *({"type": kind, "user_id": 1, "item_id": "a"} for kind in ("tap", "scroll"))
    )
    report = json.loads(feedrank("experiments", "report", "--json", "--mapping", "mapping.yaml").stdout)
    new = report["experiments"][0]["groups"][1]
    assert (new["users"], new["results"]["click"]["mean"], new["results"]["least_distance"]["mean"]) == (
        2,
        0.5,
        1,
    )


def test_it_leaves_the_workers_group_alone_and_forgotten_users_out(feed):
    feed.serve(*({"request_id": user, "user_id": user, "candidates": candidates(a={})} for user in "uvw"))
    feed.tell(feed.topics.events, {"type": "forget", "user_id": "v"})

    def groups():
        return {group.group_id for group in feed.admin.list_consumer_groups().result().valid}

    before = groups()
    assert record("--user", "u", "--user", "v").exit_code == 0
    assert groups() == before
    assert [each["user_id"] for each in saved("requests") + saved("slates") + saved("events")] == ["u", "u"]
    assert "is not empty" in record().stderr


def test_it_says_when_a_replay_differs_and_stops_at_its_limit(feed):
    feed.serve(*({"request_id": id, "candidates": candidates(**{id: {}})} for id in "abc"))
    feed.tell(feed.topics.items, {"id": "a", "deleted": True})
    assert "a replay gives 1 of 2 slates" in record("--limit", 2).words


def test_without_since_it_takes_nothing_from_the_past(client):
    client.send(client.topics.candidates, {"request_id": 1, "candidates": []})
    result = feedrank("record", "out", "--for", "0.1s")
    assert result.exit_code == 1
    assert "no request was recorded" in result.stderr


def test_a_sample_is_that_share_of_the_users():
    assert sum(Sample(0.1).includes(f"user:{number}") for number in range(10_000)) == pytest.approx(
        1000, abs=100
    )
