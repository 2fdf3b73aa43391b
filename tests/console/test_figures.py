"""The console's slates and figures are those of the commands, on the packaged sample."""

import json
from pathlib import Path

import pytest

from feedrank import sample
from tests.ops.commands import feedrank
from tests.workload import read

pytestmark = pytest.mark.slow

FILES = [sample.REQUESTS, "--items", sample.ITEMS, "--events", sample.EVENTS]
LIVE = sample.RULES.read_text()
DRAFT = LIVE + "  - {name: no-visas, type: exclude, where: {topics: visas}}\n"


@pytest.fixture
def console(start):
    return start(LIVE, requests=sample.REQUESTS, items=sample.ITEMS, events=sample.EVENTS)


@pytest.mark.parametrize(
    "text", [DRAFT, DRAFT + "exploration: {positions: [3]}\n"], ids=["plain", "exploring"]
)
def test_each_preview_is_the_slate_that_rerank_gives(console, text):
    Path("draft.yaml").write_text(text)
    slates = map(json.loads, feedrank("rerank", *FILES, "--rules", "draft.yaml").stdout.splitlines())
    expected = {slate["request_id"]: [item["id"] for item in slate["items"]] for slate in slates}
    shown = {
        each["id"]: [
            item["id"] for item in console.call("preview", text=text, request=each["key"])["draft"]["items"]
        ]
        for each in console.call("requests")
    }
    assert shown == expected and len(shown) == 30


def test_the_measures_are_those_of_evaluate(start):
    # For a later page, the lab's ranker has been served its own first page.
    first_pages = [each for each in read(sample.REQUESTS) if each["request_id"].endswith("-0")]
    console = start(LIVE, requests=first_pages, items=sample.ITEMS, events=sample.EVENTS)
    Path("draft.yaml").write_text(DRAFT)
    report = json.loads(
        feedrank("evaluate", "requests.jsonl", *FILES[1:], "--rules", "draft.yaml", "--json").stdout
    )
    measures, found = report["sides"][-1]["measures"], console.finished("impact", text=DRAFT)
    assert found["draft"]["relevance"] == pytest.approx(measures["score_retained"]["value"], abs=1e-4)
    assert found["draft"]["distance"] == pytest.approx(measures["mean_distance"]["value"], abs=1e-4)
    assert [(each["name"], each["matches"], each["binds"]) for each in found["rules"]] == [
        (each["rule"], each["matches"], each["binds"]) for each in report["rules"]
    ]


def test_every_slate_of_the_sample_can_become_a_test(console):
    for request in console.call("requests"):
        captured = console.call("capture", text=DRAFT, request=request["key"])
        assert "tests" in captured, request
