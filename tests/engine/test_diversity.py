"""Diversity through the whole engine: with rules, intents and topics."""

import numpy as np
import pytest
from pytest import approx

from feedrank.selection.methods import METHODS
from tests.engine.feed import DAY, NOW, Feed, ranked, rules
from tests.selection.reference import assert_greedy, problem_of

TOPICS = "abcde"


def random_request(seed):
    rng = np.random.default_rng(seed)
    embeddings, scores = rng.normal(size=(40, 12)).astype(np.float32), np.append(1, rng.random(39))
    topics, intents, creators = (
        rng.random((40, 5)) * (rng.random((40, 5)) < 0.4),
        rng.random(5),
        rng.integers(0, 7, 40),
    )
    candidates = [
        {"id": n, "score": scores[n], "creator": creators[n], "embedding": embeddings[n]}
        | {"topics": dict(zip(TOPICS, topics[n], strict=True))}
        for n in range(40)
    ]
    return candidates, dict(zip(TOPICS, intents, strict=True)), embeddings, topics


@pytest.mark.parametrize(
    ("method", "mmr"), [*((method, 0) for method in METHODS), ("xquad", 0.3), ("proportional", 0.3)]
)
def test_every_method_takes_the_best_gain_that_a_cap_allows(method, mmr):
    extra = f", mmr: {mmr}" if mmr else ""
    feed = Feed(
        f"diversity: {{method: {method}, strength: 0.6{extra}}}\n"
        + rules("type: quota, per: creator, max: 2")
    )
    for seed in range(8):
        candidates, intents, embeddings, topics = random_request(seed)
        picks = feed.ids(candidates, intents=intents)
        creators, scores = (np.array([c[field] for c in candidates]) for field in ("creator", "score"))
        assert len(picks) == 10 and np.bincount(creators[picks]).max() <= 2
        problem = problem_of(embeddings, scores, 0.6, topics, list(intents.values()), mmr)
        assert_greedy(
            method,
            problem,
            picks,
            allowed=lambda taken, c=creators: np.bincount(c[taken], minlength=7)[c] < 2,
        )


def test_topic_similarity_is_the_cosine_of_tf_idf_weights():
    feed = Feed("diversity: {method: mmr, strength: 0.7, similarity: topics}")
    for seed in range(8):
        candidates, _, _, topics = random_request(seed)
        weights = topics * (1 + np.log(41 / (1 + (topics > 0).sum(axis=0))))
        assert_greedy("mmr", problem_of(weights, [c["score"] for c in candidates], 0.7), feed.ids(candidates))


def shares(feed, **fields):
    """With xQuAD at strength 1 and relevance 1, an item's first gain is its topic's intent."""
    candidates = ranked(*({"id": n, "topics": [topic]} for n, topic in enumerate("xxxy")), score=1)
    scores = feed.scores(candidates, size=1, **fields)
    return scores[0]["gain"], scores[3]["gain"]


def test_intents_come_from_the_request_else_from_clicks_else_from_the_candidates():
    feed = Feed(
        "diversity: {method: xquad, strength: 1}", [{"id": n, "topics": ["Y"]} for n in ("new", "old")]
    )
    assert shares(feed) == approx((0.75, 0.25))
    feed.event("click", "new", time=NOW)
    feed.event("click", "old", time=NOW - 14 * DAY)
    feed.event("impression", "old", time=NOW)
    assert shares(feed) == approx((0.75 / 2.5, 1.75 / 2.5))
    assert shares(feed, intents={"X": 6, "y": 2, "absent": 2}) == approx((0.6, 0.2))
    assert shares(feed, personalize=False) == approx((0.75, 0.25))


@pytest.mark.parametrize("method", METHODS)
def test_serving_leaves_the_cached_vectors_as_they_were(method):
    candidates, *_ = random_request(0)
    feed = Feed(f"diversity: {{method: {method}, strength: 0.6}}", candidates)
    bare = [{"id": candidate["id"], "score": candidate["score"]} for candidate in candidates]
    before = feed.scores(bare)
    feed.slate([candidate | {"embedding": -candidate["embedding"][::-1]} for candidate in candidates])
    assert feed.scores(bare) == before
