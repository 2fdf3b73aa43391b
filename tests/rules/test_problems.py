import pickle

import pytest

from feedrank.rules import RulesError
from tests.rules.reading import problem, problems, with_rules


def test_a_problem_names_file_line_column_rule_cause_and_fix():
    text = "rules:\n  - name: cap\n    type: quota\n    mx: 2\n"
    assert str(problem(text)) == 'f.yaml:4:5: rule "cap": unknown key mx: did you mean max?'


def test_all_unreadable_values_come_at_once_in_the_order_of_the_file_and_then_contradictions():
    text = (
        "diversty: {method: mmr}\n"
        "freshness: {boost: lots, half_life: 6}\n"
        "rules:\n"
        "  - {name: a, type: pin, item: x, position: 1}\n"
        "  - {name: b, type: pin, item: y, position: 1}\n"
        "  - {name: c, type: quota, max: two}\n"
        "  - {name: d, type: quota, max: 1, max: 2}\n"
        "experiments: [{name: e, share: 10, set: {rules: [{name: c, enabled: false}]}}]\n"
    )
    found = [(each.line, each.column, each.rule) for each in problems(text)]
    assert found == [(1, 1, None), (2, 20, None), (2, 37, None), (6, 33, "c"), (7, 36, "d"), (8, 32, None)]
    readable = "\n".join(text.splitlines()[2:5])
    assert [(each.line, each.column, each.rule) for each in problems(readable)] == [(3, 45, "b")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "the file is empty"),
        ("# nothing yet\n---\n", "the file is empty"),
        ("- name: a", "under a line that says rules:"),
        ("diversty: {}", "diversty: did you mean diversity?"),
        ("Size: 5", "did you mean size?"),
        ("version: 2", "write version: 1"),
        ("size: 0", "from 1 to 500"),
        ("size: 501", "from 1 to 500"),
        ("size: 2.5", "whole number"),
        ("size:", "an empty value"),
        ("size: 5\nsize: 6", "size is given twice, first on line 1"),
        ("size: 5\n---\nsize: 6", "a second document"),
        ("timezone: Oslo", "did you mean Europe/Oslo?"),
        ("timezone: ../../x", "not a time zone"),
        ("scores: minimax", "did you mean minmax?"),
        ("diversity: {method: mrr}", "did you mean mmr?"),
        ("diversity: true", "use one of calibrated, clusters"),
        ("diversity: {lambda: 0.7}", "1 minus lambda"),
        ("diversity: {strength: 30}", "write 30%"),
        ("diversity: {strength: .nan}", "not a number"),
        ("diversity: {strength: 0,3}", "decimals with a point"),
        ("diversity:\n  strength: 0,3", "a point for decimals"),
        ("diversity: {strength:0.3}", "like strength: 0.3"),
        ("diversity: {window: 1}", "from 2 to 100"),
        ("novelty: {seen: 0.5}", "penalty, half_life"),
        ("freshness: {half_life: 6}", "write 6d for days, 6h for hours"),
        ("freshness: {half_life: 0s}", "longer than zero"),
        ("freshness: {half_life: -1d}", "not a length of time"),
        ("freshness: {half_life: 1 month}", "count the days"),
        ("freshness: {half_life: 1M}", "minutes or months"),
        ("exploration:\n  positions: 4, 9", "square brackets"),
        ("exploration: {positions: [4, 4]}", "listed twice"),
        ("rules: {name: a}", 'start each entry with "- "'),
        ("surfaces: [home]", "no dash"),
        ("experiments: [{name: a}]", "share is missing"),
        ("rules: [{type: quota, max: 1}]", 'rule "#1": name is missing'),
    ],
)
def test_mistakes_in_blocks(text, words):
    assert words in str(problem(text))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("max: 1", "add type:"),
        ("typ: quota, max: 1", "did you mean type?"),
        ("type: qouta", "did you mean quota?"),
        ("type: cap", "did you mean quota?"),
        ("type: quota, limit: 1", "did you mean max?"),
        ("type: quota, max: -1", "whole number from 0"),
        ("type: quota, max: 1, soft: maybe", "true or false"),
        ("type: quota, max: 1, window: 101", "from 1 to 100"),
        ("type: quota, max: 1, over: 91d", "at most 90d"),
        ("type: quota, max: 1, over: sesion", "write session"),
        ("type: quota, max: 1, from: 05/01/2027", "year-month-day"),
        ("type: quota, max: 1, from: 2027-02-30", "not a date"),
        ("type: quota, max: 1, from: 2027-01-05", "timezone: Europe/Oslo"),
        ("type: quota, max: 1, until: ", "until has no value"),
        ("type: quota, max: 1, where: ", "where has no value"),
        ("type: quota, max: 1, per: ", "per has no value"),
        ("type: pin, item: a, positon: 1", "did you mean position?"),
        ("type: pin, item: a, position: 0", "from 1 to 500"),
        ("type: pin, item: [a, b], position: 1", "expected one value"),
        ("type: boost, where: {a: b}, factor: -1", "from 0"),
        ("type: boost, where: {a: b}, factor: 1e999", "too large"),
        ("type: boost, where: {a: b}, factor: +30%", "1.3 for 30% more"),
        ("type: exclude", "where is missing"),
        ("type: exclude, where: {}", "would exclude every item"),
        ("type: exclude, where: nsfw", "expected fields with values"),
        ("type: exclude, where: {country: NO, SE}", "in brackets"),
        ("type: exclude, where: {nsfw:true}", "like nsfw: true"),
        ("type: exclude, where: {a: {}}", "the value is missing"),
        ("type: exclude, where: {a: [x, null]}", "an empty value"),
        ("type: exclude, where: {a: {in: [x]}}", "straight after the field"),
        ("type: exclude, where: {a: {ge: 1}}", "did you mean gte?"),
        ("type: exclude, where: {a: {lt: cheap}}", "not a number"),
        ("type: exclude, where: {a: {not: {lt: 1}}}", "cannot be nested"),
        ("type: exclude, where: {a: !x y}", "{not: value}"),
        ("type: exclude, where: {age: 1d}", "can only be compared"),
        ("type: exclude, where: {age: {lt: 1}}", "has no unit"),
        ("type: exclude, where: {followed: c9}", "neither true nor false"),
        ("type: exclude, where: {seen: {gt: 1}}", "only true or false"),
    ],
)
def test_mistakes_in_rules(keys, words):
    found = problem(with_rules(f"name: r, {keys}", head="size: 10"))
    assert (found.line, found.rule) == (3, "r")
    assert words in str(found)


@pytest.mark.parametrize(
    "text",
    [
        with_rules("name: a, type: pin, item: x, position: 15", head="sise: 20"),
        with_rules("name: a, type: pin, item: x, position: 15", head="size: twenty"),
        with_rules("name: a, type: quota, max: 1, from: 2027-01-05", head="timezone: Mars"),
        with_rules("name: a, type: quota, max: 1, from: 2027-01-05", head="time_zone: UTC"),
        "diversity: {method: xquadd}\nsurfaces: {s: {diversity: {mmr: 0.2}}}",
        "rule: [{name: a, type: quota, max: 1}]\nsurfaces: {s: {rules: [{name: a, enabled: false}]}}",
    ],
)
def test_one_mistake_does_not_cause_others(text):
    assert problem(text).line == 1


def test_the_error_survives_a_trip_between_processes():
    error = RulesError(problems("size: 0"))
    assert pickle.loads(pickle.dumps(error)).problems == error.problems
