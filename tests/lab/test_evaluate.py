import math

import ir_measures
import pyndeval
import pytest
from pytest import approx

from feedrank import sample
from tests.lab.running import DAY, HOUR, NOW, request, values

ITEMS = [
    {"id": "a", "creator": "x", "topics": ["red"], "embedding": [1, 0], "published_at": NOW - HOUR},
    {"id": "b", "creator": "x", "topics": ["RED"], "embedding": [2, 0], "published_at": NOW - HOUR},
    {"id": "c", "creator": "y", "topics": ["blue"], "embedding": [0, 1], "published_at": NOW - 2 * DAY},
    {"id": "d", "creator": "z", "topics": ["green"]},
]
CAP = "size: 2\nrules: [{name: cap, type: quota, per: creator, max: 1}]"
SECOND = 1 / math.log2(3)


def test_every_measure_on_a_worked_example(lab):
    click = {"type": "click", "user_id": "other", "item_id": "a", "time": NOW - 1}
    report = lab.report(
        "evaluate",
        [request(1, "a", "b", "c", intents={"Red": 3, "blue": 1})],
        rules=CAP,
        items=ITEMS,
        events=[click],
        truth=[{"request_id": "1", "relevant": ["c", "d"]}],
    )
    assert values(report) == approx(
        {
            "empty_slates": 0,
            "short_slates": 0,
            "ndcg": SECOND / (1 + SECOND),
            "recall": 0.5,
            "mrr": 0.5,
            "score_retained": (3 + SECOND) / (3 + 2 * SECOND),
            "mean_distance": 1,
            "least_distance": 1,
            "aspect_coverage": 1,
            "alpha_ndcg": SECOND / (1 + SECOND),
            "intent_distance": 0.25,
            "repeat_rate": 0,
            "novelty": (math.log2(5 / 2) + math.log2(5)) / 2,
            "fresh_share": 0.5,
            "crowded_slates": 0,
            "catalogue_coverage": 0.5,
            "creator_gini": 0,
        }
    )
    ranker = values(report, 0)
    assert (ranker["ndcg"], ranker["least_distance"], ranker["creator_gini"]) == approx((0, 0, 0.5))
    (cap,) = report["rules"]
    assert (cap["binds"], cap["unmet"]) == (1, 0)
    assert cap["cost"]["score_retained"]["value"] == approx(1 - values(report)["score_retained"])


def test_the_rankers_row_on_the_sample(lab):
    files = {"items": sample.ITEMS, "truth": sample.TRUTH}
    ranker = values(lab.report("evaluate", sample.REQUESTS, "--first-pages", rules="size: 10", **files), 0)
    expected = 0.0985, 0.908, 0.557, 0
    names = "ndcg", "mean_distance", "least_distance", "crowded_slates"
    assert [ranker[name] for name in names] == approx(expected, rel=1e-3)


def test_the_rankers_order_is_by_score_and_turns_pages(lab):
    unsorted = request(1, "a", "b", "c", session_id="s")
    unsorted["candidates"].reverse()
    truth = [{"request_id": 1, "relevant": ["a"]}, {"request_id": 2, "relevant": {"b": 2, "a": 0, "c": None}}]
    report = lab.report(
        "evaluate", [unsorted, unsorted, unsorted | {"request_id": 2}], rules="size: 1", truth=truth
    )
    assert report["requests"] == 2 and values(report, 0)["ndcg"] == 1


def test_judgments_as_trec_gives_them_agree_with_ir_measures_and_ndeval(lab):
    """There are no items, users or times. Nothing is relevant to topic 2, and topic 3 is not judged."""
    qrels = [
        ("1", "1", "b", 1),
        ("1", "2", "b", 3),
        ("1", "3", "b", 0),
        ("1", "1", "c", 2),
        ("1", "4", "z", 1),
    ]
    qrels += [("1", "1", "a", -2), ("2", "1", "a", 0)]
    truth = [{"request_id": q, "relevant": {d: str(g)}, "subtopics": {d: [s]}} for q, s, d, g in qrels]
    scores = {"a": -5.1, "b": -5.2, "c": -5.3}
    requests = [
        {"request_id": q, "candidates": [{"id": d, "score": s} for d, s in scores.items()]} for q in "123"
    ]
    report = lab.report("evaluate", requests, truth=truth)
    highest = {"1": {"a": -2, "b": 3, "c": 2, "z": 1}, "2": {"a": 0}}
    (ndcg,) = ir_measures.calc_aggregate(
        [ir_measures.nDCG @ 10], highest, dict.fromkeys("123", scores)
    ).values()
    theirs = pyndeval.ndeval(
        qrels[:5], [("1", *each) for each in scores.items()], ["alpha-nDCG@10", "strec@10"]
    )
    ours = [values(report, 0)[name] for name in ("ndcg", "alpha_ndcg", "aspect_coverage")]
    assert ours == approx([ndcg, *theirs["1"].values()])
    assert {"least_distance", "repeat_rate", "fresh_share"} <= report["absent"].keys()


