"""A session that gains a user carries on, and nothing passes from one user to another."""

import pytest

from feedrank.state.store import StoreUnavailable
from tests.engine.feed import NOW, ranked, rules

EIGHT = ranked(*({"id": item, "creator": item.upper(), "topics": [f"about {item}"]} for item in "abcdefgh"))
NO_SEEN = "size: 2\n" + rules("type: exclude, where: {seen: true}")
VISITOR = {"user_id": None, "session_id": "s"}
DOINGS = [
    {"type": "dismiss", "item_id": "a"},
    {"type": "mute", "creator": "B"},
    {"type": "mute", "topic": "about c"},
    {"type": "like", "item_id": "d"},
]


def page(service, user, session="s", **fields):
    return "".join(service.ids(EIGHT, user_id=user, session_id=session, **fields))


def browse(service, **fields):
    service.events(*(event | VISITOR | fields for event in DOINGS))


def test_the_pages_carry_on_and_the_history_becomes_the_users(worker):
    service = worker(NO_SEEN)
    browse(service)
    assert [page(service, None), page(service, "u"), page(service, "u", "elsewhere")] == ["ef", "gh", "ef"]
    report = service.report(item_ids="abcdefgh")
    assert sorted(each["id"] for each in report["served"]) == list("efgh")
    assert report["seen"][0]["events"] == {"like": 1}
    assert service.report("session:s")["served"] == []


def test_also_within_one_batch(worker):
    asked = [{"candidates": EIGHT, "session_id": "s", "user_id": user} for user in (None, "u", "u")]
    slates = [answer.result.slate for answer in worker("size: 2").answers(*asked)]
    assert [(slate.page, slate.items[0].id) for slate in slates] == [(1, "a"), (2, "c"), (3, "e")]


def test_nothing_passes_to_the_next_user_of_the_session_even_on_a_replay(worker):
    service = worker(NO_SEEN)
    browse(service)
    assert page(service, "u") == "ef"
    browse(service)
    assert [page(service, None, time=NOW + 1), page(service, "v", time=NOW + 2)] == ["ab", "cd"]
    browse(service)
    assert page(service, "v", "elsewhere", time=NOW + 3) == "ab"
    assert service.report()["seen"][0]["events"] == {"like": 1}


def test_an_event_that_the_sign_in_overtook_still_reaches_the_user(worker):
    service = worker(NO_SEEN)
    page(service, None), page(service, "u")
    browse(service)
    assert page(service, "u", "elsewhere") == "ef"


@pytest.mark.parametrize("together", [True, False])
def test_an_event_signs_in_too(worker, together):
    service, own = worker(NO_SEEN), {"type": "click", "item_id": "e", "session_id": "s", "time": NOW}
    events = [*(event | VISITOR for event in DOINGS), own]
    for batch in [events] if together else [[each] for each in events]:
        service.events(*batch)
    assert page(service, "u", "elsewhere") == "fg"


def test_the_later_choice_wins_whoever_made_it(worker):
    service = worker(NO_SEEN)
    service.events(
        {"type": "undismiss", "item_id": "a", "time": NOW},
        {"type": "unmute", "creator": "B", "time": NOW - 9},
    )
    browse(service)
    assert page(service, "u") == "ae"


@pytest.mark.parametrize(("fields", "expected"), [({"record": False}, "gh"), ({"personalize": False}, "de")])
def test_a_request_that_keeps_no_history_honours_the_visitor_and_moves_nothing(worker, fields, expected):
    service = worker(NO_SEEN)
    browse(service)
    page(service, None)
    assert page(service, "u", **fields) == expected
    assert service.report() is None


def test_unpersonalised_pages_carry_on_too(worker):
    service = worker("size: 2")
    assert [page(service, user, personalize=False) for user in (None, "u", "u")] == ["ab", "cd", "ef"]


def test_caps_and_a_long_history_come_along(worker):
    service = worker(NO_SEEN + "  - {name: cap, type: quota, where: {id: [c, d, e]}, max: 2, over: 1d}")
    for who, own in ((VISITOR, "a"), ({}, "b")):
        items = [own, *(f"{own}{n}" for n in range(1500))]
        service.events(
            *({"type": "skip", "item_id": item, "time": NOW - 2000 + n} | who for n, item in enumerate(items))
        )
    assert [page(service, None), page(service, "u", page=1), page(service, "u", "elsewhere")] == [
        "bc",
        "cf",
        "fg",
    ]
    assert len(service.report()["seen"]) == 3002


def test_a_forgotten_user_gets_nothing_from_before_the_erasure(worker):
    service = worker(NO_SEEN)
    browse(service)
    page(service, None)
    service.events({"type": "forget", "time": NOW + 1})
    assert page(service, "u", time=NOW + 2) == "ab"


@pytest.mark.parametrize("commits_made", range(4))
@pytest.mark.parametrize("next_user", ["u", "v"])
def test_a_crash_at_any_step_leaves_it_all_with_exactly_one_user(store, worker, commits_made, next_user):
    service, left = worker(NO_SEEN), [commits_made]
    browse(service)

    def crash_in_turn():
        if not left[0]:
            raise StoreUnavailable("crashed")
        left[0], store.before_commit = left[0] - 1, crash_in_turn

    store.before_commit = crash_in_turn
    with pytest.raises(StoreUnavailable):
        page(service, "u")
    page(service, next_user)
    heir = "u" if commits_made else next_user
    assert [page(service, user, "elsewhere") for user in "uv"] == [
        "ef" if user == heir else "ab" for user in "uv"
    ]
