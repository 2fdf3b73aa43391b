"""What counts as a repeated request, and what its answer holds."""

import pytest

from tests.engine.feed import ids, ranked, rules

FOUR = ranked({"id": "a", "creator": "ann", "payload": b"\xff"}, "b", "c", "d")
SAME = {"request_id": "r", "session_id": "s"}


@pytest.mark.parametrize("change", [{"surface": "related"}, {"page": 2}, {"candidates": FOUR[1:]}])
def test_another_surface_page_or_candidate_makes_another_request(worker, change):
    service, first = worker("size: 1"), {"candidates": FOUR, **SAME}
    for _ in range(2):  # and each is still known when it comes again
        assert [service.ids(**asked) for asked in (first, first | change)] == [["a"], ["b"]]


def test_new_scores_do_not_make_another_request(worker):
    service = worker("size: 1")
    assert service.slate(FOUR, **SAME) == service.slate(ranked(*"dcba"), **SAME)


@pytest.mark.parametrize(
    "change",
    [
        {"candidates": ranked({"id": "a", "payload": "mine"}, *"bcd")},
        {"candidates": ranked(*"dcba")},
        {"size": 1},
    ],
)
def test_anonymous_callers_never_get_each_others_slate(worker, change):
    service, first = worker(), {"candidates": FOUR, "request_id": 1, "user_id": None}
    alone = service.slate(**first | change, record=False)
    assert service.slate(**first) != alone == service.slate(**first | change)
    assert service.answers(first)[0].result is None


@pytest.mark.parametrize(
    "happens",
    [
        lambda service: service.items({"id": "a", "deleted": True}),
        lambda service: service.items({"id": "a", "nsfw": True}),
        lambda service: service.events({"type": "mute", "creator": "ann"}),
        lambda service: service.events({"type": "dismiss", "item_id": "a"}),
    ],
    ids=["withdrawn", "excluded", "muted", "dismissed"],
)
def test_a_repeat_lacks_what_is_barred_since_and_is_otherwise_identical(worker, happens):
    make = "size: 3\n" + rules("type: exclude, where: {nsfw: true}, if_missing: skip")
    first = worker(make).slate(FOUR, **SAME)
    happens(worker(make))
    assert worker(make).slate(FOUR, **SAME) == first | {"items": first["items"][1:]}


def test_a_repeat_follows_new_rules_and_knows_an_item_that_was_only_pinned(worker):
    service = worker("size: 3\n" + rules("type: pin, item: p, position: 1"))
    service.items({"id": "p"})
    first = service.slate(FOUR, **SAME)
    assert ids(first) == ["p", "a", "b"] and worker().slate(FOUR, **SAME) == first
    service.items({"id": "p", "deleted": True})
    assert worker(rules("type: exclude, where: {id: b}")).ids(FOUR, **SAME) == ["a"]
