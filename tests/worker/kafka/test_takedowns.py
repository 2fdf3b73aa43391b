"""What was taken down stays down, through a worker on real Kafka and Redis."""

import json
import os
import time
from contextlib import closing
from itertools import count

import pytest

from feedrank.rules import parse_rules
from feedrank.state.redis import RedisStore
from feedrank.worker import running
from tests.engine.feed import DAY, ranked
from tests.state.scenario import Feed, feedrank, ids_in, json_lines
from tests.worker.client import JSON, wait_until

RULES = parse_rules("rules: [{name: r, type: exclude, where: {nsfw: true}, if_missing: skip}]")
AHEAD = time.time() + 3650 * DAY


class Live:
    def __init__(self, client, worker, redis_url):
        self.client, self.worker, self._numbers = client, worker, count()
        settings = client.settings
        self.place = {"redis_url": redis_url, "namespace": settings.group, "brokers": settings.brokers}
        self.place["topic_prefix"] = settings.topic_prefix

    def apply(self, topic, *values, **fields):
        self.client.send(getattr(self.client.topics, topic), *values, partition=0, **fields)
        self.settle(topic)

    def settle(self, topic):
        name = getattr(self.client.topics, topic)
        wait_until(lambda: self.client.committed(name) == self.client.count(name))

    def slate(self, *candidates, **fields):
        request = {"request_id": next(self._numbers), "user_id": "u", "candidates": ranked(*candidates)}
        self.client.send(self.client.topics.candidates, request | fields)
        return self.client.slates(1)[0].body

    def served(self, *candidates, **fields):
        return ids_in(self.slate(*candidates, **fields))

    def metric(self, name, **labels):
        return self.worker.metrics.registry.get_sample_value(f"feedrank_{name}_total", labels)


@pytest.fixture
def live(client, settings, redis_url):
    with (
        closing(RedisStore(redis_url)) as store,
        running(Feed(store, settings.group, RULES).service, settings) as worker,
    ):
        yield Live(client, worker, redis_url)


def test_a_tombstone_withdraws_its_item_however_its_key_was_serialized(live):
    keys = [b"a", b'"b"', b'{"schema": {}, "payload": {"id": 7}}', (8).to_bytes(8), b"abcd", b"1234"]
    names = ["a", "b", "7", "8", "abcd", str(int.from_bytes(b"1234"))]
    live.client.send_each(
        live.client.topics.items,
        [({"id": name}, {"partition": 0}) for name in names]
        + [(None, {"key": key, "partition": 0}) for key in keys],
    )
    live.settle("items")
    assert live.served(*names, "other") == ["other"]
    assert [live.metric("unresolved_tombstones", problem=each) for each in ("unknown", "ambiguous")] == [0, 0]


def test_a_doubtful_tombstone_withdraws_and_is_counted_and_logged(live, caplog):
    live.apply("items", {"id": "1234"}, {"id": int.from_bytes(b"1234")})
    for key in (b"1234", b'"only inline"'):
        live.apply("items", None, key=key)
    assert live.served("1234", str(int.from_bytes(b"1234")), "only inline") == []
    assert [live.metric("unresolved_tombstones", problem=each) for each in ("unknown", "ambiguous")] == [1, 1]
    assert "1234" in caplog.text and "only inline" in caplog.text


@pytest.mark.parametrize("dated", [{}, {"updated_at": "2026-12-01T00:00:00Z"}, {"updated_at": AHEAD}])
def test_loading_an_older_file_undoes_nothing(live, tmp_path, dated):
    rows = [{"id": name, "deleted": False, "nsfw": False, **dated} for name in "abc"]
    older = json_lines(tmp_path / "items.jsonl", rows)
    assert feedrank("load", "--items", older, **live.place).stderr == ""
    live.apply("items", None, key=b"a")
    live.apply("items", {"id": "b", "nsfw": True})
    assert "2 rows had older values" in feedrank("load", "--items", older, **live.place).stderr
    assert live.served(*"abc") == ["c"]

    json_lines(older, [{"id": name, "deleted": False, "nsfw": False} for name in "ab"])
    feedrank("load", "--items", older, **live.place)
    assert live.served(*"abc") == list("abc")


