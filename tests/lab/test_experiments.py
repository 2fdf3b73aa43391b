import json

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from feedrank.cli import app
from feedrank.lab.experiments.sequential import sample_ratio_p
from tests.lab.running import DAY, NOW
from tests.lab.simulated_users import share_with_a_winner

RULES = (
    "experiments: [{name: x, variants: [{name: old, share: 10%}, {name: new, share: 40%, set: {size: 2}}]}]"
)


def slate(user, label, day=0, **fields):
    shown = {
        "items": [{"id": "a"}, {"id": "b"}],
        "experiments": [label] if label else [],
        "rules_version": "v1",
    }
    return (
        {
            "request_id": f"{user}-{day}",
            "user_id": user,
            "session_id": f"{user}-{day}",
            "time": NOW + day * DAY,
        }
        | shown
        | fields
    )


def event(kind, user, after=60, **fields):
    return {"type": kind, "user_id": user, "item_id": "a", "time": NOW + after} | fields


def trial(sizes, rates, labels=("x/control", "x/new")):
    """Users join over four days."""
    random, slates, events = np.random.default_rng(0), [], []
    for label, size, rate in zip(labels, sizes, rates, strict=True):
        for number in range(size):
            user, day = f"{label}{number}", number % 4
            slates.append(slate(user, label, day))
            events += [event("click", user, day * DAY + 1 + n) for n in range(random.poisson(rate))]
    return {"slates": slates, "events": events}


def run(lab, *flags, **files):
    options = [part for name, content in files.items() for part in (f"--{name}", str(lab.file(content)))]
    return CliRunner().invoke(app, ["experiments", "report", *options, *flags], catch_exceptions=False)


def reported(lab, *flags, **files):
    result = run(lab, "--json", *flags, **files)
    assert result.exit_code == 0, result.stderr
    (experiment,) = json.loads(result.stdout)["experiments"]
    return experiment


def means(group):
    return {name: result["mean"] for name, result in group["results"].items()}


def test_a_worked_example_with_repeats_strangers_and_events_from_before(lab):
    slates = [
        slate(1, "x/control"),
        slate(2, "x/new"),
        slate(3, "x/new"),
        slate(3, "x/new"),
        slate(4, "x/new"),
    ]
    slates += [
        slate(2, "x/new", 1, items=[]),
        slate(4, "x/control", 1),
        slate(5, None),
        {"request_id": 0, "items": [], "error": "expired"},
    ]
    events = [
        event("click", 2),
        event("click", 2),
        event("click", "2", 61),
        event("click", 3, -1),
        event("click", 4),
    ]
    events += [
        event("dismiss", 1),
        event("mute", 3, creator="c"),
        event("like", 3),
        event("click", 9),
    ]
    items = [{"id": "a", "embedding": [1, 0]}, {"id": "b", "embedding": [0, 1]}]
    found = reported(lab, slates=slates, events=events, items=items)
    control, new = found["groups"]
    assert (control["users"], new["users"], new["slates"], found["mixed_users"]) == (1, 2, 3, 1)
    counts = {"click": 1, "like": 0.5, "dismiss": 0, "mute": 0.5, "return_visit": 0.5}
    of_slates = {
        "empty_slates": 0.25,
        "slate_length": 1.5,
        "unmet_slates": 0,
        "mean_distance": 1,
        "least_distance": 1,
    }
    assert means(new) == approx(counts | of_slates)
    assert new["results"]["dismiss"]["difference"] == {"value": -1, "low": None, "high": None}


def test_a_real_effect_wins_and_each_day_shows_what_a_report_would_have(lab):
    files = trial((400, 400), (2, 3))
    new = reported(lab, **files)["groups"][1]
    change = new["results"]["click"]["difference"]
    assert new["outcome"] == "better" and change["low"] < 1 < change["high"]
    assert [look["users"] for look in new["looks"]] == [100, 200, 300, 400] and new["looks"][-1][
        "difference"
    ] == change
    so_far = {
        name: [each for each in lines if each["time"] < new["looks"][1]["time"]]
        for name, lines in files.items()
    }
    assert reported(lab, **so_far)["groups"][1]["results"]["click"]["difference"] == approx(
        new["looks"][1]["difference"]
    )
    assert "Verdict on x/new against x/control: better." in run(lab, **files).stdout


