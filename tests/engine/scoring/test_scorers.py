"""A user's scorer, found through the entry point of a package that is installed for the test."""

import json
import subprocess
import sys

import numpy as np
import pytest

from feedrank import BadInput, RulesError
from feedrank.messages import decode_request, pack
from feedrank.rules import parse_rules
from feedrank.rules.model.scorers import scorer_named
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.engine.feed import NOW, Feed, ranked, rules
from tests.worker.process import FEEDRANK

SCORERS = """
import numpy as np

calls = []

def margin(columns, request):
    calls.append(columns)
    return columns["score"] + np.nan_to_num(columns["margin"]) + columns.has("tier", "Gold")

margin.fields = ["margin", "tier", "published_at"]

def moody(columns, request):
    match request.context.get("mood"):
        case "raises":
            return 1 / 0
        case "nan":
            return np.full(len(columns), np.nan)
        case "short":
            return [1.0]
        case "nosy":
            return columns["margin"]
    return -columns["score"]
"""


@pytest.fixture(autouse=True)
def package(install_package):
    install_package("shop_scorers", SCORERS, {"margin": "margin", "moody": "moody", "broken": "absent"})


def test_a_scorer_reads_catalogue_and_inline_fields_and_the_rules_still_hold():
    items = [{"id": "b", "margin": "0.5"}, {"id": "c", "tier": "gold "}, {"id": "e", "margin": 9, "nsfw": 1}]
    feed = Feed(
        "scores: {scorer: margin}\n" + rules("type: exclude, where: {nsfw: true}, if_missing: skip"), items
    )
    slate = feed.slate(ranked("a", "b", "c", {"id": "d", "margin": 2}, "e"))
    assert [(item["id"], item["score"]) for item in slate["items"]] == [
        ("d", 0.97),
        ("c", 0.98),
        ("b", 0.99),
        ("a", 1),
    ]
    assert len(sys.modules["shop_scorers"].calls) == 1


def test_the_columns_have_a_row_for_each_candidate(monkeypatch):
    seen = {}

    def look(columns, request):
        seen.update({name: columns[name] for name in ("id", "embedding", "published_at")})
        return columns["score"]

    look.fields = ["published_at"]
    scorer_named("margin")
    monkeypatch.setattr(sys.modules["shop_scorers"], "margin", look)
    scorer_named.cache_clear()
    feed = Feed("scores: {scorer: margin}", [{"id": "a", "embedding": [0, 2], "published_at": NOW * 1000}])
    assert feed.ids([*ranked("a", {"id": 7}), {"score": 3}]) == ["a", 7]
    assert seen["id"].tolist() == ["a", 7, None]
    assert seen["embedding"].tolist() == [[0, 1], [0, 0], [0, 0]]
    np.testing.assert_array_equal(seen["published_at"], [NOW, np.nan, np.nan])


@pytest.mark.parametrize(
    ("mood", "cause"),
    [
        ("raises", "failed with ZeroDivisionError"),
        ("nan", "returned nan for candidate 1 (a)"),
        ("short", "returned the shape (1,) for 2 candidates"),
        ("nosy", "margin is not among the scorer's `fields`"),
    ],
)
def test_a_scorer_that_fails_fails_that_request_alone(mood, cause):
    service = Service(MemoryStore(), parse_rules("scores: {scorer: moody}"))
    messages = [
        {"request_id": number, "context": {"mood": each}, "candidates": ranked("a", "b")}
        for number, each in enumerate(["fine", mood, "fine"])
    ]
    before, failed, after = service.rerank([decode_request(pack(each), "msgpack", NOW) for each in messages])
    assert isinstance(failed, BadInput) and "the scorer moody" in str(failed) and cause in str(failed)
    assert [[item.id for item in each.result.slate.items] for each in (before, after)] == [["b", "a"]] * 2


@pytest.mark.parametrize(
    ("name", "cause"), [("margn", "did you mean margin"), ("broken", "cannot be loaded")]
)
def test_rules_that_name_no_usable_scorer_are_refused(name, cause):
    with pytest.raises(RulesError, match=cause):
        parse_rules(f"scores: {{scorer: {name}}}")


def test_the_scorer_is_part_of_the_rules_version():
    texts = "scores: ratio", "scores: {scorer: margin}", "scores: {scorer: moody}"
    assert len({parse_rules(text).digest for text in texts}) == 3


@pytest.mark.slow
def test_a_command_finds_the_scorer(tmp_path):
    (tmp_path / "rules.yaml").write_text("scores: {scorer: moody}")
    request = json.dumps({"request_id": 1, "candidates": ranked("a", "b")})
    command = [FEEDRANK, "rerank", "-", "--rules", tmp_path / "rules.yaml"]
    slate = json.loads(subprocess.run(command, input=request, text=True, capture_output=True).stdout)
    assert [item["id"] for item in slate["items"]] == ["b", "a"]
