"""Goals across users, with several workers on each kind of store."""

import math
import random
from collections import Counter

import pytest

from feedrank.rules import parse_rules
from feedrank.state.store import COUNTER, Increments, StoreUnavailable
from tests.engine.feed import DAY, HOUR, NOW, ranked, rules

MIDNIGHT = NOW // DAY * DAY
LATE = MIDNIGHT + 23 * HOUR  # when all of a day's max has been released
ADS = ranked(
    *(
        {"id": f"{name}{n}", "campaign": name, "budget": budget}
        for name, budget in (("a", 40), ("b", 7))
        for n in range(2)
    ),
    "x",
    "y",
    "z",
)
BUDGETS = "size: 3\n" + rules("type: pace, per: campaign, max: budget, over: 1d")


def spent(slates):
    return Counter(item[0] for slate in slates for item in slate if item[0] in "ab")


def test_counters_add_up_to_a_ceiling(store, namespace):
    key, note = b"{%b}" % namespace.encode(), b"n" * 24

    def add(third, ceiling, note=bytes(24)):
        (reply,) = store.add([Increments(key, COUNTER.pack(b"name", 1, -0.5, third, ceiling, note), 60)])
        return COUNTER.unpack(reply)[1:]

    assert add(3, 5, note) == (1, -0.5, 3, 3, note)
    assert add(3, 5) == (2, -1, 5, 2, note)
    assert add(1, 2) == (3, -1.5, 5, 0, note)
    assert add(-9, 0) == (4, -2, 0, -5, note)
    many = b"".join(COUNTER.pack(b"%d" % n, 1, 0, n, math.inf, note) for n in range(9000))
    assert [each[3] for each in COUNTER.iter_unpack(store.add([Increments(key, many, 60)])[0])] == list(
        range(9000)
    )
    assert [len(each) // COUNTER.size for each in store.counters([key, key + b"-none"])] == [9001, 0]


def test_a_max_is_spread_and_holds_across_workers_crashes_and_repeats(worker):
    workers, draw, slates = [worker(BUDGETS) for _ in range(3)], random.Random(0), {}
    for number in range(240):
        request = {"request_id": f"r{number}", "user_id": number, "time": MIDNIGHT + number * DAY / 240}
        slates[number] = draw.choice(workers).ids(ADS, **request)
        assert draw.choice(workers).ids(ADS, **request) == slates[number]
        if number % 70 == 69:
            workers[0] = worker(BUDGETS)
        if number == 60:
            assert 8 <= spent(slates.values())["a"] <= 20 and spent(slates.values())["b"] <= 3
    assert 32 <= spent(slates.values())["a"] <= 40 and 4 <= spent(slates.values())["b"] <= 7
    assert "a0" in workers[1].ids(ADS, user_id="next day", time=MIDNIGHT + DAY + HOUR)


def test_unused_leases_go_back_and_an_edit_keeps_the_counts(worker):
    first, second = worker(BUDGETS), worker(BUDGETS)
    slates = [first.ids(ADS, user_id=n, time=LATE) for n in range(3)]
    first.service.pacer.close()
    second.service.use_rules(
        parse_rules(BUDGETS + "  - {name: other, type: boost, where: {id: z}, factor: 1.001}")
    )
    slates += [second.ids(ADS, user_id=n, time=LATE) for n in range(3, 40)]
    assert spent(slates) == {"a": 40, "b": 7}


def test_requests_make_no_extra_round_trip(worker, store):
    feed = worker(rules("type: pace, per: campaign, min: 5000, max: 9000, over: 1d"))
    for number in range(100):
        before = store.round_trips
        feed.ids(ADS, user_id=number, time=LATE + number / 2)
        assert number < 2 or store.round_trips - before == 2
        feed.service.tend_goals(0.1)
    assert feed.service.pacer.progress()[0].delivered.tolist() == [200, 200]


def test_a_slate_that_is_not_stored_is_not_counted(worker, store):
    feed, rival = worker(BUDGETS), worker("size: 1")
    store.before_commit = lambda: rival.ids(ranked("q"), session_id="s", time=LATE)
    assert feed.ids(ADS, session_id="s", time=LATE) == ["a0", "a1", "b0"]
    feed.ids(ADS, record=False, time=LATE)

    def fail():
        raise StoreUnavailable

    store.before_commit = fail
    with pytest.raises(StoreUnavailable):
        feed.ids(ADS, user_id="other", time=LATE)
    assert sorted(feed.service.pacer.progress()[0].delivered) == [1, 2]


def test_workers_meet_a_min_together(worker):
    workers = [worker("size: 2\n" + rules("type: pace, per: creator, min: 60, over: 1d")) for _ in range(3)]
    draw, shown = random.Random(1), Counter()
    for number in range(600):
        small = [{"id": name, "creator": name, "score": draw.uniform(0.2, 0.9)} for name in "pq"]
        shown.update(
            draw.choice(workers).ids(
                [*ranked("x", "y"), *small], user_id=number, time=MIDNIGHT + number * 144
            )
        )
    assert all(57 <= shown[name] <= 66 for name in "pq"), shown


@pytest.mark.parametrize(("seen_share", "serves"), [(1, range(38, 41)), (0.5, range(60, 101))])
def test_a_max_of_impressions_gives_back_what_was_not_seen(worker, seen_share, serves):
    text = "size: 1\n" + rules("type: pace, where: {ad: true}, max: 40, over: 1d, count: impressions")
    serving, counting, draw, served, seen = worker(text), worker(text), random.Random(2), 0, 0
    for number in range(300):
        now = MIDNIGHT + number * 288
        if serving.ids(ranked({"id": "ad", "ad": True}, "x"), user_id=number, time=now) == ["ad"]:
            served += 1
            if draw.random() < seen_share:
                seen += 1
                for _ in range(2):
                    counting.events(
                        {"type": "impression", "user_id": number, "item_id": "ad", "time": now + 5}
                    )
    assert 37 <= seen <= 40 and served in serves
