import subprocess
import sys
from itertools import combinations

import ir_measures
import numpy as np
import pyndeval
import pytest
from ir_measures import RR, R, nDCG
from pytest import approx

from feedrank.lab.metrics import formulas
from feedrank.lab.metrics.intervals import Means

DOCUMENTS = [f"d{number}" for number in range(30)]


@pytest.mark.parametrize("cutoff", [3, 10, 20])
def test_relevance_agrees_with_ir_measures(cutoff):
    for random in map(np.random.default_rng, range(100)):
        ranking = random.permutation(DOCUMENTS)[: random.integers(1, 25)].tolist()
        grades = {item: int(random.integers(1, 4)) for item in DOCUMENTS[: random.integers(1, 14)]}
        run = {"q": {item: float(-rank) for rank, item in enumerate(ranking)}}
        ours = {
            nDCG @ cutoff: formulas.ndcg,
            R @ cutoff: formulas.recall,
            RR @ cutoff: formulas.reciprocal_rank,
        }
        theirs = ir_measures.calc_aggregate(list(ours), {"q": grades}, run)
        assert {name: measure(ranking, grades, cutoff) for name, measure in ours.items()} == approx(theirs)


@pytest.mark.parametrize("cutoff", [5, 10, 20])
def test_alpha_ndcg_and_aspect_coverage_agree_with_ndeval(cutoff):
    for random in map(np.random.default_rng, range(200)):
        ranking = random.permutation(DOCUMENTS)[: random.integers(1, 25)].tolist()
        aspects = {
            item: set(random.choice(list("123456"), random.integers(1, 4)).tolist()) for item in DOCUMENTS[8:]
        }
        judgments = [("q", aspect, item, 1) for item in aspects for aspect in aspects[item]]
        run = [("q", item, float(-rank)) for rank, item in enumerate(ranking)]
        theirs = pyndeval.ndeval(judgments, run, [f"alpha-nDCG@{cutoff}", f"strec@{cutoff}"])["q"]
        shown = [aspects.get(item, ()) for item in ranking[:cutoff]]
        ours = (
            formulas.alpha_ndcg(aspects, cutoff)(ranking),
            formulas.aspect_coverage(shown, set().union(*aspects.values())),
        )
        assert ours == approx(tuple(theirs.values()))


def test_distances_are_over_every_pair_and_ignore_length():
    vectors = np.random.default_rng(0).normal(size=(7, 5))
    pairs = [1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in combinations(vectors, 2)]
    assert formulas.pairwise_distances(vectors) == approx((np.mean(pairs), min(pairs)))
    assert formulas.pairwise_distances(vectors[:1]) is None


def test_gini_is_half_the_relative_mean_difference():
    amounts = np.array([0, 0, 1, 5, 2, 9])
    assert formulas.gini(amounts) == approx(np.abs(amounts - amounts[:, None]).mean() / amounts.mean() / 2)
    assert formulas.gini([3, 3, 3]) == approx(0) and formulas.gini([0, 0]) is None


def test_intent_distance_is_the_share_of_the_slate_in_the_wrong_place():
    intents = {"a": 0.5, "b": 0.5}
    assert formulas.intent_distance([{"a": 1}, {"b": 1}, {}], intents) == 0
    assert formulas.intent_distance([{"a": 1}, {"a": 3, "b": 3}], intents) == approx(0.25)
    assert formulas.intent_distance([{"c": 1}], intents) == 1


def test_intervals_cover_the_mean_when_a_users_requests_are_alike():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        means = Means()
        for user, taste in enumerate(random.normal(size=60)):
            means.turn_to(user)
            for noise in random.normal(size=5):
                means.add("x", taste + noise / 5)
        covered += means.mean("x").low < 0 < means.mean("x").high
    assert 0.93 < covered / 400 < 0.985


def test_differences_are_paired_and_a_few_users_give_no_interval():
    means = Means()
    for user in range(50):
        means.turn_to(user)
        means.add("before", user)
        means.add("after", user + 1 + (-1) ** user / 10)
        means.add("rare", 1 if user < 3 else None)
    assert vars(means.difference("after", "before")) == approx({"value": 1, "low": 1, "high": 1}, abs=0.05)
    assert vars(means.mean("rare")) == {"value": 1, "low": None, "high": None}
    assert means.mean("never added") is None


def test_metrics_intervals_and_tables_need_no_service():
    modules = "feedrank.lab.metrics.formulas, feedrank.lab.metrics.intervals, feedrank.lab.report.tables"
    check = f"import sys, {modules}; sys.exit(bool({{'numba', 'feedrank.service'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
