import math

import pytest
from pytest import approx

from tests.engine.feed import DAY, HOUR, NOW, Feed, ranked, rules


def scored(**scores):
    return [{"id": item, "score": score} for item, score in scores.items()]


def equals(*items):
    return ranked(*items, score=1)


@pytest.mark.parametrize(
    ("method", "scores", "expected"),
    [
        ("ratio", (8, 4, 2), (1, 0.5, 0.25)),
        ("ratio", (6, 2, -2), (1, 0.5, 0)),
        ("ratio", (-1, -2, -3), (1, 0.5, 0)),
        ("ratio", (1.7e308, 0, -1.7e308), (1, 0.5, 0)),
        ("minmax", (8, 4, 2), (1, 1 / 3, 0)),
        ("rank", (4, 900, 2), (0.5, 1, 0)),
        ("rank", (5, 5, 2), (1, 1, 0)),
        *(
            (method, (score,) * 3, (1, 1, 1))
            for method in ("ratio", "minmax", "rank")
            for score in (3, 0, -3)
        ),
    ],
)
def test_scaling(method, scores, expected):
    relevance = Feed(f"scores: {method}").relevance(scored(**dict(zip("abc", scores, strict=True))))
    assert [relevance[item] for item in "abc"] == approx(expected, abs=2e-6)
    assert min(relevance.values()) > 0


def test_tiny_scores_keep_their_order_above_the_lowest():
    assert Feed().ids(scored(zero=0, tinier=1e-31, tiny=1e-30, big=1)) == ["big", "tiny", "tinier", "zero"]


def test_only_eligible_candidates_set_the_scale():
    feed = Feed(rules("type: exclude, where: {id: a}"))
    assert feed.relevance(scored(a=100, b=4, c=2)) == {"b": 1, "c": 0.5}


@pytest.mark.parametrize(("method", "second"), [("ratio", 0.5), ("minmax", 0), ("rank", 0)])
def test_sources_are_scaled_apart(method, second):
    ads = [candidate | {"source": "ads"} for candidate in scored(x=900, y=450)]
    relevance = Feed(f"scores: {{method: {method}, per: source}}").relevance(ads + scored(a=0.2, b=0.1))
    assert relevance == approx({"x": 1, "y": second, "a": 1, "b": second}, abs=2e-6)


def test_freshness_halves_and_a_future_date_gains_no_more_than_now():
    times = {"now": NOW, "old": NOW - 6 * HOUR, "future": NOW + 30 * DAY, "ms": (NOW - 12 * HOUR) * 1000}
    times |= {"text": "2023-11-14T16:13:20Z", "broken": "yesterday", "none": None}
    candidates = equals(*({"id": item, "published_at": time} for item, time in times.items()))
    assert Feed("freshness: {boost: 0.4, half_life: 6h}").relevance(candidates) == approx(
        {"now": 1.4, "old": 1.2, "future": 1.4, "ms": 1.1, "text": 1.2, "broken": 1, "none": 1}
    )


def test_boosts_multiply_and_never_lower_a_negative_score():
    feed = Feed(
        rules("type: boost, where: {video: true}, factor: 3", "type: boost, where: {id: b}, factor: 0.5")
    )
    candidates = [{"id": "a", "score": -1}, {"id": "b", "score": -2, "video": True}, {"id": "c", "score": -3}]
    assert feed.relevance(candidates)["b"] == approx(0.75)


def test_served_and_creator_penalties_fade_from_the_last_slate():
    feed = Feed(
        "size: 1\nnovelty: {served: {penalty: 0.4, half_life: 1h}, creator: {penalty: 0.2, half_life: 2h}}"
    )
    candidates = equals({"id": "a", "creator": "c"}, {"id": "b", "creator": "c"}, "other")
    assert feed.ids(candidates) == ["a"]
    assert feed.relevance(candidates, time=NOW + 2 * HOUR) == approx({"a": 0.9 * 0.9, "b": 0.9, "other": 1})
    assert feed.relevance(candidates, time=NOW - DAY) == approx({"a": 0.6 * 0.8, "b": 0.8, "other": 1})
    assert feed.relevance(candidates, user_id="someone else") == {"a": 1, "b": 1, "other": 1}


