import hashlib
from collections import Counter

import pytest

from feedrank import RulesError
from feedrank.rules import rules_from_mapping
from feedrank.rules.experiments import Assigner
from tests.engine.feed import Feed, ranked

USERS = [f"user:{number}" for number in range(6000)]
SMALLER = {"size": 2}


def groups(*experiments):
    assigner = Assigner(rules_from_mapping({"experiments": experiments}).experiments)
    return [assigner.assign(user, {})[0] for user in USERS]


def split(*shares):
    variants = [{"name": "abcd"[n], "share": share, "set": SMALLER} for n, share in enumerate(shares)]
    return groups({"name": "x", "variants": variants})


def shares(assigned):
    return {labels: count / len(USERS) for labels, count in Counter(assigned).items() if labels}


def test_a_trial_keeps_the_users_that_the_first_release_gave_it_and_its_control_gets_the_others():
    assigned = groups({"name": "control", "share": "50%"}, {"name": "trial", "share": "50%", "set": SMALLER})
    hashes = (hashlib.blake2b(f"trial\0{user}".encode(), digest_size=8).digest() for user in USERS)
    assert assigned == [("trial",) if digest[0] < 128 else ("control",) for digest in hashes]


def test_controls_get_their_shares_and_nothing_else():
    trials = [{"name": name, "share": "20%", "set": SMALLER} for name in "ab"]
    found = shares(groups({"name": "c1", "share": "10%"}, *trials, {"name": "c2", "share": "30%", "set": {}}))
    expected = {("a",): 0.16, ("b",): 0.16, ("a", "b"): 0.04, ("c1",): 0.1, ("c2",): 0.3}
    assert found == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "asked", [(0.1, 0.1), (0.9, 0.1), (0.8, 0.1, 0.1), (0.05, 0.3, 0.5), (0.4, 0.4, 0.01, 0.19)]
)
def test_each_variant_gets_its_share_and_no_user_two(asked):
    expected = {(f"x/{'abcd'[n]}",): share for n, share in enumerate(asked)}
    assert shares(split(*asked)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((0.1, 0.1), (0.5, 0.5)),
        ((0.1, 0.6), (0.3, 0.7)),
        ((0.1, 0.1, 0.1), (0.33, 0.1, 0.2)),
        ((0.1, 0.1, 0.1), (0.1, 0.8, 0.1)),
        ((0.1, 0.5, 0.1), (0.2, 0.6, 0.2)),
    ],
)
def test_raising_a_share_moves_nobody_out(before, after):
    assert [old for old, new in zip(split(*before), split(*after), strict=True) if old and old != new] == []


VARIETY = """
experiments:
  - name: variety
    variants: [{name: control, share: 50%}, {name: short, share: 0, set: {size: 1}}]
  - {name: holdout, share: 0}
  - {name: everyone, share: 100%, set: {scores: rank}}
"""


@pytest.mark.parametrize(
    ("asked", "labels", "unreadable"),
    [
        ({"variety": "short"}, ["variety/short", "everyone"], {}),
        ({"Variety": "Control ", "everyone": False}, ["variety/control"], {}),
        ({"holdout": True}, ["holdout"], {}),
        ({"variety": "shrot"}, ["everyone"], {"experiments": 1}),
        ({"variety": False, "other": "a"}, ["everyone"], {"experiments": 1}),
    ],
)
def test_a_request_assigns_a_variant(asked, labels, unreadable):
    slate = Feed(VARIETY).slate(ranked("a", "b"), experiments=asked)
    assert (slate["experiments"], slate["unreadable"]) == (labels, unreadable)
    assert len(slate["items"]) == (1 if "variety/short" in labels else 2)


def test_an_anonymous_request_can_be_assigned():
    slate = Feed(VARIETY).slate(ranked("a", "b"), user_id=None, experiments={"variety": "short"})
    assert slate["experiments"] == ["variety/short"]


@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        ("variants: [{name: a, share: 60%}, {name: b, share: 50%}]", "add up to 110%"),
        ("share: 10%, variants: [{name: a, share: 10%}]", "no share of its own"),
        ("set: {size: 2}, variants: [{name: a, share: 10%}]", "no set of its own"),
        ("variants: [{name: a, share: 10%}, {name: A, share: 10%}]", "another variant"),
        ("variants: [{name: a}]", "share is missing"),
        ("variants: [{name: a, share: 1%, set: {sise: 2}}]", "did you mean size"),
        ("varients: [{name: a, share: 1%}]", "did you mean variants"),
        ("variants: [dpp]", "expected a block"),
        ("set: {size: 2}", "share is missing"),
    ],
)
def test_a_mistake_is_named_once(experiment, words):
    with pytest.raises(RulesError, match=words) as refusal:
        Feed(f"experiments: [{{name: x, {experiment}}}]")
    assert len(refusal.value.problems) == 1


def test_variants_may_each_have_an_exclusion_of_one_name():
    sets = (
        f"{{name: {n}, share: 1%, set: {{rules: [{{name: r, type: exclude, where: {{id: {n}}}}}]}}}}"
        for n in "ab"
    )
    feed = Feed(f"experiments: [{{name: x, variants: [{', '.join(sets)}]}}]")
    assert feed.ids(ranked("a", "b"), experiments={"x": "b"}) == ["a"]
