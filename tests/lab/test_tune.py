import json

import numpy as np
import pytest
from pytest import approx

from feedrank import sample
from feedrank.lab.tuning.bounds import loss_bounds
from feedrank.lab.tuning.budget import best_within, falling_fit
from feedrank.lab.tuning.editing import METHOD, STRENGTH, WINDOW, RulesText
from feedrank.lab.tuning.sweep import SCORE, Trial
from feedrank.lab.tuning.tune import is_held_back
from feedrank.rules import load_rules, parse_rules
from tests.lab.running import NOW, request, values
from tests.rules.reading import ROOT
from tests.workload import read

COMMENTED = """\
# The home feed.
timezone: Europe/Oslo
diversity:
  method: xquad  # since March
  mmr: 0.2
  # Ask before raising this.
  strength: 30%
rules:
  # Legal wants this one.
  - {name: takedown, type: exclude, where: {id: [0123, 1e3, "12:30"]}, when: {country: NO}}
surfaces:
  search: {freshness: null}  # nobody wants news here
"""


MMR = "--method", "mmr"
PINNED = "size: 2\nrules: [{name: p, type: pin, item: 5, position: 1}]"


def twins(users=80):
    """Each of the two best items has a twin that scores nearly as well, and then comes a drop."""
    scores, axes = [100, 99.9, 99.8, 99.7, 10, 9], np.eye(4)[[0, 0, 1, 1, 2, 3]].tolist()
    candidates = [{"id": n, "score": scores[n], "embedding": axes[n]} for n in range(6)]
    return [request(user, user_id=user, candidates=candidates) for user in range(users)]


def test_editing_changes_only_what_it_is_asked_to():
    edited = RulesText(COMMENTED, "").edited(
        {METHOD: "dpp", STRENGTH: 0.5, WINDOW: None, "novelty.seen.penalty": 0}
    )
    expected = COMMENTED.replace("xquad  ", "dpp    ").replace("  mmr: 0.2\n", "").replace("30%", "0.5")
    assert edited.text == expected + "novelty: {seen: {penalty: 0}}\n"


@pytest.mark.parametrize("path", [ROOT / "tests/rules/everything.yaml", ROOT / "rules/default.yaml"])
def test_writing_a_file_back_keeps_its_meaning(path):
    source = RulesText.read(path)
    assert source.edited({"size": source.rules.resolve().size}).rules.digest == source.rules.digest


def test_editing_a_block_written_as_one_word_keeps_that_method():
    diversity = RulesText("diversity: dpp  # why", "").edited({METHOD: "dpp", WINDOW: 3})
    assert (diversity.rules.resolve().diversity.window, "# why" in diversity.text) == (3, True)


def test_a_lucky_result_past_the_budget_is_not_chosen():
    relevances = [1, 0.98, 1.02, 0.95, 0.94, 0.995, 0.8]
    assert falling_fit([1, 2, 0]) == [1.5, 1.5, 0]
    assert best_within(relevances, range(7), 0.99) == 2 and best_within(relevances, range(7), 1.1) is None


def tuned(lab):
    return load_rules(lab.folder / "tuned.yaml")


@pytest.mark.parametrize(("size", "budget"), [(2, "1%"), (3, "0.3")])
def test_tune_buys_the_diversity_that_the_budget_allows(lab, size, budget):
    report = lab.report("tune", twins(), "--max-loss", budget, *MMR, rules=f"size: {size}  # mine")
    assert values(report)["least_distance"] == approx(1)
    assert tuned(lab).digest == report["sides"][-1]["rules_version"]
    assert "# mine" in (lab.folder / "tuned.yaml").read_text()


@pytest.mark.parametrize(
    ("requests", "rules", "cause"),
    [
        (twins(), "size: 3", "no setting can be shown to improve least distance"),
        (twins(), PINNED, "the safest may lose 55.8%"),
        (twins(40), "size: 2", "too few users"),
        ([request(n, "a", "b", user_id=n) for n in range(80)], "size: 2", "that have an `embedding`"),
        ([each | {"surface": "home"} for each in twins()], "surfaces: {home: {size: 2}}", "--surface"),
        (
            twins(),
            "size: 2\nexperiments: [{name: holdout, share: 5%}]",
            "the experiment holdout would inherit",
        ),
    ],
)
def test_where_the_data_supports_no_choice_it_says_so_and_writes_nothing(lab, requests, rules, cause):
    result = lab.run("tune", requests, *MMR, rules=rules)
    assert result.exit_code == 1 and cause in result.stderr
    assert not (lab.folder / "tuned.yaml").exists()