def test_a_later_event_never_reaches_an_earlier_slate(lab):
    requests = [request("late", "a", "b", time=NOW + 2), request("early", "a", "b")]
    events = [{"type": "click", "user_id": "u", "item_id": "a", "time": NOW + 1}]
    report = lab.report("evaluate", requests, rules="novelty: {seen: {penalty: 1}}", events=events)
    assert [slate["request_id"] for slate in report["changes"]["most_changed"]] == ["late"]


def test_each_side_repeats_by_its_own_history(lab):
    visits = [request(n, "a", "b", time=NOW + n * HOUR, session_id=n) for n in range(2)]
    report = lab.report("evaluate", visits, rules="size: 1\nnovelty: {served: {penalty: 0.9}}")
    assert (values(report, 0)["repeat_rate"], values(report)["repeat_rate"]) == (0.5, 0)


def test_inline_fields_count_and_senseless_ones_are_missing(lab):
    senseless = {"id": "d", "embedding": "x", "topics": {"a": "b"}, "creator": [[]], "published_at": "?"}
    inline = [item | {"score": -1e308} for item in (*ITEMS[1:3], senseless)]
    measures = values(lab.report("evaluate", [request(1, candidates=inline), request(2)]))
    assert (measures["least_distance"], measures["fresh_share"], measures["score_retained"]) == (1, 0.5, 1)
    assert not {"ndcg", "novelty", "catalogue_coverage"} & measures.keys()


def test_a_pinned_outsider_and_an_unmet_rule(lab):
    pin, needy = (
        "{name: p, type: pin, item: c, position: 1}",
        "{name: n, type: quota, where: {id: q}, min: 1}",
    )
    report = lab.report(
        "evaluate", [request(1, "a", "b")], rules=f"size: 2\nrules: [{pin}, {needy}]", items=ITEMS
    )
    kept = 2 * SECOND / (2 + SECOND)
    assert (values(report)["score_retained"], values(report)["least_distance"]) == approx((kept, 1))
    assert [(rule["binds"], rule["unmet"]) for rule in report["rules"]] == [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ([{"request_id": "other", "relevant": ["a"]}], "no line gives relevant items"),
        ([{"request_id": 1, "clicked": ["a"]}], ":1: Object missing required field `relevant`"),
        ([{"request_id": 1, "relevant": "a,b"}], "got `str` - at `$.relevant`"),
        ([{"request_id": 1, "relevant": {"a": "high"}}], "got `str`"),
    ],
)
def test_truth_that_cannot_be_used_is_refused_with_the_cause(lab, truth, cause):
    result = lab.run("evaluate", [request(1, "a")], truth=truth)
    assert result.exit_code == 1 and cause in result.stderr and not result.stdout


def test_a_bad_request_is_named_and_the_rest_are_measured(lab):
    result = lab.run("evaluate", [{"request_id": 1}, request(2, "a"), request(3, "a", deadline=NOW - 1)])
    assert result.exit_code == 1 and "2 refused" in result.stderr and "Requests: 1." in result.stdout
    assert "holds no request" in lab.run("evaluate", []).stderr


def test_compare_names_who_wins_and_shows_the_most_changed_slate_first(lab):
    requests = [request(1, "a", "c"), request(2, "a", "b", "c"), request(3, "d", "c")]
    lifted = "size: 2\nrules: [{name: lift, type: boost, where: {id: c}, factor: 9}]"
    report = lab.report("compare", requests, rules=("size: 2", lifted), items=ITEMS)
    changes = report["changes"]
    assert (changes["slates"], changes["only_reordered"]) == (3, 2)
    assert changes["creators"] == [
        {"name": "y", "before": 2, "after": 3},
        {"name": "x", "before": 3, "after": 2},
    ]
    assert [topic["name"] for topic in changes["topics"]] == ["blue", "red"]
    assert [[card["id"] for card in changes["most_changed"][0][s]] for s in ("before", "after")] == [
        ["a", "b"],
        ["c", "a"],
    ]
    assert report["differences"]["least_distance"]["value"] == approx(0.5)


def test_compare_prints_users_text_as_text_and_needs_two_files(lab):
    items = [item | {"title": "[bold]\x1b[2J"} for item in ITEMS]
    printed = lab.run("compare", [request(1, "a", "b", "c")], rules=("size: 2", CAP), items=items).stdout
    assert "+ c [bold]\\x1b[2J" in printed and "\x1b" not in printed
    assert lab.run("compare", [request(1, "a")], rules=CAP).exit_code == 2
