import numpy as np
import pytest
from pytest import approx

from feedrank import sample
from feedrank.lab.tuning.budget import best_within, falling_fit
from feedrank.lab.tuning.editing import METHOD, STRENGTH, WINDOW, RulesText
from feedrank.lab.tuning.tune import is_held_back
from feedrank.rules import load_rules
from tests.lab.running import SAMPLE, request, values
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


def twins(users):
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


@pytest.mark.parametrize(("size", "budget", "distance"), [(2, "1%", 1), (3, "1%", 0), (3, "0.3", 1)])
def test_tune_buys_the_diversity_that_the_budget_allows(lab, size, budget, distance):
    report = lab.report(
        "tune", twins(8), "--max-loss", budget, "--method", "mmr", rules=f"size: {size}  # mine"
    )
    assert values(report)["least_distance"] == approx(distance)
    assert load_rules(lab.folder / "tuned.yaml").digest == report["sides"][-1]["rules_version"]
    assert "# mine" in (lab.folder / "tuned.yaml").read_text()


def test_held_back_users_play_no_part_in_the_choice(lab):
    held_back = {r["request_id"] for r in read(sample.REQUESTS) if is_held_back(f"user:{r['user_id']}")}
    spoilt = [
        line | {"relevant": ["none"]} if line["request_id"] in held_back else line
        for line in read(sample.TRUTH)
    ]
    flags = "--max-loss", "10%", "--method", "mmr", "--method", "threshold"
    honest, other = (
        lab.report("tune", sample.REQUESTS, *flags, **SAMPLE | {"truth": t}) for t in (sample.TRUTH, spoilt)
    )
    assert honest["frontier"] == other["frontier"] and honest["tuning"]["chosen"]["relevance"] >= 0.9
    assert honest["requests"] == len(held_back) == 30 - honest["tuning"]["tuning_requests"]
    assert values(honest)["ndcg"] > values(other)["ndcg"] == 0
    searched = {path.split(".")[1] for point in honest["frontier"]["points"] for path in point["settings"]}
    assert searched == {"method", "strength", "window", "served", "seen", "similar", "creator"}


def test_rules_that_alone_break_the_budget_say_so_unless_the_loss_counts_from_them(lab):
    costly = "size: 2\nrules: [{name: p, type: pin, item: 5, position: 1}]"
    refused = lab.run("tune", twins(8), "--method", "mmr", rules=costly)
    assert refused.exit_code == 1 and "the smallest loss is 55.8%" in refused.stderr
    assert not (lab.folder / "tuned.yaml").exists()
    accepted = lab.run("tune", twins(8), "--method", "mmr", "--against", "rules", rules=costly)
    assert "keeps 100.0% of the current rules' score retained, within" in accepted.stdout


@pytest.mark.parametrize(
    "flags",
    [("--max-loss", "1"), ("--max-loss", "nan"), ("--method", "best"), ("--output", "nowhere/x.yaml")],
)
def test_wrong_usage(lab, flags):
    result = lab.run("tune", twins(8), *flags)
    assert result.exit_code == 2 and flags[0] in result.stderr


def test_traffic_that_cannot_be_tuned_on_names_what_it_lacks(lab):
    bare = [request(user, "a", "b", user_id=user) for user in range(8)]
    assert "needs items with an `embedding`" in lab.run("tune", bare, "--method", "mmr").stderr
    for lone in twins(8):
        assert "too few users" in lab.run("tune", [lone], "--method", "mmr").stderr
