import random
import time
from itertools import permutations

import pytest
from pytest import approx

from feedrank.messages import ItemUpdate, decode_item, decode_request, pack
from feedrank.messages.item import Origin
from feedrank.messages.keys import id_keys
from feedrank.rules import parse_rules
from feedrank.state.catalogue import cache
from feedrank.state.catalogue.record import ItemRecord
from feedrank.state.memory import MemoryStore
from feedrank.state.store import FOREVER, Write, replacing
from tests.engine.feed import ranked, rules
from tests.state.scenario import Feed

NO_NSFW = rules("type: exclude, where: {nsfw: true}")
A = ranked("a")


def test_updates_merge_by_field_and_null_clears_one(worker):
    service = worker(NO_NSFW)
    service.items({"id": "a", "nsfw": True}, {"id": "a", "embedding": [1, 2]})
    assert service.ids(A) == []
    service.items({"id": "a", "nsfw": None})
    assert service.ids(A) == ["a"]


def test_updates_go_by_updated_at_for_each_field(worker):
    service = worker(NO_NSFW + "  - {name: old, type: exclude, where: {format: old}}")
    service.items({"id": "a", "nsfw": True, "updated_at": 20}, {"id": "b", "nsfw": None, "updated_at": 20})
    service.items({"id": "a", "nsfw": False, "updated_at": 10}, {"id": "b", "nsfw": True, "updated_at": 10})
    service.items(
        {"id": "c", "nsfw": False, "updated_at": 20}, {"id": "c", "format": "old", "updated_at": 10}
    )
    assert service.ids(ranked(*"abc")) == ["b"]


def test_a_withdrawal_lasts_until_deleted_is_false(worker):
    service, served = worker(), []
    for update in ({"deleted": True}, {"creator": "c"}, {"deleted": None}, {"deleted": False}):
        service.items({"id": "a"} | update)
        served.append(service.ids(A))
    assert served == [[], [], [], ["a"]]


def test_a_change_reaches_another_workers_next_request(worker):
    writer, reader = worker(), worker(NO_NSFW)
    assert reader.ids(A) == []
    for is_nsfw in (False, True, False):
        writer.items({"id": "a", "nsfw": is_nsfw})
        assert reader.ids(A) == ([] if is_nsfw else ["a"])


def test_a_worker_that_missed_a_change_starts_its_cache_afresh(store, worker):
    writer, reader = worker(), worker(NO_NSFW)
    writer.items({"id": "a"})
    assert reader.ids(A) == ["a"]
    writer.items({"id": "a", "nsfw": True})
    log = writer.service.keys.item_changes
    entry = log + b":" + store.read([log])[0]
    assert store.commit([replacing(store.read([entry])[0], Write(entry, b"", FOREVER))]) == [True]
    assert reader.ids(A) == []


def test_two_workers_updating_one_item_both_take_effect(store, worker):
    first, second = worker(rules("type: exclude, where: {f: 1, g: 1}")), worker()
    store.before_commit = lambda: second.items({"id": "a", "f": 1})
    first.items({"id": "a", "g": 1})
    assert first.ids(A) == []


def test_new_rules_can_read_a_field_that_the_cache_did_not_hold(worker):
    service = worker()
    service.items({"id": "a", "nsfw": True})
    assert service.ids(A) == ["a"]
    service.service.use_rules(parse_rules("version: 1\n" + NO_NSFW))
    assert service.ids(A) == []


def test_a_small_cache_stays_small_and_gives_the_same_slates(worker):
    rng, text = random.Random(0), "diversity: {strength: 0.6}\n" + rules("type: quota, per: tags, max: 2")
    small, large = worker(text, cache_bytes=120_000), worker(text)

    def item(number):
        embedding = [rng.gauss(0, 1) for _ in range(rng.choice((32, 32, 32, 5, 0)))]
        return {"id": number, "tags": rng.sample("abcdefghijkø", rng.randint(0, 3)), "embedding": embedding}

    large.items(*map(item, range(1500)))
    for _ in range(40):
        candidates = [{"id": number, "score": rng.random()} for number in rng.sample(range(1600), 100)]
        large.items(item(candidates[0]["id"]))
        assert small.ids(candidates, record=False) == large.ids(candidates, record=False)
        assert small.service.cache.table.bytes_used < 200_000
    assert large.service.cache.table.bytes_used > 300_000
    assert 0.02 < 1 - small.service.cache.misses / small.service.cache.lookups < 0.5


def counts(worker, item="a"):
    worker.slate(ranked(item), record=False)
    table = worker.service.cache.table
    return tuple(table.columns.rows[["impressions", "clicks"]][table.find(id_keys([item]))[0]].tolist())


def test_counts_are_shared_between_workers_and_count_a_repeat_once(worker):
    writer, reader = worker(), worker("exploration: {positions: [1]}")
    events = [{"type": "impression", "item_id": "a", "user_id": n} for n in range(30)]
    writer.events(*events[:10])
    assert counts(reader) == (10, 0)
    writer.events(*events, *events, {"type": "click", "item_id": "a"})
    writer.events({"type": "click", "item_id": "a"})
    assert counts(reader) == (30, 1)


@pytest.mark.parametrize(("impressions", "error"), [(1023, 0), (8000, 0.1)])
def test_large_counts_are_close(worker, impressions, error):
    service = worker("exploration: {positions: [1]}")
    service.events(*({"type": "impression", "item_id": "a", "event_id": n} for n in range(impressions)))
    assert counts(service)[0] == approx(impressions, rel=error)