def test_more_dismissals_are_worse(lab):
    files = trial((200, 200), (1, 3))
    files["events"] = [each | {"type": "dismiss"} for each in files["events"]]
    assert reported(lab, "--by", "dismiss", **files)["groups"][1]["outcome"] == "worse"
    assert "no event is a click" in run(lab, **files).stderr


def test_a_sample_ratio_that_is_off_withholds_the_verdict_and_the_rules_give_shares_and_control(lab):
    files = trial((200, 800), (2, 3), ("x/old", "x/new"))
    assert "Name it with --control" in run(lab, **files).stderr
    assert "--control: odl is not one of" in run(lab, "--control", "odl", **files).stderr
    assumed, known = reported(lab, "--control", "old", **files), reported(lab, rules=RULES, **files)
    assert (assumed["sample_ratio"]["is_mismatched"], assumed["groups"][1]["outcome"]) == (True, "no verdict")
    assert (known["sample_ratio"]["expected"], known["groups"][1]["outcome"]) == (
        approx([0.2, 0.8]),
        "better",
    )
    lost = run(lab, rules=RULES, **trial((200, 0), (2, 3), ("x/old", "x/new")))
    assert "does NOT fit 20.0% : 80.0%" in lost.stdout


def test_an_experiment_without_variants_is_set_against_the_others_who_met_the_same_rules(lab):
    files = trial((180, 20), (2, 2), (None, "longer"))
    files["slates"] += [slate("early", "ended/a", -9, rules_version="v0")]  # which cannot be reported on
    files["slates"] += [slate(n, None, -9, rules_version="v0") for n in range(500)]
    found = reported(lab, rules="experiments: [{name: longer, share: 10%, set: {size: 20}}]", **files)
    assert [(group["label"], group["users"]) for group in found["groups"]] == [
        ("everyone else", 180),
        ("longer", 20),
    ]
    assert not found["sample_ratio"]["is_mismatched"]


def test_slates_take_their_times_from_the_requests(lab):
    slates = [slate(1, "x/control"), slate(2, "x/new"), slate(3, "x/new", -2)]
    files = {
        "slates": [each | {"time": None} for each in slates],
        "events": [event("click", 2, -5), event("click", 2)],
    }
    requests = [each | {"candidates": []} for each in slates]
    assert "give --requests" in run(lab, **files).stdout
    assert means(reported(lab, "--from", "2027-01-15", requests=requests, **files)["groups"][1])["click"] == 1


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"slates": [slate(1, None)], "events": [event("click", 1)]}, "is in an experiment"),
        ({"slates": [slate(1, "x/new")], "events": [event("click", "u1")]}, "the same `user_id`"),
        ({"slates": [slate(1, "x/new")], "events": [event("click", 1)]}, "only x/new was served"),
        ({"slates": [slate(1, "x/new")]}, "give both --slates and --events"),
    ],
)
def test_a_log_that_cannot_answer_says_why(lab, files, cause):
    result = run(lab, **files)
    assert result.exit_code and cause in result.stderr


@pytest.mark.slow
def test_with_daily_looks_at_most_5_percent_of_a_a_tests_show_a_winner():
    ours, by_t_test = share_with_a_winner(1000, 400, 0.5, 0)
    assert ours <= 0.05 < by_t_test
    assert share_with_a_winner(50, 4000, 0.5, 0.4)[0] > 0.8


def test_the_sample_ratio_may_be_looked_at_daily_too():
    arrivals = np.random.default_rng(0).multinomial(500, [0.1, 0.3, 0.6], (300, 20)).cumsum(axis=1)
    assert np.mean([min(sample_ratio_p(day, [1, 3, 6]) for day in days) < 0.01 for days in arrivals]) <= 0.01
    assert sample_ratio_p([10_000, 9_400], [1, 1]) < 0.01
