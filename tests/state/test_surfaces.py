"""Pages, refreshes and impressions belong to a session's surface."""

import pytest

from feedrank.state.users import session
from tests.engine.feed import DAY, NOW, ranked, rules

EIGHT = ranked(*({"id": item, "creator": "ann" if item in "abcd" else item} for item in "abcdefgh"))
ROWS = "size: 2\nsurfaces: {top: {feed: home}, new: {feed: HOME}, other: {feed: elsewhere}}"


def pages(service, *requests, **shared):
    """A request is `surface`, or `surface page`."""
    asked = (dict(zip(("surface", "page"), each.split(), strict=False)) for each in requests)
    return " ".join("".join(service.ids(EIGHT, **{"session_id": "s"} | shared | each)) for each in asked)


def impression(item, **fields):
    return {"type": "impression", "item_id": item, "session_id": "s", "time": NOW} | fields


@pytest.mark.parametrize("who", [{}, {"user_id": None}, {"personalize": False}, {"session_id": None}])
def test_another_list_between_two_pages_disturbs_neither(worker, who):
    asked = "home 1", "related 1", "Home 2", "related 1", "home 3", "related 2", "home 1"
    assert pages(worker("size: 2"), *asked, **who) == "ab ab cd ab ef cd ab"


def test_each_surface_counts_its_own_pages(worker):
    service = worker("size: 2\n" + rules("type: pin, item: h, position: 1"))
    assert pages(service, "home", "home", "related", "home") == "ha bc ha de"
    assert service.slate(EIGHT, session_id="s", surface="related")["page"] == 2


def test_a_window_carries_on_within_its_surface_and_a_session_cap_over_all(worker):
    windowed = worker("size: 1\n" + rules("type: quota, per: creator, max: 1, window: 2"))
    assert pages(windowed, "home", "related", "home", "home") == "a a e b"
    capped = worker("size: 2\n" + rules("type: quota, per: creator, max: 3, over: session"))
    assert pages(capped, "home", "related", "home 1", session_id="t") == "ab ae ef"


def test_the_rows_of_one_feed_avoid_each_other_also_after_a_refresh(worker):
    asked = "top 1", "new 1", "other 1", "search 1", "top 2", "new 1", "top 1"
    assert pages(worker(ROWS), *asked) == "ab cd ab ab ef cd ab"


def test_rows_that_come_in_one_batch_avoid_each_other(worker):
    rows = [
        {"candidates": EIGHT, "session_id": "s", "request_id": "r", "surface": row} for row in ("top", "new")
    ]
    assert [[item.id for item in each.result.slate.items] for each in worker(ROWS).answers(*rows)] == [
        ["a", "b"],
        ["c", "d"],
    ]


def test_a_feed_at_the_top_joins_every_surface_that_does_not_leave_it(worker):
    service = worker("size: 2\nfeed: all\nsurfaces: {search: {feed: off}}")
    assert pages(service, "", "home", "unheard-of", "search", "home") == "ab cd ef ab gh"


@pytest.mark.parametrize("type", ["impression", "skip"])
@pytest.mark.parametrize("who", [{}, {"user_id": None}, {"personalize": False}])
def test_a_prefetched_page_is_not_repeated_once_it_is_shown(worker, type, who):
    service = worker("size: 2")
    assert pages(service, "home 1", **who) + pages(service, "home 2", record=False, **who) == "abcd"
    service.events(*(impression(item, type=type, surface="HOME", **who) for item in "cd"))
    assert pages(service, "home 3", "related 1", "home 1", **who) == "ef ab ab"


def test_a_fallback_first_page_is_not_repeated(worker):
    service = worker("size: 2")
    service.events(impression("a"), impression("b", session_id="another"), impression("c", session_id=None))
    assert pages(service, "") == "bc"


def test_an_impression_that_a_refresh_overtook_hides_nothing(worker):
    service = worker("size: 2")
    pages(service, "home 1", "home 2")
    pages(service, "home 1", time=NOW + 5)
    service.events(impression("c", surface="home"), impression("d", surface="home", time=NOW + 6))
    assert pages(service, "home 2", time=NOW + 7) == "ce"


def test_impressions_of_a_served_page_leave_the_session_alone(store, worker):
    service = worker("size: 2")
    pages(service, "home")
    before = store.stored(b":session:")
    service.events(
        *(impression(item, surface="home") for item in "ab"),
        impression("c", surface="home", time=NOW - 2 * DAY),
    )
    assert store.stored(b":session:") == before


def test_unpersonalised_pages_leave_nothing_under_the_user(store, worker):
    service = worker("size: 2\nnovelty: {served: {}, seen: {}}")
    service.events(impression("h", personalize="no"))
    assert pages(service, "", "", personalize=False) == "ab cd"
    assert pages(service, "", personalize=False, user_id="another") == "ab"
    assert service.report() is None and service.report("session:s")["served"] == []
    assert max(write.lifetime for key, write in store.written.items() if b":item:" not in key) == DAY
    assert pages(service, "") == "ab"
    service.events({"type": "forget", "user_id": None, "session_id": "s", "time": NOW + 1})
    assert pages(service, "", personalize=False, time=NOW + 2) == "ab"


def test_a_session_at_its_bounds_keeps_what_was_shown_last(worker, monkeypatch):
    monkeypatch.setattr(session, "MAX_SURFACES", 3)
    monkeypatch.setattr(session, "MAX_SHOWN", 7)
    service = worker("size: 2")
    assert pages(service, "home", "x", "y", "home", "z", "home", "x") == "ab ab ab cd ab ef ab"
    assert service.service.users.dropped["session"] > 0
