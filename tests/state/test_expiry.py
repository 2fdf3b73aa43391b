"""An item with `expires_at` is withdrawn from then on, and its storage is freed."""

import time

import pytest

from feedrank import BadInput
from feedrank.rules import parse_rules
from feedrank.state.memory import MemoryStore
from tests.engine.feed import DAY, NOW, Feed, ranked, rules
from tests.state import scenario

NO_NSFW = rules("type: exclude, where: {nsfw: true}, if_missing: skip")


@pytest.mark.parametrize("is_inline", [True, False])
@pytest.mark.parametrize(
    ("expires_at", "end"),
    [
        (NOW, NOW),
        (NOW * 1000, NOW),
        (str(NOW), NOW),
        ("2023-11-14T23:13:20+01:00", NOW),
        ("2023-11-14 23:13:20", NOW),
        ("2023-11-14", NOW + 2800),
    ],
)
def test_it_is_served_until_then_however_the_time_is_written(worker, is_inline, expires_at, end):
    service, item = worker("timezone: Europe/Oslo"), {"id": "a", "expires_at": expires_at}
    service.items(*([] if is_inline else [item]))
    slates = [service.slate(ranked(item if is_inline else "a"), time=when) for when in (end - 1, end)]
    assert [slate["dropped"] for slate in slates] == [{}, {"withdrawn": 1}]


@pytest.mark.parametrize("never", [None, "", 0, False, float("nan"), "9999-12-31T00:00:00Z"])
def test_what_exports_write_for_never(never):
    feed = Feed("", [{"id": "a", "expires_at": never}])
    assert feed.ids(ranked("a", {"id": "b", "expires_at": never})) == ["a", "b"]


def test_a_time_that_cannot_be_read_is_refused_or_else_withdraws():
    with pytest.raises(BadInput, match="`expires_at`: 'soon' is not a time"):
        Feed("", [{"id": "a", "expires_at": "soon"}])
    slate = Feed().slate(ranked({"id": "a", "expires_at": "soon"}))
    assert (slate["items"], slate["unreadable"]) == ([], {"expires_at": 1})


def test_a_pin_a_repeat_and_an_inline_time_do_not_outlast_it(worker):
    service = worker(rules("type: pin, item: p, position: 1"))
    service.items({"id": "p", "expires_at": NOW + 5}, {"id": "a", "expires_at": NOW + 5})
    candidates = ranked({"id": "a", "expires_at": NOW + DAY}, "b")
    assert service.ids(candidates, request_id="r") == ["p", "a", "b"]
    assert (
        service.ids(candidates, request_id="r", time=NOW + 5)
        == service.ids(candidates, time=NOW + 5)
        == ["b"]
    )


def test_updates_merge_and_can_move_or_clear_the_time(store, worker):
    service, soon = worker(NO_NSFW), time.time() + 100
    service.items({"id": "a", "expires_at": soon, "nsfw": True}, {"id": "b", "expires_at": soon})
    service.items({"id": "a", "expires_at": soon + DAY}, {"id": "b", "title": "t"})
    assert [service.slate(ranked("a", "b"), time=soon + 1)["dropped"]] == [{"withdrawn": 1, "excluded": 1}]
    service.items({"id": "a", "expires_at": None, "nsfw": False}, {"id": "b", "expires_at": None})
    assert service.ids(ranked("a", "b"), time=soon + 2 * DAY) == ["a", "b"]
    assert not store.stored(b":expiring") and {
        write.lifetime for key, write in store.written.items() if b":item:" in key
    } == {0}


def test_the_storage_goes_and_the_item_stays_withdrawn():
    now = [NOW]
    store = MemoryStore(lambda: now[0])
    bulk = {"embedding": [1.0] * 128, "title": "x" * 500, "expires_at": NOW + 10}

    def feed():  # with a cold cache
        return scenario.Feed(store, rules=parse_rules(NO_NSFW), clock=lambda: now[0])

    def served(**fields):
        request = {"request_id": now[0], "candidates": ranked("a", "flagged", "taken down"), "record": False}
        return scenario.ids_in(feed().slates(request | fields)[0])

    def item_bytes():
        return sum(map(len, filter(None, store.read([key for key in store._entries if b":item:" in key]))))

    feed().items(
        bulk | {"id": "a"},
        bulk | {"id": "flagged", "nsfw": "yes"},
        bulk | {"id": "taken down", "deleted": True},
    )
    assert served() == ["a"] and item_bytes() > 3000
    now[0] += 10
    assert served() == served(time=NOW) == [] and item_bytes() < 250
    feed().items(*({"id": item, "expires_at": now[0] + 10} for item in ("a", "flagged", "taken down")))
    assert served() == ["a"]
    now[0] += 91 * DAY
    assert "taken down" not in served() and item_bytes() < 100
