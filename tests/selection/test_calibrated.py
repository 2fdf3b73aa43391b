"""What `calibrated` adds to the tests that every method takes."""

import numpy as np
import pytest

from feedrank import diversify
from tests.engine.feed import Feed, ranked
from tests.engine.test_goals import day, losses, scattered
from tests.selection.reference import divergence


def seats(kinds, intents, count=10):
    """How many picks each kind of item gets at full strength. A kind is a row of topic weights."""
    kind_of = np.repeat(range(len(kinds)), 20)
    relevance, topics = np.linspace(1, 0.1, len(kind_of)), np.array(kinds, float)[kind_of]
    picks = diversify(
        np.zeros((len(topics), 0)), relevance, count, "calibrated", 1, topics=topics, intents=intents
    )
    return np.bincount(kind_of[picks], minlength=len(kinds)).tolist()


@pytest.mark.parametrize("intents", [[7, 3, 0], [1, 6, 3], [2, 4, 4]])
def test_the_slate_has_the_mix_of_the_intents(intents):
    assert seats(np.eye(3), intents) == intents


def test_a_topic_that_is_not_wanted_takes_up_part_of_a_seat():
    assert seats([[0, 0], [1, 1], [1, 0]], [1, 0]) == [0, 0, 10]


def test_a_vanishing_intent_is_none():
    assert seats(np.eye(2), [1e-320, 1]) == [0, 10]


def test_the_terms_of_a_slate_add_up_to_the_fall_in_its_divergence():
    topics, intents = np.random.default_rng(0).random((30, 4)).round(1), np.array([0.1, 0.2, 0.3, 0.4])
    candidates = ranked(*({"id": n, "topics": dict(enumerate(row))} for n, row in enumerate(topics)))
    feed = Feed("diversity: {method: calibrated, strength: 1}")
    items = feed.slate(candidates, intents=dict(enumerate(intents)), explain=True)["items"]
    fall = np.log(100) - divergence(topics, intents, [item["id"] for item in items])
    assert sum(item["explain"]["gain"] for item in items) == pytest.approx(fall, abs=1e-4)


def test_max_loss_holds_its_budget_and_buys_a_closer_mix():
    intents, make, offered = np.array([0.5, 0.3, 0.2, 0, 0, 0]), scattered(0.98), []

    def remembered(draw):
        offered.append(make(draw))
        return offered[-1]

    feed = Feed("diversity: {method: calibrated, max_loss: 1%}")
    slates = day(feed, 300, remembered, intents=dict(enumerate(intents)))
    assert np.mean(losses(slates, 0.98)) == pytest.approx(0.01, abs=0.001)
    before, after = [], []
    for candidates, slate in zip(offered, slates, strict=True):
        topics = np.eye(6)[[each["topics"][0] for each in candidates]]
        before.append(divergence(topics, intents, list(range(10))))
        after.append(divergence(topics, intents, [item["id"] for item in slate["items"]]))
    assert np.mean(after) < 0.7 * np.mean(before)
