"""Long histories, which reach the archive, and ids that many people share."""

import random
from collections import Counter
from itertools import batched

import numpy as np
import pytest

from feedrank.engine.history import ENTRY, SEEN, SERVED
from feedrank.messages import BadInput
from feedrank.messages.event_types import EVENT_NAMES
from feedrank.state.users.archive import Archive, recall
from feedrank.state.users.retention import Retention
from tests.engine.feed import DAY, NOW, ranked, rules

PENALTIES = "novelty: {seen: {penalty: 0.8, half_life: 7d}, served: {penalty: 0.5, half_life: 1d}}\n"
NO_SEEN = rules("type: exclude, where: {seen: true}")
START = NOW - 30 * DAY


def see(service, count, **fields):
    for some in batched(range(count), 700, strict=False):
        service.events(
            *({"type": "impression", "item_id": f"seen{n}", "time": START + 60 * n} | fields for n in some)
        )


def serve(service, count):
    for page in range(count // 500):
        candidates = [{"id": f"served{500 * page + n}", "score": 1} for n in range(500)]
        service.slate(candidates, size=500, time=NOW - DAY + page)


def factors(service, term, *items):
    slate = service.slate(ranked(*items), explain=True, record=False)
    found = {item["id"]: item["explain"].get(term, 1) for item in slate["items"]}
    return [found[item] for item in items]


def test_ten_thousand_of_each_are_remembered_with_their_times_in_eight_bytes_each(store, worker):
    service = worker(PENALTIES)
    see(service, 10_000), serve(service, 10_000)
    assert factors(service, "seen", "seen0", "seen5000", "served0") == pytest.approx(
        [1 - 0.8 * 2 ** (-30 / 7), 1 - 0.8 * 2 ** (-(30 - 300_000 / DAY) / 7), 1], abs=1e-12
    )
    assert factors(service, "served", "served0", "seen0") == [0.75, 1]
    everything = [{"id": f"seen{n}", "score": 1} for n in range(10_000)]
    assert worker(NO_SEEN).slate(everything)["dropped"] == {"excluded": 10_000}
    assert (
        sum(len(value) for key, value in store.stored(b":user:").items() if b":session:" not in key)
        < 8 * 20_000
    )
    assert not +service.service.users.dropped
    store.bytes_written = 0
    service.events({"type": "dismiss", "item_id": "other"}, {"type": "impression", "item_id": "one more"})
    assert store.bytes_written < 1000


@pytest.mark.parametrize(
    ("text", "is_needed"), [(NO_SEEN, True), (PENALTIES, True), ("novelty: {seen: {half_life: 1s}}", False)]
)
def test_the_bound_drops_the_oldest_and_says_if_a_rule_needed_them(worker, text, is_needed):
    service = worker(text, retention=Retention(scale=0.1))
    see(service, 1400)
    assert service.service.users.dropped["seen"] == 400 * is_needed
    assert worker(NO_SEEN).ids(ranked("seen399", "seen400", "seen1399")) == ["seen399"]


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_exact_in_any_order_and_however_often_events_come(worker, seed):
    draw = random.Random(seed)
    sent = {
        (
            f"i{int(2000 * draw.random() ** 2)}",
            draw.choice([*["impression"] * 5, *EVENT_NAMES.values()]),
            START + draw.randrange(DAY),
        )
        for _ in range(3000)
    }
    service, expected = worker(), {}
    for some in batched(draw.sample(sorted(sent) * 2, 2 * len(sent)), 50 + 400 * seed, strict=False):
        service.events(*({"item_id": item, "type": type, "time": time} for item, type, time in some))
    for item, type, _ in sent:
        expected.setdefault(item, Counter())[type] += 1
    assert {each["id"]: each["events"] for each in service.report(item_ids=expected)["seen"]} == expected


def test_the_similar_penalty_still_finds_the_last_items_after_archiving(worker):
    service = worker("novelty: {similar: {penalty: 0.5, last: 100}}")
    service.items({"id": "seen1300", "embedding": [1, 0]}, {"id": "seen1299", "embedding": [0, 1]})
    see(service, 1400)
    slate = service.slate(ranked({"id": "a", "embedding": [1, 0]}, {"id": "b", "embedding": [0, 1]}))
    assert [item["id"] for item in slate["items"]] == ["b", "a"]


@pytest.mark.parametrize(("until", "left"), [(NOW, 0), (START + 60 * 999, 1100)])
def test_forget_reaches_the_archive_and_every_slate(store, worker, until, left):
    service = worker(NO_SEEN)
    see(service, 2100)
    service.answers(*({"candidates": ranked(str(n)), "session_id": n, "time": START} for n in range(700)))
    assert store.stored(b":index:")
    service.events({"type": "forget", "time": until})
    see(service, 1000)
    kept = [key for key in store.stored(b"") if b":item:" not in key]
    kinds = sorted(key.rpartition(b":")[2] for key in kept)
    assert kinds == ([b"archive", b"history", b"status"] if left else [b"status"])
    assert len(service.report()["seen"]) == left


@pytest.mark.parametrize("lifetime", [90 * DAY, 3650 * DAY])
def test_an_archive_reads_back_and_finds_exactly_its_items(lifetime):
    draw = np.random.default_rng(lifetime)
    entries = np.zeros(20_000, ENTRY)
    entries["key"], entries["time"] = (
        draw.integers(-(2**63), 2**63, 20_000),
        NOW - draw.integers(lifetime, size=20_000),
    )
    entries["kind"] = draw.choice([SERVED, 32, 32, 34], 20_000)
    entries["key"][:4] = -1, 1, 2**63 - 1, -(2**63)
    archive = Archive.of(entries, lifetime)
    searched, listed = archive.packed(lifetime)
    again = Archive.read(bytes(8) + searched, listed)
    assert again.served.tolist() == archive.served.tolist()
    assert {code: marks.tolist() for code, marks in again.events.items()} == {
        code: marks.tolist() for code, marks in archive.events.items()
    }
    words = np.frombuffer(bytes(8) + searched, np.uint32)
    found = {
        (key, kind): time for key, time, kind, _ in recall(words, entries["key"].copy()).view(ENTRY).tolist()
    }
    errors = [
        time - found[key, SERVED if kind == SERVED else SEEN] for key, time, kind, _ in entries.tolist()
    ]
    assert 0 <= min(errors) <= max(errors) <= (31 if lifetime > 194 * DAY else 0)
    strangers = draw.integers(-(2**63), 2**63, 3_000_000)
    assert len(recall(words, strangers).view(ENTRY)) < len(strangers) / 100_000


def test_a_request_reads_no_more_for_a_user_with_many_sessions_and_slates(store, worker):
    service, read = worker(), []
    for _ in range(12):
        service.answers(*({"candidates": [], "session_id": random.random().hex()} for _ in range(400)))
        store.bytes_read = 0
        service.slate([], record=False)
        read.append(store.bytes_read)
    assert max(read) < 15_000
    assert service.report()["slates"] == 4800


@pytest.mark.parametrize(
    ("own", "most_commits"),
    [
        (lambda n: {"session_id": n}, 1),
        (lambda n: {}, 1),
        (lambda n: {"session_id": "0"}, 16),
    ],
    ids=["a shared user", "with no sessions", "a shared session too"],
)
def test_others_who_keep_writing_a_shared_id_do_not_hold_a_batch_up(store, worker, own, most_commits):
    service, rival, commits = worker("size: 1\n" + PENALTIES), worker("size: 1"), []

    def interfere():
        commits.append(rival.slate(ranked(f"theirs{len(commits)}"), **own(-1)))
        store.before_commit = interfere

    store.before_commit = interfere
    answers = service.answers(*({"candidates": ranked(f"ours{n}")} | own(n) for n in range(100)))
    assert all(answer.result.slate.items for answer in answers) and len(commits) <= most_commits
    assert len(service.report()["served"]) == 100 + len(commits)


@pytest.mark.parametrize(("rival_every", "refused"), [(2, 0), (1, 40)])
def test_a_cap_over_a_day_holds_however_contested_its_user_is(store, worker, rival_every, refused):
    text = "size: 1\n" + rules("type: quota, per: creator, max: 1, over: 1d")
    service, rival, turns = worker(text), worker(text), []

    def interfere():
        turns.append(None)
        if len(turns) % rival_every == 0:
            rival.slate(ranked({"id": "x", "creator": f"theirs{len(turns)}"}))
        store.before_commit = interfere

    turns.append(None)
    store.before_commit = interfere
    asked = [{"candidates": ranked({"id": n, "creator": n // 2}), "session_id": n} for n in range(40)]
    *answers, bystander = service.answers(*asked, {"candidates": ranked("a"), "user_id": "another"})
    assert sum(isinstance(answer, BadInput) for answer in answers) == refused and bystander.result.slate.items
    assert refused or [len(answer.result.slate.items) for answer in answers] == [1, 0] * 20
