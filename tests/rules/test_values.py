from datetime import UTC, datetime, timedelta

import pytest

from feedrank.rules import RulesError, load_rules, rules_from_mapping
from feedrank.rules.model.terms import Condition
from feedrank.selection.methods import METHODS
from tests.rules.reading import EVERYTHING, ROOT, policy, problem, rule, with_rules

OSLO = "timezone: Europe/Oslo"


def unix(text):
    return datetime.fromisoformat(text).timestamp()


def test_a_file_with_every_feature():
    rules = load_rules(EVERYTHING)
    base = rules.resolve()
    named = {each.name: each for each in base.rules}
    assert rules.surfaces == ("search",)
    assert [(each.name, each.share) for each in rules.experiments] == [("dpp-trial", 0.1)]
    assert (base.novelty.seen.penalty, base.novelty.seen.half_life) == (0.8, 7 * 86400)
    assert (base.exploration.positions, base.exploration.max_age) == ((4, 9), 2 * 86400)
    assert named["no-nsfw"].when == (Condition("country", "any_of", ("NO", "SE")),)
    assert named["campaign-cap"].over == 86400
    assert named["launch"].starts == unix("2027-01-05T00:00+01:00")
    assert named["launch"].ends == unix("2027-01-08T00:00+01:00")
    assert (named["ads"].positions, named["ads"].only, named["ads"].every_page) == ((3, 7), True, True)


def test_the_default_in_the_repository_is_the_packaged_one():
    assert (ROOT / "rules/default.yaml").read_bytes() == (ROOT / "feedrank/rules/default.yaml").read_bytes()
    assert load_rules(None).digest == load_rules(ROOT / "rules/default.yaml").digest


def test_a_block_that_is_left_out_is_off():
    bare = policy("version: 1")
    assert (bare.size, bare.scores.method, bare.rules) == (10, "ratio", ())
    assert bare.diversity is bare.novelty is bare.freshness is bare.exploration is None


def test_zero_is_zero():
    zeros = policy(
        "diversity: {strength: 0}\nnovelty: {seen: {penalty: 0}}\nfreshness: {boost: 0}\n"
        "exploration: {positions: 2, max_impressions: 0}"
    )
    assert zeros.diversity.strength == zeros.novelty.seen.penalty == zeros.freshness.boost == 0
    assert zeros.exploration.max_impressions == 0
    assert rule("type: quota, max: 0").max == 0
    assert rule("type: boost, where: {a: b}, factor: 0").factor == 0


@pytest.mark.parametrize("method", METHODS)
def test_methods_in_any_letter_case(method):
    assert policy(f"diversity: {{method: {method.upper()}}}").diversity.method == method


@pytest.mark.parametrize(
    "typed",
    ["NO", "0123", "1e3", "12:30", "1.10", "0x1F", "True", "2027-01-05", "urn:a:1", "Ålesund", "東京"],
)
def test_values_stay_as_typed(typed):
    assert rule(f"type: exclude, where: {{id: [{typed}]}}").where == (Condition("id", "any_of", (typed,)),)
    assert rule(f"type: pin, item: {typed}, position: 1").item == typed


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("1d", 86400), ("24h", 86400), ("1 day", 86400), ("90 min", 5400), ("1h30m", 5400),
        ("1h 30m", 5400), ("1.5 hours", 5400), ("2w", 1209600), ("2 Days", 172800), ("1.1h", 3960),
    ],
)  # fmt: skip
def test_durations(typed, seconds):
    assert policy(f"freshness: {{half_life: {typed}}}").freshness.half_life == seconds


