"""Every kind of bad input, under every method."""

import math

import numpy as np
import pytest
from pytest import approx

from feedrank import BadInput, RulesError
from feedrank.selection.methods import METHODS
from tests.engine.feed import Feed, ids, ranked, rules


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def feed(method):
    return Feed(f"diversity: {{method: {method}, strength: 0.5}}")


def varied(count, scale=1.0, shift=0.0):
    rng = np.random.default_rng(count)
    return [
        {
            "id": n,
            "score": (rng.random() + shift) * scale,
            "embedding": rng.normal(size=16),
            "topics": [f"t{n % 4}"],
        }
        for n in range(count)
    ]


def test_a_candidate_without_a_usable_score_or_id_is_dropped_and_counted(feed):
    scores = [None, math.nan, math.inf, -math.inf, "high", True, [1]]
    broken = [{"id": "missing"}, *({"id": f"b{n}", "score": score} for n, score in enumerate(scores))]
    slate = feed.slate([*broken, {"score": 9}, {"id": "", "score": 9}, {"id": 1.5, "score": 9}, *varied(12)])
    assert ids(slate) == feed.ids(varied(12))
    assert slate["dropped"] == {"invalid_score": 8, "invalid_id": 3}


def test_the_same_id_twice_is_one_candidate_with_the_higher_score(feed):
    candidates = [
        {"id": 42, "score": 0.2},
        {"id": "42", "score": 0.9},
        {"id": 42.0, "score": 0.9},
        {"id": 42},
    ]
    slate = feed.slate([*candidates, {"id": "b", "score": "0.5"}])
    assert [(item["id"], item["score"], item["source_rank"]) for item in slate["items"]] == [
        ("42", 0.9, 2),
        ("b", 0.5, 5),
    ]
    assert slate["dropped"] == {"duplicate": 2, "invalid_score": 1}


@pytest.mark.parametrize("embedding", [None, [0] * 16, [math.nan] * 16, [1, 2, 3], [], "text", b"odd"])
def test_a_candidate_without_a_usable_embedding_has_no_advantage(feed, embedding):
    candidates = varied(8)
    twin = min(candidates, key=lambda candidate: candidate["score"])
    blank = twin | {"id": "blank", "score": twin["score"] * 0.999, "embedding": embedding}
    slate = feed.ids([*candidates, blank])
    assert len(slate) == 9 and slate.index(twin["id"]) < slate.index("blank")


def test_without_any_embeddings_or_topics_the_order_is_that_of_relevance(feed):
    assert feed.ids(ranked(*"abcd")[::-1]) == list("abcd")


@pytest.mark.parametrize("shift", [0, -0.5, -2])
def test_scaling_all_scores_changes_nothing(feed, shift):
    slates = [feed.ids(varied(30, scale, shift)) for scale in (1, 1e-300, 7, 1e300)]
    assert len(slates[0]) == 10 and all(slate == slates[0] for slate in slates)


def test_equal_scores_give_a_full_slate(feed):
    assert len(set(feed.ids(varied(30, scale=0)))) == 10


def test_a_boost_never_lowers_an_item(method, feed):
    boosted = Feed(
        f"diversity: {{method: {method}, strength: 0.5}}\n" + rules("type: boost, where: {id: 3}, factor: 3")
    )
    candidates = varied(10, shift=-2)
    assert boosted.relevance(candidates)[3] == approx(3 * feed.relevance(candidates)[3])
    assert boosted.ids(candidates).index(3) <= feed.ids(candidates).index(3)


def test_few_or_no_candidates_give_a_short_slate(feed):
    assert [len(feed.ids(varied(count))) for count in (0, 1, 4)] == [0, 1, 4]
    assert feed.ids(varied(4), size=0) == []


def test_low_rank_embeddings_do_not_cut_the_slate_short(feed):
    assert len(set(feed.ids(ranked(*({"id": n, "embedding": [1, n % 2]} for n in range(20)))))) == 10


