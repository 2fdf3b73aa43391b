"""What counts as a repeated request, and what its answer holds."""

import uuid
from pathlib import Path
from random import Random

import pytest

from tests.engine.feed import ids, ranked, rules

FOUR = ranked({"id": "a", "creator": "ann", "payload": b"\xff"}, "b", "c", "d")
SAME = {"request_id": "r", "session_id": "s"}


@pytest.mark.parametrize("change", [{"surface": "related"}, {"page": 2}, {"candidates": FOUR[1:]}])
def test_another_surface_page_or_candidate_makes_another_request(worker, change):
    service, first = worker("size: 1\nfeed: all"), {"candidates": FOUR, **SAME}
    for _ in range(2):  # and each is still known when it comes again
        assert [service.ids(**asked) for asked in (first, first | change)] == [["a"], ["b"]]


def test_new_scores_do_not_make_another_request(worker):
    service = worker("size: 1")
    rescored = [each | {"score": 5 + rank} for rank, each in enumerate(FOUR)]
    assert service.slate(FOUR, **SAME) == service.slate(rescored[::-1], **SAME)


EVERYTHING = """
size: 8
exploration: {positions: [4]}
experiments: [{name: all, share: 100%, set: {diversity: mmr}}]
""" + rules(
    "type: pin, item: pinned, position: 2",
    "type: quota, where: {id: i0}, min: 1",
    "type: quota, where: {local: true}, min: 1",
    "type: exclude, where: {age_limit: {gt: 17}}, if_missing: skip",
)


@pytest.mark.parametrize("seed", range(8))
def test_a_repeat_is_the_same_to_the_byte_and_in_any_order(worker, seed):
    random, service = Random(seed), worker(EVERYTHING)
    service.items({"id": "pinned"})
    scores = [
        random.random,
        lambda: random.randrange(9),
        lambda: random.random() * 1e300,
        lambda: str(random.random()),
    ]
    candidates = [
        {
            "id": random.choice([f"i{n}", n]),
            "score": scores[seed % 4](),
            "payload": random.choice([None, [n]]),
        }
        for n in range([1, 9, 300, 3000][seed // 2])
    ]
    candidates += [
        {"score": 1},
        {"id": "unscored"},
        {"id": "odd", "score": 0, "age_limit": "?"},
        candidates[0],
    ]
    request = {"candidates": candidates, "surface": "Home", "explain": seed == 3, "user_id": 7, **SAME}
    service.slate(ranked("earlier"), session_id="s", surface="home", user_id=7)
    first, again, shuffled = service.answers(
        request, request, request | {"candidates": random.sample(candidates, len(candidates))}
    )
    assert again.result is shuffled.result is None and first.result.slate.page == 2
    assert first.packed == again.packed == shuffled.packed


@pytest.mark.parametrize("score", [0.93, 1 - 7 / 100, 0.10000000149011612, 3, -2.5e-7, 0.123456789012345])
def test_a_rescored_repeat_gives_the_first_score_to_seven_digits_or_better(worker, score):
    service = worker()
    service.slate([{"id": "a", "score": score}], **SAME)
    (item,) = service.slate([{"id": "a", "score": 77}], **SAME)["items"]
    assert item["score"] == (pytest.approx(score, rel=1e-7) if score == 0.123456789012345 else score)


def test_a_stored_slate_holds_no_id_and_is_small(store, worker):
    service = worker(
        Path(__file__).parents[2].joinpath("rules/default.yaml").read_text().partition("version: 1")[2]
    )
    candidates = [
        {"id": str(uuid.UUID(int=n * 7**40)), "score": 1 / (n + 1), "payload": "x" * 99} for n in range(500)
    ]
    for _ in "12":
        service.slate(candidates, session_id="s")
    slates = [write.value for write in store.written.values() if write.lifetime == 3600]
    assert len(slates) == 2 and max(map(len, slates)) <= 76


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
