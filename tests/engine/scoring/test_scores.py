"""Scores of any range keep their order, and those that were set by hand distort nothing."""

import numpy as np
import pytest

from tests.engine.feed import Feed, ids, ranked, rules

SCALINGS = ["ratio", "minmax", "rank"]
RANKERS = {
    "probabilities": lambda random, count: random.random(count),
    "logits": lambda random, count: random.normal(0, 3, count),
    "log probabilities": lambda random, count: -random.exponential(2, count),
    "bm25": lambda random, count: random.gamma(4, 3, count),
    "counts": lambda random, count: random.integers(0, 90, count).astype(float),
}


def scored(scores, random=None, prefix=""):
    def extras():
        return {} if random is None else {"embedding": random.normal(size=4), "topics": [random.integers(5)]}

    return [{"id": f"{prefix}{n}", "score": score, **extras()} for n, score in enumerate(scores)]


@pytest.mark.parametrize("scaling", SCALINGS)
def test_without_diversity_the_order_is_that_of_the_scores(scaling):
    random, feed = np.random.default_rng(0), Feed(f"scores: {scaling}")
    extremes = [
        1e-9,
        2e-9,
        1e-300,
        5e-324,
        0.0,
        1e30,
        1.1e30,
        1.7e308,
        -1.7e308,
        -3.4028235e38,
        -999,
        -1e9,
        -5,
        0.5,
    ]
    for _ in range(300):
        scores = random.choice([*extremes, *random.normal(size=8)], random.integers(1, 20)).tolist()
        served = feed.slate(scored(scores), size=int(random.integers(1, 21)))["items"]
        assert [item["score"] for item in served] == sorted(scores, reverse=True)[: len(served)]
        assert len(served) > 0


@pytest.mark.parametrize("ranker", RANKERS)
@pytest.mark.parametrize(
    "settings", ["scores: ratio", "scores: minmax", "scores: rank", "scores: {per: source}"]
)
def test_padding_changes_no_slate_that_has_enough_others(ranker, settings):
    random = np.random.default_rng(1)
    feed = Feed(
        f"{settings}\ndiversity: {{strength: 0.7}}\n" + rules("type: quota, where: {topics: 0}, min: 2")
    )
    for count in (10, 30, 200):
        real = [each | {"source": "ranker"} for each in scored(RANKERS[ranker](random, count), random)]
        for masks in ([-999], [-1e9] * 300, [-999, -9999, -3.4e38], random.normal(size=300) - 1e9):
            slate = feed.slate([*scored(masks, random, "pad"), *real])
            assert (ids(slate), slate["dropped"]) == (feed.ids(real), {"masked": len(masks)})


def test_the_usual_marker_is_a_mask_also_beside_large_scores():
    assert Feed("size: 3").relevance(scored([800, 400, 200, -999])) == {"0": 1, "1": 0.5, "2": 0.25}


def test_masks_fill_a_slate_that_would_be_short_and_come_last():
    twins = [{"id": name, "score": score, "embedding": [1, 0]} for name, score in (("a", 0.9), ("b", 0.1))]
    masks = [{"id": name, "score": score, "embedding": [0, 1]} for name, score in (("z", -1e9), ("y", -1e8))]
    assert Feed("diversity: mmr").ids([*masks, *twins], size=3) == ["a", "b", "y"]


def test_a_pinned_item_is_served_though_the_ranker_masks_it():
    feed = Feed("size: 2\n" + rules("type: pin, item: z, position: 1"))
    assert feed.ids([*scored([0.9, 0.8, 0.1]), {"id": "z", "score": -1e9}]) == ["z", "0"]


@pytest.mark.parametrize("ranker", RANKERS)
@pytest.mark.parametrize("scaling", SCALINGS)
def test_a_top_score_set_by_hand_gives_one_slate_at_any_height(ranker, scaling):
    random, feed = np.random.default_rng(2), Feed(f"scores: {scaling}\ndiversity: mmr")
    real = scored(RANKERS[ranker](random, 50), random)
    low, high = ([*real, {"id": "top", "score": score, "embedding": [1, 1, 1, 1]}] for score in (1e3, 1e12))
    assert feed.ids(low) == feed.ids(high) and feed.ids(low)[0] == "top"
    if scaling != "rank":
        assert feed.relevance(high) == feed.relevance(real) | {"top": 4}


@pytest.mark.parametrize("ranker", RANKERS)
def test_ordinary_scores_are_scaled_by_the_plain_formula(ranker):
    random, feed = np.random.default_rng(3), Feed()
    for count in (3, 5, 10, 50, 500) * 10:
        scores = RANKERS[ranker](random, count)
        low = min(0, scores.min())
        expected = (scores - low) / (scores.max() - low)
        relevance = feed.relevance(scored(scores))
        assert [relevance[str(n)] for n in range(count)] == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("method", ["none", "mmr", "dpp", "xquad"])
def test_a_factor_of_zero_puts_an_item_below_the_others(method):
    feed = Feed(f"diversity: {method}\n" + rules("type: boost, where: {sunk: true}, factor: 0"))
    sunk = [{"id": f"sunk {n}", "score": n, "embedding": [0, 1], "topics": "x", "sunk": True} for n in (1, 2)]
    twins = [{"id": name, "score": score, "embedding": [1, 0]} for name, score in (("a", -1), ("b", -9))]
    assert feed.ids([*sunk, *twins]) == ["a", "b", "sunk 2", "sunk 1"]
    absent = feed.slate([*sunk, *twins], size=2, explain=True)["explain"]["absent"]
    assert [entry["why"] for entry in absent] == ["outscored"] * 2


def test_an_item_that_two_sources_found_is_served_from_the_one_that_rates_it_higher():
    found = [
        ("best", 2, "bm25"),
        ("k1", 20, "bm25"),
        ("k2", 15, "bm25"),
        ("best", 0.95, "vector"),
        ("v", 0.6, "vector"),
    ]
    candidates = [
        {"id": name, "score": score, "source": source, "payload": source} for name, score, source in found
    ]
    feed = Feed("scores: {per: source}\n" + rules("type: boost, where: {source: vector}, factor: 1.01"))
    slate = feed.slate(candidates)
    assert (ids(slate), slate["dropped"]) == (["best", "k1", "k2", "v"], {"duplicate": 1})
    assert [slate["items"][0][key] for key in ("source_rank", "score", "payload")] == [4, 0.95, "vector"]


def test_a_quoted_score_is_a_score():
    assert Feed().ids([*ranked("a"), {"id": "b", "score": " 2.5 "}]) == ["b", "a"]
