"""What stands between a change and the live feed."""

from pathlib import Path

import pytest

from feedrank.messages import decode_request, pack
from feedrank.state.keys import Keys
from feedrank.state.request_sample import RequestSample
from feedrank.state.settings import StoreSettings
from feedrank.worker.sampler import Sampler
from tests.ops.commands import feedrank, live, publish
from tests.ops.messages import write_lines

ITEMS = [{"id": f"q{n}", "creator": f"c{n}", "topics": ["visas", f"t{n}"]} for n in range(6)]
BASE = "size: 4\nrules:\n  - {name: cap, type: quota, per: creator, max: 2}\n"
COURT = "  - {name: court, type: exclude, where: {id: [q0]}}\n"
BOOST = "  - {name: lift, type: boost, where: {topics: t5}, factor: 9}\n"


@pytest.fixture
def sample(namespace):
    write_lines(Path("items.jsonl"), ITEMS)
    assert feedrank("load", "--items", "items.jsonl").exit_code == 0
    candidates = [{"id": item["id"], "score": 9 - n, "payload": "secret"} for n, item in enumerate(ITEMS)]
    requests = [
        {"request_id": f"r{n}", "user_id": "user-7", "surface": surface, "candidates": candidates}
        | {"context": {"country": country, "viewer": "user-7"}}
        for n, (surface, country) in enumerate(
            [("home", "DE"), ("home", "SE"), ("home", "SE"), ("related", "SE")]
        )
    ]
    stored = RequestSample(StoreSettings().open_store(), Keys(namespace))
    Sampler(stored).offer(decode_request(pack(each), "msgpack", 0) for each in requests)
    assert "it shortens 4 slates" in publish(BASE).stderr
    assert publish(BASE, "--yes").exit_code == 0
    return stored


def test_the_sample_names_no_user_and_holds_no_payload(sample):
    stored = b"".join(sample.read())
    assert len(sample.read()) == 4 and b"user-7" not in stored and b"secret" not in stored


@pytest.mark.parametrize(
    ("rule", "question"),
    [
        ("type: exclude, where: {topics: {not: visa}}", "it empties 4 slates"),
        ("type: exclude, where: {topics: visas}, when: {country: DE}", "it empties 1 slate"),
        ("type: quota, max: 2", "it shortens 4 slates"),
        ("type: exclude, where: {topics: t9}", "1 new warning"),
        ("type: exclude, where: {id: q1}, when: {contry: DE}", "1 new warning"),
        ("type: exclude, where: {id: q1}, until: 2020-01-01T00:00:00Z", "1 new warning"),
    ],
)
def test_a_harmful_change_needs_a_yes(sample, rule, question):
    text = f"{BASE}  - {{name: new, {rule}}}\n"
    assert question in publish(text).stderr
    assert question in publish(text, "--dry-run").stdout
    assert publish(text, "--yes", "--strict").exit_code == 1
    assert feedrank("rules", "check", "rules.yaml", "--strict").exit_code == 1
    assert live() == BASE
    assert (publish(text, "--yes").exit_code, live()) == (0, text)


def test_says_who_is_hit(sample):
    shown = publish(BASE + "  - {name: x, type: exclude, where: {topics: visas}, when: {country: DE}}").words
    assert "Against release 1, on 4 requests: 1 slate changed, 0 shortened, 1 emptied" in shown
    assert "surface home, 3 requests: 1 slate changed" in shown and "country DE, 1 request: 1 slate" in shown


def test_a_takedown_goes_through_and_lifting_it_asks(sample):
    assert publish(BASE + COURT).exit_code == 0
    assert publish(BASE + COURT.replace("q0", "q0, q1, q2")).exit_code == 0
    refused = feedrank("rules", "rollback")
    assert refused.exit_code == 1 and "visible again: q1, q2" in refused.words
    assert feedrank("rules", "rollback", "--yes").exit_code == 0
    assert live() == BASE + COURT


def test_revert_undoes_one_change_and_keeps_a_later_one(sample):
    publish(BASE + BOOST)
    assert publish(BASE + BOOST + COURT, author="bo").exit_code == 0
    assert feedrank("rules", "revert", 2).exit_code == 0
    assert live() == BASE + COURT


def test_a_stale_copy_of_ones_own_is_stopped(sample):
    publish(BASE + BOOST, name="laptop.yaml")
    refused = publish(BASE.replace("max: 2", "max: 3"), "--yes")
    assert "looks like a copy of release 1" in refused.stderr and live() == BASE + BOOST


def test_tests_stay_with_the_release_when_the_file_is_renamed(sample):
    Path("rules.test.yaml").write_text("tests: [{name: gone, items: [q0, q1], expect: {excludes: q0}}]")
    assert publish(BASE + COURT).exit_code == 0
    refused = publish(BASE + COURT.replace("q0", "q1"), "--yes", name="rules (1).yaml")
    assert refused.exit_code == 1 and "FAIL gone" in refused.words


def test_a_list_is_published_with_the_rules_and_comes_back_with_them(sample):
    text = BASE + "  - {name: legal, type: exclude, where: {id: {in_list: b}}}\nlists: {b: {file: b.csv}}\n"
    for ids in ("id\nq0\n", "id\nq0\nq1\n"):
        Path("b.csv").write_text(ids)
        assert publish(text).exit_code == 0
    Path("b.csv").unlink()
    assert "visible again: q1" in feedrank("rules", "revert", 3, "--yes").words
    feedrank("rules", "history", "--show", "live", "--lists-to", ".")
    assert Path("b.csv").read_text() == "id\nq0\n"


def test_a_first_publish_says_what_the_default_loses_and_questions_an_unused_namespace(namespace):
    refused = publish("size: 4\n")
    assert "this removes: diversity, novelty" in refused.words and "creator-cap" in refused.words
    assert f"nothing has ever used the namespace {namespace}" in refused.stderr
    assert "nothing has ever used" in publish("size: 4\n").stderr
