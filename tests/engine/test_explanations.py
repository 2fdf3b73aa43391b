import pytest
from pytest import approx

from feedrank.selection.methods import METHODS
from tests.engine.feed import Feed, ranked, rules
from tests.engine.test_diversity import random_request

RULES = rules(
    "type: exclude, where: {id: banned}",
    "type: quota, per: creator, max: 1",
    "type: quota, where: {id: needed}, min: 1",
    "type: boost, where: {id: first}, factor: 2",
)


def test_each_absent_candidate_has_its_cause():
    feed = Feed("size: 3\n" + RULES)
    feed.slate(ranked("earlier"), session_id="s")
    candidates = ranked(
        "banned", "earlier", {"id": "first", "creator": "c"}, {"id": "capped", "creator": "c"}
    )
    candidates += ranked("second", "displaced", "low", "needed", score=0.5)
    slate = feed.slate(candidates, session_id="s", explain=True)
    assert {entry["id"]: (entry["why"], entry["rule"]) for entry in slate["explain"]["absent"]} == {
        "banned": ("excluded", "r0"),
        "earlier": ("repeat", None),
        "capped": ("capped", "r1"),
        "displaced": ("displaced", "r2"),
        "low": ("outscored", None),
    }
    first, _, needed = (item["explain"] for item in slate["items"])
    assert (first["boosts"], first["relevance"], first["rule"], needed["rule"]) == ({"r3": 2}, 2, None, "r2")


def test_a_cap_that_kept_the_slate_short_is_named():
    slate = Feed(rules("type: quota, per: creator, max: 1")).slate(
        ranked("a", "b", creator="c"), explain=True
    )
    assert [(entry["why"], entry["rule"]) for entry in slate["explain"]["absent"]] == [("capped", "r0")]


@pytest.mark.parametrize("method", METHODS)
def test_explaining_does_not_change_the_slate(method):
    feed = Feed(
        f"diversity: {{method: {method}, strength: 0.6}}\n" + rules("type: quota, per: creator, max: 2")
    )
    candidates, *_ = random_request(5)
    plain, explained = feed.slate(candidates, record=False), feed.slate(candidates, explain=True)
    breakdowns = [item.pop("explain") for item in explained["items"]]
    assert explained.pop("explain")["method"] == method and explained["items"] == plain["items"]
    if method not in ("none", "dpp"):
        assert all(each["gain"] == approx(0.4 * each["relevance"] + each["diversity"]) for each in breakdowns)
