"""The examples in the README and the pages on messages and Python work as shown."""

import json
import re
from pathlib import Path

import pytest

from feedrank import Reranker

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


EXAMPLES = blocks("docs/python.md", "python") + blocks("README.md", "python")


@pytest.mark.parametrize("code", [code for code in EXAMPLES if "with_margin" not in code])
def test_python_examples_hold(code):
    assert "assert" in code
    exec(code, {})


def test_the_example_scorer_lifts_a_high_margin(install_package):
    (code,) = (code for code in EXAMPLES if "with_margin" in code)
    install_package("shop", code, {"with-margin": "with_margin"})
    candidates = [{"id": "a", "score": 1}, {"id": "b", "score": 0.95, "margin": 1}]
    reranker = Reranker({"scores": {"scorer": "with-margin"}})
    slate = reranker.rerank({"request_id": 1, "candidates": candidates})
    assert [item["id"] for item in slate["items"]] == ["b", "a"]


def test_the_example_messages_are_served_and_the_slate_has_the_shape_shown():
    request, shown, item, event = map(json.loads, blocks("docs/messages.md", "json"))
    slate = Reranker(items=[item], events=[event]).rerank(request)
    assert list(slate) == list(shown) and list(slate["items"][0]) == list(shown["items"][0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