def test_the_loss_may_count_from_rules_that_alone_break_the_budget(lab):
    printed = lab.run(
        "tune", twins(), *MMR, "--against", "rules", rules=PINNED.replace("size: 2", "size: 3")
    ).stdout
    assert "of the current rules' score retained, within the budget" in printed


def test_held_back_users_play_no_part_in_the_choice_but_can_refute_it(lab):
    def run(wanted_by_held_back):
        truth = [
            {"request_id": n, "relevant": wanted_by_held_back if is_held_back(f"user:{n}") else [0]}
            for n in range(80)
        ]
        return lab.run("tune", twins(), *MMR, "--json", rules="size: 2", truth=truth)

    refuted = run([1])
    assert "fails on the held-back users" in refuted.stderr and not (lab.folder / "tuned.yaml").exists()
    assert json.loads(run([0]).stdout)["frontier"] == json.loads(run([0, 2]).stdout)["frontier"]


def test_a_small_loss_of_score_is_not_trusted_where_it_costs_much_ndcg(lab):
    truth = [{"request_id": n, "relevant": [n % 2]} for n in range(80)]
    assert (
        "no setting can be shown to improve"
        in lab.run("tune", twins(), *MMR, rules="size: 2", truth=truth).stderr
    )


def test_a_lucky_ndcg_does_not_buy_a_setting_that_loses_much_score():
    def trial(score_loss, ndcg_loss):
        ndcg = ranker.sums["ndcg"][:, 0] * (1 - ndcg_loss) + random.normal(0, 0.05, 200)
        score = 1 - score_loss * random.uniform(0.9, 1.1, 200)
        return Trial({}, {"ndcg": np.column_stack((ndcg, ones)), SCORE: np.column_stack((score, ones))})

    random, ones = np.random.default_rng(0), np.ones(200)
    ranker = Trial({}, {"ndcg": np.column_stack((0.15 * ones, ones)), SCORE: np.column_stack((ones, ones))})
    mild, lucky, _ = loss_bounds(
        [trial(0.005, 0.005), trial(0.1, -0.03), trial(0.5, 0.5)], ranker, "ndcg", 60
    )
    assert mild < 0.01 < lucky


def test_it_writes_max_loss_where_that_buys_more(lab):
    requests = [each | {"user_id": n, "request_id": n} for n, each in enumerate(read(sample.REQUESTS) * 4)]
    lab.report("tune", requests, *MMR, "--first-pages", rules="size: 10", items=sample.ITEMS)
    assert 0 < tuned(lab).resolve().diversity.max_loss <= 0.01


def test_no_surface_or_experiment_changes_even_by_inheritance(lab):
    rules = """
    size: 2
    diversity: {method: none, strength: 0.3}
    surfaces: {search: {diversity: mmr}, row: {size: 5}, v1.2: , plain: {diversity: off}}
    """
    for text in (
        rules,
        "size: 2\nexperiments: [{name: x, variants: "
        "[{name: a, share: 5%}, {name: b, share: 5%, set: {diversity: mmr}}]}]",
    ):
        old = parse_rules(text)
        report = lab.report("tune", twins(), *MMR, rules=text)
        scopes = [(name, ()) for name in old.surfaces] + [(None, (each.label,)) for each in old.variants]
        assert [tuned(lab).resolve(*s).model_dump() for s in scopes] == [
            old.resolve(*s).model_dump() for s in scopes
        ]
        assert tuned(lab).resolve().diversity.is_active and report["tuning"]["pinned"]


def test_tuning_a_surface_leaves_the_base_alone(lab):
    requests = [each | {"surface": "Home"} for each in twins()]
    lab.report("tune", requests, *MMR, "--surface", "home", rules="surfaces: {home: {size: 2}}")
    assert tuned(lab).resolve("home").diversity.is_active and tuned(lab).resolve().diversity is None


def test_repeats_are_lowered_by_a_novelty_penalty(lab):
    visits = [
        each | {"request_id": f"{n}-{each['user_id']}", "session_id": n, "time": NOW + n}
        for n in range(2)
        for each in twins()
    ]
    report = lab.report("tune", visits, "--goal", "repeat_rate", rules="size: 2")
    assert (values(report, 1)["repeat_rate"], values(report)["repeat_rate"]) == (0.5, 0)
    assert tuned(lab).resolve().novelty.served.penalty > 0


@pytest.mark.parametrize(
    "flags",
    [("--max-loss", "1"), ("--max-loss", "nan"), ("--method", "best"), ("--output", "nowhere/x.yaml")],
)
def test_wrong_usage(lab, flags):
    result = lab.run("tune", twins(8), *flags)
    assert result.exit_code == 2 and flags[0] in result.stderr
