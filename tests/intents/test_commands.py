import json
import math
import sys

import pytest
from pytest import approx

from tests.intents.shop import CLICKS, ITEMS, clicks, run, trained, write_lines


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "items", ITEMS)
    write_lines(tmp_path / "clicks", CLICKS)


def test_evaluate_gives_log_loss_beside_the_priors(model_file, tmp_path):
    write_lines(tmp_path / "later", clicks("apple", technology=7, food=3) + clicks("zzzz", music=2))
    scores = json.loads(run("evaluate", model_file, "later", "--json").stdout)
    assert [scores[group]["clicks"] for group in ("all", "seen", "new")] == [12, 10, 2]
    assert scores["seen"]["log_loss"] == approx(-0.7 * math.log(0.7) - 0.3 * math.log(0.3), abs=0.01)
    assert scores["seen"]["prior_log_loss"] == approx(-0.7 * math.log(190 / 580) - 0.3 * math.log(150 / 580))
    assert scores["new"]["log_loss"] == scores["new"]["prior_log_loss"] == approx(math.log(580 / 120))
    assert "log loss" in run("evaluate", model_file, "later").stdout


def test_evaluate_takes_items_that_are_newer_than_the_model(model_file, tmp_path):
    write_lines(tmp_path / "later", [{"query": "piano", "item_id": id} for id in ("music0", "new", "toy")])
    write_lines(
        tmp_path / "newer", [{"id": "new", "topics": ["MUSIC", "toys"]}, {"id": "toy", "topics": "toys"}]
    )
    for options, used in (((), 1), (("--items", "newer"), 2)):
        scores = json.loads(run("evaluate", model_file, "later", "--json", *options).stdout)
        assert (scores["all"]["clicks"], scores["left_out"]) == (used, 3 - used)
        assert scores["all"]["top_topic_clicked"] == 1


def test_lines_that_are_no_usable_click_are_counted_and_a_broken_one_is_refused(tmp_path):
    line = CLICKS[0]
    others = [{"query": " "}, {"item_id": None}, {"type": "Impression"}, {"clicks": 0}, {"item_id": "gone"}]
    write_lines(tmp_path / "messy", [line | {"clicks": -1}, *(line | other for other in others), *CLICKS])
    said = run("train", "messy", "--items", "items", "--out", "model", status=1).stderr
    for part in (
        "messy:1:",
        "1 without a `query`",
        "1 without an `item_id`",
        "2 without a click",
        "1 whose item",
    ):
        assert part in said
    assert "model: 580 clicks, 4 topics" in said


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("train clicks --items items --out clicks", 2, "would be overwritten"),
        ("train clicks --items bare --out model", 1, "bare: no item has `topics`"),
        ("train items --items items --out model", 1, "48 without a `query`"),
        ("train clicks --items others --out model", 1, "580 whose item is unknown"),
        ("train narrow --items items --out model", 1, "the one topic 'food'"),
        ("evaluate clicks clicks", 1, "not from `feedrank intents train`"),
    ],
)
def test_a_mistake_is_named(arguments, status, cause, tmp_path):
    write_lines(tmp_path / "bare", [{"id": "food0"}])
    write_lines(tmp_path / "others", [{"id": "x", "topics": ["food"]}])
    write_lines(tmp_path / "narrow", clicks("bread", food=3))
    assert cause in run(*arguments.split(), status=status).stderr
    assert not (tmp_path / "model").exists()


def test_training_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert (
        "pip install '.[intents]'"
        in run("train", "clicks", "--items", "items", "--out", "m", status=1).stderr
    )


def test_the_same_clicks_give_the_same_file(model_file, tmp_path):
    assert trained(tmp_path).read_bytes() == model_file.read_bytes()
