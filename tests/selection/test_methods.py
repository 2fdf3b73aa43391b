import numpy as np
import pytest
import pyversity

from feedrank import diversify
from feedrank.selection.methods import METHODS
from tests.selection.reference import assert_greedy, problem_of


def random_input(seed, blanks=0.0):
    rng = np.random.default_rng(seed)
    count, dimensions = rng.integers(2, 70), rng.choice([3, 8, 33])
    embeddings = (rng.normal(size=(count, dimensions)) + rng.choice([0, 1])) * rng.uniform(0.1, 9, (count, 1))
    embeddings[rng.random(count) < blanks] = rng.choice([0, np.nan])
    topics = rng.random((count, 6)) * (rng.random((count, 6)) < 0.3)
    extra = {"topics": topics, "intents": rng.random(6) * [0, 1, 1, 1, 1, 1]}
    return embeddings.astype(np.float32), rng.random(count) ** rng.choice([0.1, 1, 4]), extra


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("window", "blanks"), [(None, 0), (3, 0), (None, 0.3), (4, 0.3)])
def test_each_pick_has_the_best_gain_by_the_reference(method, window, blanks):
    for seed in range(24):
        embeddings, relevance, extra = random_input(seed, blanks)
        strength = (0.1, 0.5, 0.9, 1.0)[seed % 4]
        picks = diversify(embeddings, relevance, 12, method, strength, window=window, **extra)
        assert len(set(picks)) == len(picks) == min(12, len(relevance))
        assert_greedy(method, problem_of(embeddings, relevance, strength, **extra), picks, window)


@pytest.mark.parametrize("method", METHODS)
def test_strength_0_is_the_order_of_relevance(method):
    embeddings, relevance, extra = random_input(3)
    assert list(diversify(embeddings, relevance, 9, method, 0, **extra)) == list(np.argsort(-relevance)[:9])


@pytest.mark.parametrize("method", METHODS)
def test_ties_go_to_the_higher_relevance_then_the_earlier_candidate(method):
    relevance = np.tile([0.5, 0.9], 20)
    picks = diversify(np.ones((40, 4), np.float32), relevance, 24, method, 1.0, topics=np.zeros((40, 1)))
    assert list(picks) == [*range(1, 40, 2), 0, 2, 4, 6]


@pytest.mark.parametrize("seed", range(20))
def test_picks_are_pyversitys_where_the_formulas_agree(seed):
    rng = np.random.default_rng(seed)
    embeddings, scores = rng.normal(size=(300, 48)).astype(np.float32), rng.random(300).astype(np.float32)
    diversity = rng.uniform(0.1, 0.9)
    theirs = pyversity.diversify(embeddings, scores, 15, "mmr", diversity).indices
    assert list(diversify(embeddings, scores, 15, "mmr", diversity)) == list(theirs)
    theirs = pyversity.diversify(embeddings, scores, 15, "dpp", diversity).indices
    quality = np.exp((1 - diversity) * (scores - scores.mean()) / scores.std())
    assert list(diversify(embeddings, quality, 15, "dpp", 0.5)) == list(theirs)


def test_proportional_gives_60_40_intents_6_and_4_of_10():
    topics, relevance = np.repeat(np.eye(2), 20, axis=0), np.linspace(1, 0.1, 40)
    picks = diversify(np.zeros((40, 0)), relevance, 10, "proportional", 1, topics=topics, intents=[60, 40])
    assert list(topics[picks].sum(axis=0)) == [6, 4]


def test_coverage_gives_every_topic_one_item_before_any_gets_a_second():
    topics = np.eye(5)[[0] * 8 + [1] * 4 + [2, 2, 3, 4]]
    picks = diversify(np.zeros((16, 0)), np.linspace(1, 0.1, 16), 6, "coverage", 1, topics=topics)
    assert list(picks[:5]) == [0, 8, 12, 14, 15]


def test_clusters_share_the_slate_by_their_relevance():
    embeddings = np.eye(2, dtype=np.float32)[[0] * 30 + [1] * 20]
    assert list(embeddings[diversify(embeddings, np.ones(50), 10, "clusters", 1)].sum(axis=0)) == [6, 4]


def test_mmr_compares_with_every_pick_and_keeps_the_order_picked():
    embeddings = np.array([[1, 0, 0], [1, 0.01, 0], [0, 1, 0], [0, 0, 1]], np.float32)
    assert list(diversify(embeddings, [1, 0.95, 0.9, 0.5], 4, "mmr", 0.5)) == [0, 2, 3, 1]


def test_dpp_fills_by_relevance_once_the_rank_runs_out():
    rng = np.random.default_rng(0)
    embeddings = (rng.normal(size=(60, 3)) @ rng.normal(size=(3, 64))).astype(np.float32)
    relevance = rng.random(60)
    picks = list(diversify(embeddings, relevance, 20, "dpp", 0.9))
    assert picks[3:] == [index for index in np.argsort(-relevance) if index not in picks[:3]][:17]
