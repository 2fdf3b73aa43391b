"""What `pace` and `max_loss` do to slates."""

import math
import random
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from feedrank.rules import RulesError, parse_rules
from tests.engine.feed import DAY, NOW, Feed, ids, ranked, rules

MIDNIGHT = NOW // DAY * DAY


def day(feed, requests, make, start=MIDNIGHT, **fields):
    draw = random.Random(0)
    return [
        feed.slate(make(draw), user_id=None, time=start + DAY * n / requests, **fields)
        for n in range(requests)
    ]


def mixed(draw):
    """House items score a little lower."""
    return [
        {"id": f"i{n}", "house": n < 6, "creator": f"c{n}", "score": draw.random() * (0.7 if n < 6 else 1)}
        for n in range(30)
    ]


def house_share(slates, top=None):
    items = [item for slate in slates for item in ids(slate)[:top]]
    return sum(int(item[1:]) < 6 for item in items) / len(items)


@pytest.mark.parametrize(
    ("keys", "top", "low", "high"),
    [("min: 30%", None, 0.297, 0.31), ("min: 30%, top: 3", 3, 0.295, 0.31), ("max: 5%", None, 0.049, 0.05)],
)
def test_a_percentage(keys, top, low, high):
    slates = day(Feed(rules(f"type: pace, where: {{house: true}}, {keys}, over: 1d")), 1000, mixed)
    assert low <= house_share(slates, top) <= high


def test_a_lifted_item_stands_where_its_own_relevance_puts_it_and_is_explained():
    feed = Feed("size: 3\n" + rules("type: pace, where: {id: small}, min: 200, over: 1d"))
    slate = feed.slate([*ranked("a", "b", "c"), {"id": "small", "score": 0.95}], explain=True)
    assert ids(slate) == ["a", "b", "small"]
    explained = slate["items"][2]["explain"]
    assert (
        explained["relevance"] == pytest.approx(0.95 + explained["lifts"]["r0"])
        and explained["relevance"] > 1
    )


@pytest.mark.parametrize(
    "rule",
    [
        "type: exclude, where: {id: small}",
        "type: bury, where: {id: small}",
        "type: quota, where: {id: small}, max: 0, soft: true",
    ],
)
def test_a_min_gives_way_to_every_other_rule(rule):
    feed = Feed("size: 2\n" + rules("type: pace, where: {id: small}, min: 200, over: 1d", rule))
    assert feed.ids(ranked("a", "b", "small")) == ["a", "b"]


def test_a_goal_that_cannot_be_met_takes_one_position_in_ten_and_shows_as_behind():
    feed = Feed(rules("type: pace, where: {house: true}, per: creator, min: 50000, over: 1d"))
    paced, plain = day(feed, 300, mixed), day(Feed(), 300, mixed)
    assert all(len(set(ids(a)) - set(ids(b))) <= 1 for a, b in zip(paced[5:], plain[5:], strict=True))
    assert house_share(paced) > house_share(plain) + 0.05
    assert feed.reranker._service.pacer.progress()[0].is_falling_behind


def test_a_replay_gives_the_same_slates_and_a_spent_budget_is_named():
    text = "size: 30\n" + rules("type: pace, per: creator, min: 20, max: 60, over: 1d")
    first, second = (day(Feed(text), 100, mixed) for _ in range(2))
    assert first == second and set(Counter(item for slate in first for item in ids(slate)).values()) == {60}
    assert "kept out by r0" in first[-1]["unmet"][0]["reason"]


def test_many_groups_and_lists_of_them():
    feed = Feed("size: 500\n" + rules("type: pace, per: tags, max: 2, over: 1d"))
    candidates = [{"id": n, "score": 1, "tags": [f"t{n // 3}", f"u{n}", f"u{n}"]} for n in range(1500)]
    shown = [item for _ in range(3) for item in feed.ids(candidates, user_id=None, time=MIDNIGHT + DAY - 9)]
    assert set(Counter(item // 3 for item in shown).values()) == {2} and len(shown) == 1000


@pytest.mark.parametrize(
    ("over", "start", "hours"),
    [("1d", "2027-03-28T00:00", 23), ("6h", "2027-03-28T13:00", 6), ("1w", "2027-03-22T00:00", 167)],
)
def test_periods_start_at_local_midnight(over, start, hours):
    (rule,) = parse_rules("timezone: Europe/Oslo\n" + rules(f"type: pace, max: 1, over: {over}")).all_rules()
    local = [
        datetime.fromisoformat(each).replace(tzinfo=ZoneInfo("Europe/Oslo"))
        for each in ("2027-03-28T14:00", start)
    ]
    period = rule.period_at(local[0].timestamp())
    assert (period.start, (period.end - period.start) / 3600) == (local[1].timestamp(), hours)


def test_a_max_is_spread_over_the_hours_in_which_the_rule_applies():
    feed = Feed(
        "timezone: UTC\nsize: 1\n"
        + rules('type: pace, where: {id: a}, max: 20, over: 1d, hours: "06:00-12:00"')
    )
    morning = day(feed, 400, lambda _: ranked("a", "b"))[100:200]
    assert [sum(ids(slate) == ["a"] for slate in part) for part in (morning[:25], morning)] == [7, 20]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rules("type: pace, over: 1d"), "needs min or max"),
        (rules("type: pace, min: 5, max: 4, over: 1d"), "min is above max"),
        (rules("type: pace, max: 4, over: 7h"), "cannot start at midnight"),
        (rules("type: pace, max: 4, over: total"), "both from and until"),
        (rules("type: pace, max: 0.2, over: 1d"), "20%"),
        (rules("type: pace, max: 5k, over: 1d"), "5k"),
        ("diversity: {max_loss: 1}", "write 1%"),
        ("diversity: {max_loss: 1%, strength: 0.3}", "max_loss chooses the strength"),
    ],
)
def test_mistakes(text, cause):
    with pytest.raises(RulesError, match=cause):
        parse_rules(text)


def scattered(decay):
    def make(draw):
        topics = [draw.randrange(6) for _ in range(40)]
        return [
            {
                "id": n,
                "score": decay**n,
                "topics": [topic],
                "embedding": [draw.gauss() + 3 * (at == topic) for at in range(12)],
            }
            for n, topic in enumerate(topics)
        ]

    return make


def losses(slates, decay):
    whole = sum(decay**n / math.log2(n + 2) for n in range(10))
    return [
        1 - sum(item["score"] / math.log2(item["position"] + 1) for item in s["items"]) / whole
        for s in slates
    ]


@pytest.mark.parametrize(
    ("method", "scores"),
    [("mmr", "ratio"), ("mmr", "rank"), ("threshold", "ratio"), ("dpp", "ratio"), ("xquad", "ratio")],
)
def test_max_loss_holds_from_a_cold_start_on_each_surface_and_after_a_drift(method, scores):
    feed = Feed(f"scores: {scores}\ndiversity: {{method: {method}, max_loss: 1%}}")
    for surface, decay in (("home", 0.95), ("search", 0.98), ("home", 0.98)):
        lost = losses(day(feed, 300, scattered(decay), surface=surface), decay)
        assert sum(lost) / len(lost) == pytest.approx(0.01, abs=0.001) and max(lost) <= 0.05 + 1e-6


def test_an_override_of_strength_takes_the_place_of_max_loss():
    loaded = parse_rules("diversity: {max_loss: 1%}\nsurfaces: {search: {diversity: {strength: 0.5}}}")
    assert (loaded.resolve().diversity.max_loss, loaded.resolve("search").diversity.max_loss) == (0.01, None)
