import random

import pytest

from feedrank.lab.decision.rule_changes import rule_changes
from feedrank.rules import parse_rules
from tests.lab.running import request

PLAIN, LIFT = "size: 2", "size: 2\nrules: [{name: lift, type: boost, where: {id: b}, factor: 9}]"


def traffic(users, share_wanting_b):
    """Lifting b above a is better exactly if more than half of the users want b."""
    wanted = random.Random(0).sample(range(users), round(users * share_wanting_b))
    truth = [{"request_id": n, "relevant": ["b" if n in wanted else "a"]} for n in range(users)]
    return [request(n, "a", "b", user_id=n) for n in range(users)], {"truth": truth, "rules": (PLAIN, LIFT)}


def verdict(lab, users, share, *flags):
    requests, files = traffic(users, share)
    (only,) = lab.report("compare", requests, *flags, **files)["decision"]["verdicts"]
    return only


def test_better_or_worse_with_what_is_traded_for_it(lab):
    better = verdict(lab, 100, 0.8)
    assert (better["outcome"], better["measure"], better["losses"]) == ("better", "ndcg", ["score_retained"])
    assert verdict(lab, 100, 0.2)["outcome"] == "worse"
    assert verdict(lab, 100, 0.8, "--by", "score-retained")["outcome"] == "worse"


def test_too_close_to_call_until_there_are_as_many_users_as_it_asks_for(lab):
    close = verdict(lab, 100, 0.56)
    assert close["outcome"] == "too close to call" and 300 < close["more_users"] < 700
    assert verdict(lab, 100 + close["more_users"], 0.56)["outcome"] == "better"
    assert verdict(lab, 10, 1) | {"losses": 0} == close | {"more_users": 20, "losses": 0}


@pytest.mark.parametrize(
    ("share", "limits", "status"),
    [
        (0.8, ["ndcg >= -1%", "empty_slates<=0"], 0),
        (0.5, ["ndcg >= -1%"], 3),
        (0.5, ["ndcg >= -0.1"], 0),
        (0.5, ["ndcg >= -1%", "score_retained >= -1%"], 1),
        (0.5, ["ndcg"], 2),
        (0.5, ["ndgc >= 0"], 2),
    ],
)
def test_guardrails_set_the_exit_status(lab, share, limits, status):
    requests, files = traffic(100, share)
    flags = [part for limit in limits for part in ("--require", limit)]
    assert lab.run("compare", requests, *flags, **files).exit_code == status


def test_a_guardrail_on_a_measure_that_is_absent_never_passes(lab):
    result = lab.run("compare", [request(1, "a", "b")], "--require", "ndcg >= -1%", rules=(PLAIN, LIFT))
    assert result.exit_code == 1 and "needs --truth" in result.stderr


def test_truth_from_clicks_is_said_to_favour_the_live_rules(lab):
    truth = [{"request_id": 1, "relevant": ["a"], "shown": ["a", "c"]}]
    (note, *_) = lab.report("compare", [request(1, "a", "c", "b")], rules=(PLAIN, LIFT), truth=truth)["notes"]
    assert "favours the live rules" in note and "is 0% for file" in note and "and 50% for file" in note


def test_the_changes_are_told_as_typed_and_spelling_is_no_change():
    old = """
    diversity: {method: mmr, strength: 30%}
    novelty: {seen: {half_life: 1d}}
    rules: [{name: cap, type: quota, per: creator, max: 2}, {name: old, type: bury, where: {stock: 0}}]
    surfaces: {search: {size: 5}, row: {size: 3}}
    experiments: [{name: trial, share: 5%, set: {size: 20}}]
    """
    new = """
    diversity: {strength: 0.3, method: threshold}
    novelty: {seen: {half_life: 24h}}
    freshness: {boost: 0.1}
    rules: [{name: cap, type: quota, per: creator, max: 1}, {name: safe, type: exclude, where: {nsfw: true}}]
    surfaces: {search: {size: 5, diversity: off}}
    experiments: [{name: trial, share: 10%, set: {size: 20}}, {name: holdout, share: 2%}]
    """
    assert rule_changes(parse_rules(old), parse_rules(new)) == [
        "diversity.method goes from mmr to threshold.",
        "freshness goes from none to {boost: 0.1}.",
        "The rule cap: max goes from 2 to 1.",
        "Removes the rule old: {type: bury, where: {stock: 0}}.",
        "Adds the rule safe: {type: exclude, where: {nsfw: true}}.",
        "In the surface search, diversity goes from inherited to none.",
        "Removes the surface row.",
        "In the experiment trial, its share goes from 5% to 10%.",
        "Adds the experiment holdout for 2% of users: no changes.",
    ]
    assert rule_changes(parse_rules(new), parse_rules(new + "# a comment")) == []
