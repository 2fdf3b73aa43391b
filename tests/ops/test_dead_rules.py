"""Slips that load, and would do nothing."""

from pathlib import Path

import pytest

from tests.ops.commands import feedrank
from tests.ops.messages import write_lines

ITEMS = [
    {"id": "q17", "creator": "BadGuy", "topics": ["politics"], "brand": "Levi's", "nsfw": True, "price": 7},
    {
        "id": "q18",
        "creator": "ann",
        "topics": ["sport"],
        "title": "Exit polls",
        "ages": "18-24",
        "name": "a or b",
    },
]
DATA = "--items", "items.jsonl", "--requests", "requests.jsonl"


def check(text, *flags):
    write_lines(Path("items.jsonl"), ITEMS)
    candidates = [{"id": each, "score": 1} for each in ("q17", "q18", "q19")]
    request = {"request_id": 1, "surface": "home", "context": {"country": "GB"}, "candidates": candidates}
    write_lines(Path("requests.jsonl"), [request])
    Path("rules.yaml").write_text(text, "utf-8")
    result = feedrank("rules", "check", "rules.yaml", "--strict", *flags)
    warnings = [line for line in result.stdout.splitlines() if line.startswith("warning")]
    assert result.exit_code == bool(warnings), result.output
    return warnings


def excluding(where):
    return f"rules: [{{name: r, type: exclude, if_missing: skip, where: {where}}}]"


@pytest.mark.parametrize(
    ("text", "right_form"),
    [
        (excluding("{price: 5-20}"), "{gte: 5, lte: 20}"),
        (excluding('{price: ">10"}'), "{gt: 10}"),
        (excluding("{topics: politics or sport}"), "[politics, sport]"),
        (excluding("{id: [q17 q18]}"), "[q17, q18]"),
        (excluding('{id: "q17;q18"}'), "[q17, q18]"),
        (excluding('{id: "q17\\nq18\\n"}'), "[q17, q18]"),
        (excluding('{id: ["q17 "]}'), "write q17"),
        (excluding("{id: blocked.csv}"), "in_list"),
        (excluding("{nsfw: ture}"), "did you mean true?"),
        (excluding("{any: [{none: [{nsfw: flase}]}]}"), "did you mean false?"),
        (excluding("{id: q17}, when: {contry: GB}"), "did you mean country?"),
        (excluding("{id: q17}, until: 2020-01-01T00:00:00Z"), "already expired"),
        ("rules: [{name: r, type: quota, max: 2}]", "per: creator"),
        ("experiments: [{name: e, share: 1, set: {size: 5}}]", "1% or 100%"),
    ],
)
def test_is_named_by_its_form(text, right_form):
    (warning,) = check(text)
    assert right_form in warning
    assert len(check(text, *DATA)) == 1


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        (excluding("{topics: polotics}"), "politics"),
        (excluding("\"topics == 'polotics'\""), "politics"),
        (excluding("{topics: [sport, polotics]}"), "politics"),
        (excluding("{id: [Q17]}"), "q17"),
        (excluding("{creator: badguy}"), "BadGuy"),
        (excluding("{title: {contains: exit poll}}"), "exit poll"),
        (excluding('"prise > 5"'), "price"),
        (excluding("{id: q17}, when: {country: UK}"), "GB"),
        (excluding("{id: {in_list: b}}") + "\nlists: {b: [Q17]}", "q17"),
        (excluding("{id: {in_list: b}}") + f"\nlists: {{b: {['Q17', 'q18', *range(99)]}}}", "q17"),
        ("rules: [{name: r, type: pin, item: q71, position: 1}]", "q17"),
        ("rules: [{name: r, type: separate, keep: {id: q17}, away_from: {topics: sprot}}]", "sport"),
        ("surfaces: {hoem: {size: 5}}", "home"),
    ],
)
def test_is_named_by_the_data(text, nearest):
    assert check(text) == []
    (warning,) = check(text, *DATA)
    assert nearest in warning


@pytest.mark.parametrize(
    "where", ["{brand: Levi\u2019s}", "{topics: SPORT}", "{ages: 18-24}", "{name: a or b}", "{nsfw: 1}"]
)
def test_a_sound_rule_raises_no_warning(where):
    assert check(excluding(where), *DATA) == []


def test_the_live_catalogue_is_checked_against(namespace):
    write_lines(Path("items.jsonl"), ITEMS)
    feedrank("load", "--items", "items.jsonl")
    assert check(excluding("{topics: politics}")) == []
    assert "did you mean politics?" in check(excluding("{topics: polotics}"))[0]