def test_a_files_age_is_that_of_its_rows_or_else_its_own(live, tmp_path):
    live.apply("items", {"id": "a", "nsfw": True}, {"id": "b", "deleted": True})
    fields = {"nsfw": False, "deleted": False}
    dated = json_lines(tmp_path / "new", [{"id": name, "updated_at": 1.7e9, **fields} for name in "ab"])
    undated = json_lines(tmp_path / "old", [{"id": name, **fields} for name in "ab"])
    os.utime(undated, (1.7e9, 1.7e9))
    for file in (dated, undated):
        feedrank("load", "--items", file, **live.place)
        assert live.served("a", "b") == []


def test_a_replayed_dead_letter_fills_in_what_has_not_changed_since(live):
    update = json.dumps({"id": "a", "nsfw": False, "deleted": False}).encode()
    other = json.dumps({"id": "b", "nsfw": True}).encode()
    live.apply("items", update, other)  # misread as MessagePack
    letters = live.client.dead_letters(2)
    live.apply(
        "items", {"id": "a", "nsfw": True}, timestamp=int(time.time() - 600) * 1000
    )  # from a slow clock
    for letter in letters:
        live.client.send(
            live.client.topics.dead_letter, letter.value, headers=letter.headers + JSON, partition=0
        )
    assert feedrank("dead-letters", "replay", "--all", **live.place).stdout == "replayed 4\n"
    live.settle("items")
    assert live.served("a", "b", "c") == ["c"]


def test_a_fast_clock_in_the_message_and_in_its_record_outlasts_nothing(live):
    soon = int(time.time() + 1800) * 1000
    live.apply("items", {"id": "a", "deleted": False, "updated_at": AHEAD}, timestamp=soon)
    live.apply("events", {"type": "forget", "user_id": "u", "time": AHEAD * 1000}, timestamp=soon)
    live.apply("items", {"id": "a", "deleted": True, "updated_at": time.time()})
    live.apply("events", {"type": "dismiss", "user_id": "u", "item_id": "b"})
    assert live.served(*"abc") == ["c"]


def test_a_retry_lacks_what_was_taken_down_and_unreadable_values_are_counted(live):
    candidates = "a", "b", {"id": "c", "nsfw": "pending"}
    first = live.slate(*candidates, request_id="r")
    assert (ids_in(first), live.metric("unreadable", field="nsfw")) == (["a", "b", "c"], 1)
    live.apply("items", None, key=b"a")
    assert live.slate(*candidates, request_id="r") == first | {"items": first["items"][1:]}


@pytest.mark.parametrize(
    "row",
    [
        {"id": "a", "deleted": True, "published_at": "last Tuesday"},
        {"id": "a", "deleted": 1, "embedding": "[0.1, 0.2", "updated_at": "soon"},
        {"id": ["a"], "deleted": "yes"},
        {"deleted": True},
    ],
)
def test_a_withdrawal_holds_whatever_else_is_wrong_with_its_row(live, row):
    live.apply("items", {"id": "a", "deleted": False}, row, key=b"a")
    assert live.served("a", "b") == ["b"]
    assert live.client.dead_letters(1)[0].body == row
    live.apply("items", row, {"id": "a", "deleted": False}, key=b"a")
    assert live.served("a", "b", user_id="other") == ["a", "b"]


def test_a_withdrawal_in_a_refused_line_of_a_file_holds(live, tmp_path):
    rows = [{"id": "a", "deleted": False}, {"id": "a", "deleted": True, "topics": {"x": "heavy"}}]
    result = feedrank("load", "--items", json_lines(tmp_path / "items.jsonl", rows), **live.place)
    assert (result.exit_code, live.served("a", "b")) == (1, ["b"])


def test_a_request_older_than_the_slate_lifetime_has_expired_unless_it_says_otherwise(live):
    old, topic = int(time.time() - 3700) * 1000, live.client.topics.candidates
    request = {"request_id": "old", "user_id": "u", "session_id": "s", "candidates": ranked("a")}
    live.client.send(topic, request, request | {"deadline": time.time() + 60}, timestamp=old, partition=0)
    late, wanted = (each.body for each in live.client.slates(2))
    assert (late["error"], ids_in(wanted)) == ("expired", ["a"])
    assert live.client.count(live.client.topics.dead_letter) == 0
