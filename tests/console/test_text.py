"""Adding to YAML, and joining two people's changes to it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedrank.console.editing.forms import filled_in
from feedrank.console.editing.yaml_text import appended, flow, removed
from feedrank.console.errors import Refused
from feedrank.ops.releases.combining import Clash, combined
from feedrank.rules import parse_rules
from feedrank.rules.loader import parse_document

NEW = "{name: n}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("size: 3", f"size: 3\nrules:\n  - {NEW}\n"),
        ("size: 3\n...\n", f"size: 3\nrules:\n  - {NEW}\n...\n"),
        ("rules:  # none\nsize: 3\n", f"rules:  # none\n  - {NEW}\nsize: 3\n"),
        ("rules: null # none\n", f"rules: # none\n  - {NEW}\n"),
        ("rules: []\n", f"rules: [{NEW}]\n"),
        ("rules: [{a: 0123},\n  ] # x\n", f"rules: [{{a: 0123}}, {NEW},\n  ] # x\n"),
        ("rules:\n- a: 1 # x\n\n# y\nsize: 3\n", f"rules:\n- a: 1 # x\n- {NEW}\n\n# y\nsize: 3\n"),
        ("x: &a {b: 😀}\nrules:\n    - *a\n", f"x: &a {{b: 😀}}\nrules:\n    - *a\n    - {NEW}\n"),
        ("rules:\n  - a: >\n      b\nsize: 3\n", f"rules:\n  - a: >\n      b\n  - {NEW}\nsize: 3\n"),
        ("a:\n  rules: [b]\n", f"a:\n  rules: [b]\nrules:\n  - {NEW}\n"),
        ('{"size": 3}\n', f'{{rules: [{NEW}], "size": 3}}\n'),
    ],
)
def test_an_entry_is_added_and_no_other_character_changes(text, expected):
    assert appended(text, "rules", {"name": "n"}) == expected


def test_an_entry_is_removed_with_its_lines_alone():
    first, second = "  - name: a\n    expect:\n      includes: [x]\n", "  - {name: b}"
    text = f"tests:\n{first}  # Why b\n{second}"
    assert [removed(text, "tests", at) for at in (0, 1)] == [
        text.replace(first, ""),
        text.replace(second, ""),
    ]
    for typed, index in ((text, 2), ("tests: [a, b]", 0), ("", 0)):
        with pytest.raises(Refused):
            removed(typed, "tests", index)


def test_a_list_that_cannot_be_added_to_is_refused():
    with pytest.raises(Refused, match="by hand"):
        appended("a: &a [b]\nrules: *a\n", "rules", {"name": "n"})


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text() | st.text("a0 :#,-.%[]{}'\"\\\n") | st.sampled_from(["null", "NULL", "~", "0123"]))
def test_any_text_is_read_back_as_it_was(text):
    assert parse_document(flow({"a": [text], "b": text}), "x").root.value == {"a": [text], "b": text}


def test_dates_need_no_timezone_and_cover_whole_days():
    answers = {"items": ["a"], "from": "2030-01-01", "until": "2030-01-01"}
    for text in ("size: 3\n", "timezone: UTC\n"):
        (rule,) = parse_rules(filled_in(text, parse_rules(text), "takedown", answers)[0]).all_rules()
        assert (rule.starts, rule.ends - rule.starts) == (1893456000, 86400)


def test_a_value_without_its_field_is_not_taken_to_mean_everything():
    with pytest.raises(Refused, match="what “ann” is a value of"):
        filled_in("size: 3", parse_rules("size: 3"), "cap", {"max": "1", "field": " ", "value": "ann"})


BASE = "size: 4\nrules:\n  - name: a\n    id: [x]\n"


@pytest.mark.parametrize(
    ("mine", "theirs", "expected"),
    [
        (BASE + "  - m\n", BASE + "  - t\n", BASE + "  - t\n  - m\n"),
        (BASE + "  - m\n", BASE + "  - m\n", BASE + "  - m\n"),
        (BASE + "    top: 5\n", BASE + "  - t\n", BASE + "    top: 5\n  - t\n"),
        (BASE + "e:\n  - m\n", BASE + "e:\n  - t\n", BASE + "e:\n  - t\n  - m\n"),
        (BASE.replace("x", "x, m"), BASE.replace("x", "x, t"), BASE.replace("x", "x, t, m")),
        (BASE.replace("4", "5"), BASE.replace("x", "t"), BASE.replace("4", "5").replace("x", "t")),
    ],
)
def test_changes_that_can_both_hold_are_joined(mine, theirs, expected):
    assert "".join(combined(BASE, mine, theirs)) == expected


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (BASE.replace("4", "5"), BASE.replace("4", "6")),
        ("size: 4\nrules:\n", BASE.replace("x", "x, t")),
        (BASE + "    top: 5\n", "size: 4\nrules:\n"),
    ],
)
def test_changes_that_cannot_are_left_to_a_person(mine, theirs):
    parts = combined(BASE, mine, theirs)
    assert any(isinstance(part, Clash) for part in parts)
    for side, text in enumerate((mine, theirs)):
        assert "".join(part[side] if isinstance(part, Clash) else part for part in parts) == text
