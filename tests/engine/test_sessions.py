import pytest

from feedrank import BadInput
from tests.engine.feed import DAY, NOW, Feed, ids, ranked

SIX = ranked(*"abcdef")
SERVED = "size: 2\nnovelty: {served: {penalty: 0.5}}"


def pages(feed, *requests):
    return ["".join(feed.ids(SIX, **request)) for request in requests]


def test_pages_follow_on_until_a_refresh_or_a_new_session():
    s = {"session_id": "s"}
    assert pages(Feed("size: 2"), s, s, s | {"page": 3}, s, s | {"page": 1}, s, {"session_id": "t"}) == [
        *("ab", "cd", "ef", ""),
        *("ab", "cd", "ab"),
    ]


def test_repeat_in_session_lifts_the_ban():
    assert pages(Feed("size: 2\nnovelty: {repeat_in_session: true}"), *[{"session_id": "s"}] * 2) == [
        "ab",
        "ab",
    ]


def test_without_a_session_id_only_an_explicit_page_follows_on():
    assert pages(Feed("size: 2"), {}, {}, {"page": 2}, {"page": 3}, {}) == ["ab", "ab", "cd", "ef", "ab"]


def test_a_session_left_for_a_day_starts_again():
    assert pages(Feed("size: 2"), {"session_id": "s"}, {"session_id": "s", "time": NOW + DAY + 1}) == [
        "ab",
        "ab",
    ]


def test_the_session_stands_in_for_a_missing_user():
    feed = Feed(SERVED)
    feed.event("dismiss", "a", user_id=None, session_id="s")
    visitor = {"user_id": None, "session_id": "s"}
    assert pages(feed, visitor, visitor | {"page": 1}, {"user_id": "s"}) == ["bc", "de", "ab"]


@pytest.mark.parametrize("nobody", [None, ""])
def test_visitors_without_ids_share_nothing(nobody):
    assert pages(Feed(SERVED), *[{"user_id": nobody, "session_id": nobody, "page": 2}] * 2) == ["ab", "ab"]


def test_a_repeated_request_gets_the_same_slate_and_counts_once():
    feed = Feed("size: 2")
    first = feed.slate(SIX, session_id=7, request_id=42)
    assert feed.slate(SIX[::-1], session_id="7", request_id="42") == first
    assert feed.ids(SIX, session_id=7) == ["c", "d"]
    assert feed.ids(SIX[3:], session_id=7, request_id=42, user_id="other") == ["d", "e"]


def test_record_false_uses_history_and_leaves_none():
    s = {"session_id": "s"}
    prefetch = s | {"record": False, "request_id": "p"}
    assert pages(Feed("size: 2"), s, prefetch, s, prefetch) == ["ab", "cd", "cd", "ef"]


def test_personalize_false_neither_uses_nor_keeps_history():
    private = {"personalize": False, "session_id": "s"}
    assert pages(Feed(SERVED), private, {"session_id": "s"}, private, {"session_id": "s"}) == [
        "ab",
        "ab",
        "cd",
        "cd",
    ]


def test_an_expired_request_is_refused_and_not_recorded():
    feed = Feed("size: 2")
    with pytest.raises(BadInput, match=r"^expired$"):
        feed.slate(SIX, session_id="s", deadline="2020-01-01T00:00:00Z")
    assert feed.ids(SIX, session_id="s", deadline="2099-01-01T00:00:00Z") == ["a", "b"]


def test_creator_fatigue_is_remembered_between_pages():
    feed = Feed("size: 1\nnovelty: {creator: {penalty: 0.2}}")
    candidates = ranked({"id": "a", "creator": "c"}, {"id": "b", "creator": "c"}, "other")
    assert [feed.ids(candidates, session_id="s") for _ in range(2)] == [["a"], ["other"]]


@pytest.mark.parametrize("is_inline", [True, False])
@pytest.mark.parametrize(
    "method",
    ["mmr", "dpp", "ssd", "msd", "facility", "xquad", "proportional", "coverage", "mmr, similarity: topics"],
)
def test_a_diversity_window_starts_from_the_previous_page(method, is_inline):
    items = [
        {"id": f"{t}{n}", "topics": [t], "embedding": [t == "x", t == "y"]} for t in "xy" for n in range(3)
    ]
    items = [item | {"embedding": list(map(float, item["embedding"]))} for item in items]
    feed = Feed(
        f"size: 1\ndiversity: {{strength: 0.9, window: 2, method: {method}}}", [] if is_inline else items
    )
    candidates = ranked(*(items if is_inline else [item["id"] for item in items]))
    assert feed.ids(candidates[:1], session_id="s") == ["x0"]
    assert feed.ids(candidates[1:5], session_id="s") == ["y0"]
    assert feed.ids(candidates[1:5], session_id="s", page=1) == ["x1"]


def test_the_slate_echoes_ids_scores_and_payloads_as_sent():
    candidates = [{"id": "low", "score": 0.5}, {"id": 42, "score": 3, "payload": {"k": [1, b"\xff", None]}}]
    slate = Feed().slate(candidates, request_id=1, user_id=2, session_id="3")
    assert slate == {
        "request_id": 1,
        "user_id": 2,
        "session_id": "3",
        "surface": None,
        "page": 1,
        "unreadable": {},
        "rules_version": slate["rules_version"],
        "experiments": [],
        "items": [
            {
                "id": 42,
                "position": 1,
                "source_rank": 2,
                "score": 3,
                "reason": "ranked",
                "payload": {"k": [1, b"\xff", None]},
            },
            {"id": "low", "position": 2, "source_rank": 1, "score": 0.5, "reason": "ranked"},
        ],
        "unmet": [],
        "dropped": {},
    }
    assert ids(slate) == [42, "low"] and len(slate["rules_version"]) == 6
