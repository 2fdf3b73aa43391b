import pytest

from tests.engine.default_rules import compare

pytestmark = pytest.mark.slow


def test_the_default_rules_beat_the_ranker_on_diversity_and_repeats():
    ranker, ours = compare()
    assert (
        ours["mean distance"] > ranker["mean distance"] and ours["least distance"] > ranker["least distance"]
    )
    assert ours["repeats"] < ranker["repeats"] / 2