def test_a_second_page_is_full_and_new(feed):
    first, second = (feed.ids(varied(25), session_id="s") for _ in range(2))
    assert len(set(first + second)) == 20


def test_zero_is_zero(method):
    novelty = "novelty: {seen: {penalty: 0}, similar: {penalty: 0}}\n"
    feed = Feed(
        f"diversity: {{method: {method}, strength: 0}}\n{novelty}"
        + rules("type: quota, where: {topics: t0}, max: 0")
    )
    feed.event("click", 1)
    by_score = sorted(varied(30), key=lambda candidate: -candidate["score"])
    assert feed.ids(varied(30)) == [candidate["id"] for candidate in by_score if candidate["id"] % 4][:10]


def test_yaml_that_looks_like_something_else_matches_as_typed(method):
    feed = Feed(
        f"diversity: {{method: {method}}}\n" + rules("type: exclude, where: {id: [NO, 0123, 1e3, 12:30]}")
    )
    assert feed.ids(ranked("NO", "0123", "1e3", "12:30", "false", "123", "1000", "750")) == [
        "false",
        "123",
        "1000",
        "750",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sise: 3", "did you mean size"),
        ("size: 3\nsize: 4", "size"),
        ("size: many", "many"),
        (rules("type: quota, min: 3, max: 2"), "min"),
    ],
)
def test_broken_rules_are_refused_with_their_line(method, text, cause):
    with pytest.raises(RulesError, match=rf"rules:[34].*{cause}"):
        Feed(f"diversity: {{method: {method}}}\n{text}")


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        (
            {"candidates": [{"id": n, "score": 1} for n in range(10_001)]},
            "10,001 candidates is over the limit of 10,000",
        ),
        ({"size": 501}, "limit of 500"),
        (
            {"candidates": ranked({"id": "a", "embedding": [1] * 4097})},
            "4,097 dimensions is over the limit of 4,096",
        ),
        ({"context": {"text": "x" * 2**23}}, "bytes in a message is over the limit of 8,388,608"),
    ],
    ids=["candidates", "size", "dimensions", "bytes"],
)
def test_input_past_a_limit_is_refused_by_name_and_the_next_request_is_served(feed, fields, limit):
    with pytest.raises(BadInput, match=limit) as refusal:
        feed.slate(**{"candidates": [], "request_id": "big"} | fields)
    assert (refusal.value.cause, refusal.value.request_id) == ("limit", "big")
    assert feed.ids(ranked("a")) == ["a"]


def test_too_much_work_in_one_request_is_refused():
    items = [{"id": n, "embedding": np.ones(128, "<f4").tobytes()} for n in range(10_000)]
    with pytest.raises(
        BadInput, match=r"multiplications \(facility, 10,000 candidates, 128 dimensions, size 10\)"
    ):
        Feed("diversity: {method: facility}", items).slate([{"id": n, "score": n} for n in range(10_000)])


def test_too_many_counters_are_refused():
    candidates = [
        {"id": n, "score": n, "tags": list(range(n // 2 * 90, n // 2 * 90 + 90))} for n in range(1000)
    ]
    with pytest.raises(BadInput, match="20,000,000 counters"):
        Feed(rules("type: quota, per: tags, max: 1, window: 5")).slate(candidates, size=500)


def test_too_many_rule_checks_are_refused():
    feed = Feed(rules(*(f"type: quota, per: f{n}, max: 1, window: 100" for n in range(3))))
    with pytest.raises(BadInput, match="rule checks"):
        feed.slate([{"id": n, "score": n} for n in range(10_000)], size=500)


def test_a_picked_candidate_that_cannot_be_echoed_is_the_callers_fault():
    with pytest.raises(BadInput, match="a candidate cannot be read") as refusal:
        Feed().slate([{"id": "a", "score": 1, 5: "a key that is not text"}])
    assert refusal.value.cause == "invalid"
