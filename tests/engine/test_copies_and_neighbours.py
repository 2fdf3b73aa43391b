"""`dedupe`, `separate`, `bury`, and caps on impressions. tests/guarantee has the harder cases."""

import pytest

from feedrank import Reranker
from tests.engine.feed import DAY, NOW, Feed, ids, ranked, rules

STORIES = [
    {"id": "wire", "embedding": [1, 0], "image": [1, 0]},
    {"id": "reprint", "embedding": [1, 0], "image": [0, 1]},
    {"id": "other", "embedding": [0, 1], "image": [1, 0]},
]


def test_the_default_rules_show_one_of_two_copies_unless_that_shortens_the_slate():
    candidates = [each | {"score": score} for each, score in zip(STORIES, (1, 1, 0.01), strict=True)]
    short, full = (Reranker().rerank({"request_id": 1, "size": n, "candidates": candidates}) for n in (2, 3))
    assert (ids(short), len(ids(full))) == (["wire", "other"], 3)


@pytest.mark.parametrize(("against", "event"), [("seen", "click"), ("dismissed", "dismiss")])
def test_a_copy_of_the_past_is_kept_out(against, event):
    for listed, expected in ((against, ["other"]), ("session", ["reprint", "other"])):
        feed = Feed(rules(f"type: dedupe, against: {listed}"), STORIES)
        feed.event(event, "wire")
        assert feed.ids(ranked("reprint", "other")) == expected


def test_another_vector_can_be_compared():
    feed = Feed("diversity: {method: mmr, strength: 0.5, vector: image}", STORIES)
    assert feed.ids(ranked("wire", "other", "reprint")) == ["wire", "reprint", "other"]


@pytest.mark.parametrize(
    "rule", ["type: dedupe", "type: separate, keep: {id: wire}, away_from: {id: reprint}, gap: slate"]
)
def test_it_is_named_in_unmet_and_in_explain(rule):
    slate = Feed(rules(rule), STORIES).slate(ranked("wire", "reprint", "other"), explain=True)
    assert ids(slate) == ["wire", "other"]
    assert slate["unmet"][0]["rule"] == "size" and "r0" in slate["unmet"][0]["reason"]
    (absent,) = slate["explain"]["absent"]
    assert absent["id"] == "reprint" and "r0" in str(absent)
    soft = Feed(rules(f"{rule}, soft: true"), STORIES).slate(ranked("wire", "reprint", "other"))
    assert (len(ids(soft)), [each["rule"] for each in soft["unmet"]]) == (3, ["r0"])


@pytest.mark.parametrize("method", ["none", "mmr", "dpp", "xquad", "threshold"])
def test_a_buried_item_is_last_whatever_it_adds_to_diversity(method):
    feed = Feed(
        f"diversity: {{method: {method}, strength: 0.9}}\n" + rules("type: bury, where: {id: other}"), STORIES
    )
    assert feed.ids(ranked("other", "wire", "reprint")) == ["wire", "reprint", "other"]


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_cap_on_impressions_counts_what_was_seen_and_not_what_was_served(is_inline):
    ads = [{"id": f"ad{n}", "campaign": "shoes"} for n in range(4)]
    rule = "type: quota, per: campaign, max: 2, over: 1d, count: impressions"
    feed = Feed(rules(rule), [] if is_inline else ads)
    sent = ads if is_inline else [ad["id"] for ad in ads]
    for _ in range(2):
        assert feed.ids(ranked(*sent), time=NOW - 9) == ["ad0", "ad1"]
    feed.event("impression", "ad0", time=NOW - 2 * DAY)
    feed.event("impression", "ad0")
    assert feed.ids(ranked(*sent[2:])) == ["ad2"]
    feed.event("impression", "ad1")
    assert feed.ids(ranked(*sent[2:])) == []
    assert len(feed.ids(ranked(*sent[2:]), user_id="someone else")) == 2