@pytest.mark.parametrize(
    ("where", "conditions"),
    [
        ("a: {not: [x, y]}", [Condition("a", "none_of", ("x", "y"))]),
        ("a: []", [Condition("a", "any_of")]),
        ("a: 'null'", [Condition("a", "any_of", ("null",))]),
        ("a: {context: k}", [Condition("a", "any_of", context="k")]),
        ("a: {not: {context: k}}", [Condition("a", "none_of", context="k")]),
        ("a: {lte: {context: k}}", [Condition("a", "lte", context="k")]),
        ("a: {gt: -1, lte: '1e3'}", [Condition("a", "gt", bound=-1), Condition("a", "lte", bound=1000)]),
        ("a: {exists: true}, b: {exists: no}", [Condition("a", "exists"), Condition("b", "missing")]),
        ("age: {gte: 2h}", [Condition("age", "gte", bound=7200)]),
        ("followed: Yes", [Condition("followed", "any_of", ("true",))]),
        ("seen: {not: true}", [Condition("seen", "any_of", ("false",))]),
        ("a: {lt: 2027-01-05}", [Condition("a", "lt", bound=unix("2027-01-05T00:00Z"), compares_times=True)]),
        (
            "a: {lte: 2027-01-05}",
            [Condition("a", "lt", bound=unix("2027-01-06T00:00Z"), compares_times=True)],
        ),
        (
            "a: {gt: 2027-01-05}",
            [Condition("a", "gte", bound=unix("2027-01-06T00:00Z"), compares_times=True)],
        ),
        (
            "published_at: {gt: 1799103600000}",
            [Condition("published_at", "gt", bound=1799103600, compares_times=True)],
        ),
    ],
)
def test_conditions(where, conditions):
    assert list(rule(f"type: exclude, where: {{{where}}}").where) == conditions


def test_age_in_a_request_is_an_ordinary_key():
    when = rule("type: exclude, where: {a: b}, when: {age: {lt: 18}}").when
    assert when == (Condition("age", "lt", bound=18),)


@pytest.mark.parametrize(
    ("until", "head", "expected"),
    [
        ("2027-03-28", OSLO, "2027-03-29T00:00+02:00"),
        ("2027-1-5 9:30", "timezone: europe/oslo", "2027-01-05T09:30+01:00"),
        ("2027-01-05T09:30:00Z", "size: 10", "2027-01-05T09:30Z"),
        ("2027-01-05 09:30 -05:00", OSLO, "2027-01-05T14:30Z"),
    ],
)
def test_schedules(until, head, expected):
    assert rule(f"type: quota, max: 1, until: {until}", head).ends == unix(expected)


@pytest.mark.parametrize("local", ["2027-03-28 02:30", "2027-10-31 02:30"])
def test_a_time_that_the_clocks_skip_or_repeat_needs_an_offset(local):
    text = with_rules(f"name: r, type: quota, max: 1, from: {local}", head=OSLO)
    assert "add the offset" in problem(text).fix


def test_python_values_mean_what_their_text_does():
    keys = {"name": "r", "type": "quota", "max": 0, "where": {"id": (42,), "nsfw": True}}
    keys |= {"over": timedelta(days=1), "from": datetime(2027, 1, 5, tzinfo=UTC)}
    typed = rule("type: quota, max: 0, where: {id: 42, nsfw: true}, over: 1d, from: 2027-01-05")
    assert rules_from_mapping({"rules": [keys]}).resolve().rules == (typed,)


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        ({"size": True}, "not a number"),
        ({"\ud800": 1}, "half a character"),
        ({"size": object()}, "cannot be used"),
        ({"diversity": {"strength": float("nan")}}, "not a number"),
        ({"surfaces": {"home": {"sise": 5}}}, r"surfaces.home.*did you mean size\?"),
        ({"rules": [{"name": "r", "type": "quota", "min": 3, "max": 2}]}, 'rule "r": min 3 is above max 2'),
        ({"rules": [["x" * 1000] * 1000] * 1000}, "limit of 1 MB"),
    ],
)
def test_python_values_are_checked_too(mapping, words):
    with pytest.raises(RulesError, match=words):
        rules_from_mapping(mapping)