def test_seen_goes_by_the_latest_impression_or_click_and_expires():
    feed = Feed("novelty: {seen: {penalty: 0.8, half_life: 70d}}")
    feed.event("click", "a", time=NOW - 70 * DAY)
    feed.event("impression", "a", time=NOW - 80 * DAY)
    feed.event("impression", "b", time=NOW)
    feed.event("click", "expired", time=NOW - 91 * DAY)
    assert feed.relevance(equals("a", "b", "expired")) == approx({"a": 0.6, "b": 0.2, "expired": 1})


def test_similar_compares_with_the_last_seen_items():
    vectors = {"oldest": [0, 0, 1], "older": [0, 1, 0], "newest": [1, 0, 0]}
    feed = Feed(
        "novelty: {similar: {penalty: 0.5, last: 2}}", [{"id": i, "embedding": v} for i, v in vectors.items()]
    )
    for item, age in (("newest", 1), ("oldest", 3), ("older", 2)):
        feed.event("impression", item, time=NOW - age)
    candidates = {"twin": [2, 0, 0], "between": [3, 4, 0], "opposite": [-1, -1, 0], "long ago": [0, 0, 1]}
    assert feed.relevance(equals(*({"id": i, "embedding": v} for i, v in candidates.items()))) == approx(
        {"twin": 0.5, "between": 0.6, "opposite": 1, "long ago": 1}
    )


def test_an_item_without_an_embedding_does_not_escape_the_similar_penalty():
    feed = Feed("novelty: {similar: {penalty: 0.5}}")
    feed.event("click", "a")
    candidates = ranked(
        {"id": "a", "embedding": [1, 0]}, "blank", {"id": "far", "embedding": [0, 1], "score": 0.1}
    )
    assert feed.scores(candidates)["blank"]["similar"] == approx(0.5)


def test_novelty_where_spares_other_items():
    feed = Feed("novelty: {seen: {penalty: 0.5}, where: {kind: post}}")
    feed.event("click", "post", time=NOW)
    feed.event("click", "tool", time=NOW)
    assert feed.relevance(equals({"id": "post", "kind": "post"}, "tool")) == {"post": 0.5, "tool": 1}


WORKED_EXAMPLE = [
    {"id": "A", "score": 1, "embedding": [1, 0, 0]},
    {"id": "B", "score": 0.88 / 0.9, "embedding": [0.95, math.sqrt(1 - 0.95**2), 0]},
    {"id": "C", "score": 0.80 / 0.9, "embedding": [0.2, 0, math.sqrt(1 - 0.2**2)]},
]
AS_GIVEN = rules("type: boost, factor: 0.9")  # undoes the scaling, so that r is 0.9, 0.88 and 0.80


def test_the_worked_example_for_mmr():
    feed = Feed("size: 2\ndiversity: {method: mmr, strength: 0.3}\n" + AS_GIVEN)
    assert feed.scores(WORKED_EXAMPLE)["B"]["position"] == 1  # where it came closest
    assert feed.scores(WORKED_EXAMPLE[:2])["B"]["gain"] == approx(0.331, abs=1e-6)
    assert feed.ids(WORKED_EXAMPLE) == ["A", "C"]


@pytest.mark.parametrize(("second", "determinant"), [(1, 0.061), (2, 0.498)])
def test_the_worked_example_for_dpp(second, determinant):
    feed = Feed("size: 2\ndiversity: {method: dpp, strength: 0.5}\n" + AS_GIVEN)
    gains = [scores["gain"] for scores in feed.scores([WORKED_EXAMPLE[0], WORKED_EXAMPLE[second]]).values()]
    assert math.exp(2 * sum(gains)) == approx(determinant, abs=5e-4)
    assert feed.ids(WORKED_EXAMPLE) == ["A", "C"]
