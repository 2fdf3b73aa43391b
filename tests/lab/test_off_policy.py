import json
import re

import pytest
from pytest import approx

from feedrank import sample
from tests.lab import simulation
from tests.lab.running import NOW, request

pytestmark = pytest.mark.slow

EXPLORING = "size: 1\nexploration: {positions: [1]}"


def click(user, item, after):
    return {"type": "click", "user_id": user, "item_id": item, "time": NOW + after}


def logged(number, item, propensity):
    return {"request_id": number, "user_id": number, "items": [{"id": item, "propensity": propensity}]}


def test_a_worked_example(lab):
    requests = [request(n, "a", "b", user_id=n) for n in range(4)]
    slates = [logged(0, "a", 0.25), logged(1, "b", 0.5), logged(2, "b", 0.5), logged(3, "gone", 0.25)]
    events = [click(0, "a", 60), click(1, "b", 31 * 60), click(3, "gone", 60), click(9, "b", 60)]
    found = lab.report("evaluate", requests, rules=EXPLORING, slates=slates, events=events)["off_policy"]
    # The weights are 2, 1, 1 and 0. The first and the last draw were clicked in time.
    assert [found[name]["value"] for name in ("logged", "ips", "snips", "support")] == [0.5, 0.5, 0.5, 1]
    assert found["effective_sample_size"] == approx(16 / 6)


def test_under_the_logging_rules_every_weight_is_1(lab):
    rules = sample.RULES.read_text() + "exploration: {positions: [3, 10], max_age: 3d}\n"
    files = {"rules": rules, "items": sample.ITEMS, "events": sample.EVENTS}
    slates = list(map(json.loads, lab.run("rerank", sample.REQUESTS, **files).stdout.splitlines()))
    found = lab.report("evaluate", sample.REQUESTS, slates=slates, **files)["off_policy"]
    assert (found["draws"], found["effective_sample_size"], found["support"]["value"]) == approx((60, 60, 1))


def test_rules_that_draw_what_the_log_never_could_are_called_out(lab):
    requests = [request(n, "a", "b", user_id=n) for n in range(12)]
    slates = [logged(n, "a", 1) for n in range(12)]
    printed = lab.run("evaluate", requests, rules=EXPLORING, slates=slates, events=[click(0, "a", 1)]).stdout
    assert re.search(r"support +0.50", printed) and "items that the log never could" in printed


def test_a_log_that_cannot_answer_says_why(lab):
    requests, slates = [request(0, "a", "b", user_id=0)], [logged(0, "a", 0.5)]
    assert "needs clicks" in lab.run("evaluate", requests, rules=EXPLORING, slates=slates).stderr
    moved = lab.run(
        "evaluate", requests, rules="exploration: {positions: [2]}", slates=slates, events=[click(0, "a", 1)]
    )
    assert moved.exit_code == 1 and "never explored" in moved.stderr


def test_the_intervals_cover_the_true_click_rate_and_the_logged_rates_does_not(lab):
    covered = simulation.coverage(lab, logs=40, users=50)
    assert min(covered["ips"], covered["snips"]) >= 0.85 and covered["logged"] < 0.75
