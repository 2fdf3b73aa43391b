import random
import re

import msgpack
import pytest

from feedrank.state.users import choices
from tests.engine.feed import DAY, NOW, ids, ranked, rules

SIX = ranked(*({"id": item, "creator": item.upper()} for item in "abcdef"))
SEEN = "novelty: {seen: {penalty: 0.9}, served: {penalty: 0.5}}\n"


def click(item, **fields):
    return {"type": "click", "item_id": item, **fields}


def test_requests_in_one_batch_see_the_earlier_ones_writes(worker):
    page = {"candidates": SIX, "session_id": "s"}
    answers = worker("size: 2").answers(
        page | {"request_id": "first"}, page, page | {"request_id": "first"}, page
    )
    assert ["".join(ids(msgpack.unpackb(answer.packed))) for answer in answers] == ["ab", "cd", "ab", "ef"]


@pytest.mark.parametrize("size", [1, 200])
def test_a_batch_takes_a_fixed_number_of_round_trips(store, worker, size):
    service = worker(SEEN)
    service.items({"id": "a"})
    service.slate([])
    service.items({"id": "b"})
    requests = [{"candidates": ranked(f"new{n}", "a"), "user_id": n} for n in range(size)]
    trips = []
    for step in (
        lambda: service.answers(*requests),  # users, changes, missing items, commit
        lambda: service.answers(*requests),  # users, commit
        lambda: service.events(*(click(n, user_id=n) for n in range(size))),
        lambda: service.items(*({"id": n} for n in range(size))),
    ):
        store.round_trips = 0
        step()
        trips.append(store.round_trips)
    assert trips == [4, 2, 5, 3]


def test_a_write_by_another_worker_in_between_is_neither_lost_nor_ignored(store, worker):
    first, second = worker("size: 2\n" + SEEN), worker("size: 2")
    store.before_commit = lambda: second.slate(SIX, session_id="s")
    assert first.ids(SIX, session_id="s") == ["c", "d"]
    store.before_commit = lambda: second.events(click("e"), {"type": "mute", "creator": "F"})
    first.events({"type": "dismiss", "item_id": "a"}, click("b"))
    store.before_commit = lambda: second.events(click("c"))
    first.slate(SIX[3:4])
    report = first.report(item_ids="abcdef")
    listed = {
        name: sorted(each["id"] for each in report[name])
        for name in ("served", "seen", "mutes", "dismissals")
    }
    assert listed == {"served": list("abcd"), "seen": list("bce"), "mutes": ["F"], "dismissals": ["a"]}


def test_a_request_that_an_erasure_overtakes_leaves_no_history(store, worker):
    first, second = worker("size: 2"), worker()
    store.before_commit = lambda: second.events({"type": "forget", "time": NOW + 1})
    first.slate(SIX)
    assert first.report()["served"] == []


def test_two_workers_with_the_same_request_give_one_slate(store, worker):
    first, second, theirs = worker("size: 2"), worker("size: 3"), []
    store.before_commit = lambda: theirs.append(second.slate(SIX, request_id="r"))
    assert [first.slate(SIX, request_id="r")] == theirs


def test_events_mean_the_same_in_any_order_and_however_often(worker):
    events = [
        {"type": "mute", "creator": "A", "time": NOW - 9},
        {"type": "unmute", "creator": "A", "time": NOW - 8},
        {"type": "unmute", "creator": "B", "time": NOW - 9},
        {"type": "mute", "creator": "B", "time": NOW - 8},
        {"type": "follow", "creator": "F", "time": NOW - 8},
        {"type": "follow", "creator": "E", "time": NOW - 8},
        {"type": "unfollow", "creator": "E", "time": NOW - 7},
        {"type": "dismiss", "item_id": "c", "time": NOW - 30},
        click("d", time=NOW - 30),
        {"type": "forget", "time": NOW - 20},
        click("a", time=NOW - 10),
    ]
    service = worker(SEEN + rules("type: boost, where: {followed: true}, factor: 2"))
    for seed in range(12):
        arriving = [event | {"user_id": seed} for event in random.Random(seed).sample(events * 2, 22)]
        for first in range(0, 22, seed + 1):
            service.events(*arriving[first : first + seed + 1])
        assert service.ids(SIX, user_id=seed) == list("fcdea")