def test_without_the_store_cached_items_still_apply_and_slates_are_marked(store, worker):
    service = worker(NO_NSFW)
    service.items({"id": "a", "nsfw": True}, {"id": "b"}, {"id": "never cached"})
    assert "degraded" not in service.slate(ranked("a", "b"))
    store.round_trips, message = 0, {"request_id": 1, "candidates": ranked("a", "b", "never cached")}
    (answer,) = service.service.rerank_degraded([decode_request(pack(message), "msgpack", 0)])
    assert ([item.id for item in answer.result.slate.items], answer.result.slate.degraded) == (["b"], True)
    assert store.round_trips == 0


def test_one_answer_in_a_batch_measures_diversity_before_and_after(worker):
    vectors = {"a": [1, 0], "twin": [1, 0], "far": [0, 1]}
    candidates = [
        {"id": "blank", "score": 0},
        *ranked(*({"id": i, "embedding": v} for i, v in vectors.items())),
    ]
    first, second = worker("size: 2\ndiversity: mmr").answers(*[{"candidates": candidates}] * 2)
    assert (first.result.distances, second.result.distances, first.result.unembedded) == (
        approx((0, 1)),
        None,
        1,
    )


def test_counts_reach_other_workers_after_a_crash_before_their_announcement(store, worker, monkeypatch):
    writer, reader = worker(), worker("exploration: {positions: [1]}")
    writer.events({"type": "click", "item_id": "other"})
    assert counts(reader) == (0, 0)
    with monkeypatch.context() as crash:
        crash.setattr(store, "append", lambda *_: None)
        writer.events({"type": "click", "item_id": "a"})
    writer.events({"type": "click", "item_id": "a"})
    assert counts(reader) == (0, 1)


def test_a_replayed_record_does_not_undo_a_later_one_but_still_fills_in_other_fields(worker):
    service = worker(NO_NSFW + "  - {name: old, type: exclude, where: {format: old}}")

    def served_after(origin, **fields):
        update = decode_item(pack({"id": "a", **fields}), "msgpack", time.time())
        update.origin = origin and Origin(*origin)
        service.service.apply_items([update])
        return service.ids(A) == ["a"]

    assert served_after((7, 1000), nsfw=False)
    assert not served_after((8, 1000), nsfw=True)
    assert not served_after((7, 1000), nsfw=False)
    assert served_after((0, 2000), nsfw=False)  # the topic was made anew
    assert not served_after(None, nsfw=True)  # loaded from a file
    assert not served_after((0, 2000), nsfw=False)
    assert served_after((1, 900), nsfw=False)  # from a producer whose clock is behind
    assert not served_after((0, 800), format="old")


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_updates_from_several_partitions_end_the_same_in_any_order_and_on_replay(order):
    sent = [
        (Origin(900, 1000, 0), {"deleted": False, "price": 1}),
        (Origin(901, 2000, 0), {"deleted": False, "price": 2}),
        (Origin(3, 2000, 2), {"deleted": True, "price": 3}),
    ]
    record = ItemRecord()
    for origin, fields in [sent[index] for index in order * 2]:
        record = record.merged(ItemUpdate("a", fields, None, origin.milliseconds / 1000, origin))
    assert record.fields == {"deleted": True, "price": 3}


def test_a_takedown_that_format_1_stored_without_its_partition_survives_a_replay():
    record = ItemRecord({"deleted": True}, {}, {"deleted": Origin(3, 2000)})
    replayed = ItemUpdate("a", {"deleted": False}, None, 1, Origin(900, 1000, 0))
    assert record.merged(replayed).fields == {"deleted": True}


@pytest.mark.parametrize(
    "mark",
    [
        "__debezium_unavailable_value",
        b"__debezium_unavailable_value",
        "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
        ["__debezium_unavailable_value"],
        list(b"__debezium_unavailable_value"),
        {"__debezium_unavailable_value": "__debezium_unavailable_value"},
    ],
)
def test_a_column_that_debezium_did_not_send_stays_as_it_is(mark):
    row = {"id": "a", "price": 2, **dict.fromkeys(["embedding", "topics", "title", "published_at"], mark)}
    assert decode_item(pack(row), "msgpack", 0).fields == {"id": "a", "price": 2}


def test_a_batch_whose_items_would_overflow_the_cache_is_split_and_served_the_same(monkeypatch):
    items = [{"id": n, "embedding": [1.0, n % 13, n % 7] * 100} for n in range(4000)]
    requests = [
        {
            "request_id": n,
            "user_id": n % 3,
            "candidates": [{"id": i, "score": i} for i in range(n * 100, n * 100 + 100)],
        }
        for n in range(40)
    ]
    feeds = [Feed(MemoryStore(), clock=lambda: 1.7e9) for _ in range(2)]
    for feed in feeds:
        feed.items(*items)
    whole = feeds[0].slates(*requests)
    monkeypatch.setattr(cache, "_MOST_NEW_BYTES", 200_000)
    monkeypatch.setattr(cache, "_ITEMS_AT_ONCE", 50)
    feeds[1].service.cache._most_bytes = 500_000
    assert feeds[1].slates(*requests) == whole
    assert feeds[1].service.cache.table.bytes_used < 1_000_000 < feeds[0].service.cache.table.bytes_used
