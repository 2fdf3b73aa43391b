import json
import random

import pytest
from pytest import approx

from feedrank.intents.model import MOST_INTENTS
from feedrank.intents.storage import load_model
from feedrank.intents.text import MOST_CHARACTERS, normalised
from tests.intents.shop import CLICKS, WORDS, clicks, run, trained, write_lines
from tests.workload import ITEMS, read


@pytest.mark.parametrize("query", ["apple", " APPLE ", "Apple?", '"apple."', "\uff41pple"])
def test_a_frequent_query_gets_its_own_shares_however_it_is_written(model, query):
    assert model.intents(query) == approx({"technology": 0.7, "food": 0.3}, abs=0.01)


@pytest.mark.parametrize(
    ("query", "topic"),
    [
        ("LAPTOPS", "technology"),
        ("cherries", "food"),
        ("keybaord", "technology"),
        ("bananna", "food"),
        ("gitar", "music"),
        ("cheap lawnmower", "garden"),
        ("买吉他弦", "music"),
        ("c++", "technology"),
        ("c#", "music"),
    ],
)
def test_a_query_is_known_by_its_parts(model, query, topic):
    assert model.intents(query)[topic] > 0.5


@pytest.mark.parametrize("query", ["apples", "aple"])
def test_a_near_spelling_keeps_both_meanings(model, query):
    intents = model.intents(query)
    assert sorted(intents, key=intents.get, reverse=True)[:2] == ["technology", "food"]


@pytest.mark.parametrize("query", ["", "?!", "zzzz", "\0", "🙂"])
def test_a_query_with_nothing_known_has_no_intents(model, query):
    assert model.intents(query) == {}


@pytest.mark.parametrize("letter", ["x", "\ufdfa", "吉"])  # the second unfolds to 18 characters
def test_only_the_start_of_a_long_query_is_read(model, letter):
    query = "guitar " + letter * 10**6
    assert len(normalised(query)) == MOST_CHARACTERS
    assert model.intents(query) == model.intents(query[:200] + " banana")


def test_one_click_does_not_make_a_query_certain(tmp_path):
    model = load_model(trained(tmp_path, CLICKS + clicks("guitar piano", food=1)))
    assert 0.1 < model.intents("guitar piano")["food"] < 0.9


def test_a_log_of_two_lines_is_enough(tmp_path):
    model = load_model(trained(tmp_path, clicks("a", food=1) + clicks("b", music=1)))
    assert model.intents("a")["food"] > 0.5 < model.intents("b")["music"]


def test_a_click_is_shared_among_its_topics_by_weight_and_spellings_are_one_topic(tmp_path):
    items = [
        {"id": 1, "topics": ["old"]},
        {"id": 1, "topics": {"Food": 3, "music": "1", "garden": 0, "toys": None}},
        {"id": 1, "title": "an update that leaves the topics alone"},
        {"id": "2", "topics": " FOOD"},
    ]
    lines = [{"query": 501, "item_id": "1", "clicks": "4000"}, {"query": "501", "item_id": 2, "clicks": 1000}]
    assert load_model(trained(tmp_path, lines, items)).intents("501") == approx(
        {"Food": 0.8, "music": 0.2}, abs=0.01
    )


def test_a_vague_query_gets_only_its_likeliest_topics(tmp_path):
    items = [{"id": n, "topics": [n]} for n in range(40)]
    lines = [{"query": "gift", "item_id": n, "clicks": 100 + 10 * n} for n in range(40)]
    intents = load_model(trained(tmp_path, lines, items)).intents("gift")
    assert list(map(int, intents)) == [*range(39, 39 - MOST_INTENTS, -1)]


@pytest.mark.parametrize("certainty", [0.4, 0.95])
def test_estimates_for_new_queries_are_calibrated(tmp_path, certainty):
    draw = random.Random(0)

    def searches(count):
        for _ in range(count):
            meant, *others = draw.sample(list(WORDS), len(WORDS))
            query = f"{draw.choice(WORDS[meant])} {''.join(draw.choices('abcdefghijklmnop', k=6))}"
            yield {
                "query": query,
                "item_id": f"{meant if draw.random() < certainty else draw.choice(others)}0",
            }

    file = trained(tmp_path, searches(4000))
    new = json.loads(run("evaluate", file, write_lines(tmp_path / "later", searches(2000)), "--json").stdout)[
        "new"
    ]
    assert new["top_topic_expected"] == approx(new["top_topic_clicked"], abs=0.04)
    assert new["log_loss"] < new["prior_log_loss"]


@pytest.mark.slow
def test_held_out_titles_are_foretold_far_better_than_by_the_prior(tmp_path):
    items = [{name: item.get(name) for name in ("id", "title", "topics")} for item in read(ITEMS)[:800]]
    lines = [{"query": item["title"], "item_id": item["id"]} for item in items]
    file = trained(tmp_path, lines[::2], items)
    scores = json.loads(run("evaluate", file, write_lines(tmp_path / "later", lines[1::2]), "--json").stdout)
    assert scores["new"]["log_loss"] < 0.6 * scores["new"]["prior_log_loss"]