def test_an_event_id_makes_a_retry_with_another_time_a_repeat(worker):
    service = worker()
    service.events({"type": "mute", "creator": "A", "event_id": 1, "time": NOW - 9})
    service.events({"type": "unmute", "creator": "A", "event_id": 2, "time": NOW - 8})
    service.events({"type": "mute", "creator": "A", "event_id": "1", "time": NOW - 7})
    assert service.ids(SIX[:1]) == ["a"]


def test_forget_leaves_nothing_of_the_user_even_after_a_replay(store, worker):
    service = worker("size: 2\n" + SEEN)
    past = [click("a", time=NOW - 5), {"type": "mute", "creator": "secret", "time": NOW - 5}]
    service.events(*past)
    service.slate(SIX, session_id="s", request_id="r")
    service.events({"type": "forget", "time": NOW + 1})
    service.events(*past)
    left = [key for key in store.stored(b"") if b":item:" not in key]
    assert left == [service.service.keys.user("user:u").status]
    service.slate(SIX, session_id="s", request_id="r")
    assert service.ids(SIX, time=NOW + 2) == ["a", "b"]


def test_a_time_far_in_the_future_neither_wipes_history_nor_prolongs_it(store, worker):
    service = worker("size: 1\n" + SEEN)
    today = service.service._clock()
    service.events(click("a", time=today))
    service.events(click("z", time="2099-01-01T00:00:00Z"))
    assert service.ids(SIX, time=today) == ["b"]
    assert max(write.lifetime for write in store.written.values()) == 90 * DAY


def test_keys_have_a_version_a_hash_tag_and_a_lifetime_and_hold_no_ids(store, worker, namespace):
    service, awkward = worker(), {"user_id": "}{*\n:x", "session_id": "{y}"}
    service.events({"type": "mute", "creator": "A", **awkward})
    service.slate(SIX, request_id="{z}", **awkward)
    tag, named, slate = r"(\{[0-9a-f]{4}\})", r"[0-9a-f]{20}:(\w+)(:[0-9a-f]{16})?", r"[\w+/]{15}"
    layout = f"{namespace}:(?:v2:user:)?{tag}(?:{named}|{slate})"
    found = {
        re.fullmatch(layout, key.decode()).group(1, 2): write.lifetime for key, write in store.written.items()
    }
    assert len({tag for tag, _ in found}) == 1
    lifetimes = {kind or "slate": life for (_, kind), life in found.items()}
    assert lifetimes == {"history": 90 * DAY, "choices": 0, "session": DAY, "slate": 3600}


def test_at_the_bound_of_choices_the_newest_holds_and_what_no_longer_does_goes_first(worker, monkeypatch):
    monkeypatch.setattr(choices, "MAX_CHOICES", 3)
    service = worker()

    def mute(creator, ago, **fields):
        assert service.events({"type": "mute", "creator": creator, "time": NOW - ago} | fields) == [None]

    mute("A", 9), mute("B", 8, until=NOW - 7), mute("C", 7, type="unmute"), mute("D", 6), mute("E", 5)
    assert (service.ids(SIX), service.service.users.dropped["choices"]) == (list("bcf"), 0)
    mute("F", 4), mute("A", 9)
    assert (service.ids(SIX), service.service.users.dropped["choices"]) == (list("abc"), 2)
    service.events({"type": "dismiss", "item_id": "b"})
    assert service.ids(SIX) == list("ac")


def test_a_slate_that_is_too_big_is_refused_and_not_recorded(worker):
    service = worker("size: 1", max_slate_bytes=1000)
    (refusal,) = service.answers({"candidates": ranked("a", payload="x" * 1000), "session_id": "s"})
    assert "bytes in a slate is over the limit of 1,000" in str(refusal)
    assert service.ids(SIX, session_id="s") == ["a"]
