from pathlib import Path

import pytest

from tests.ops.commands import feedrank

RULES = """
size: 2
rules:
  - {name: out, type: exclude, where: {country: NO}, if_missing: skip}
  - {name: cap, type: quota, per: creator, max: 1}
experiments: [{name: long, share: 99%, set: {size: 3}}]
"""
ITEMS = "items: [{id: a, creator: 0123}, {id: b, creator: 0123}, {id: x, country: NO}, c, d]\n"


def run(tests, *arguments):
    Path("feed.yaml").write_text(RULES)
    Path("feed.test.yaml").write_text(tests, "utf-8", newline="")
    return feedrank("rules", "test", *arguments or ["feed.test.yaml"])


def one(test):
    return run(f"{ITEMS}tests:\n  - {{name: it, {test}}}\n")


@pytest.mark.parametrize(
    ("holds", "fails", "complaint"),
    [
        ("slate: [a, c]", "slate: [c, a]", "expected the slate [c, a]"),
        ("slate: [a, c]", "slate: []", "expected the slate []"),
        ("includes: c", "includes: [c, b]", "expected b on the slate, but it is held back by cap"),
        ("excludes: [x, b]", "excludes: c", "expected c to be left out, but it is at position 2"),
        ("at: {2: c}", "at: {1: x}", "expected x at position 1, but it is excluded by out"),
        ("order: [a, c]", "order: [c, a]", "expected c above a"),
        ("order: [a, c]", "order: [a, d]", "expected d on the slate, but it was outscored"),
        ("length: 2", "length: 0", "expected a length of 0, not 2"),
        ("unmet: []", "unmet: [cap]", "expected [cap] to be unmet, not []"),
    ],
)
def test_each_expectation_can_hold_and_can_fail(holds, fails, complaint):
    assert one(f"expect: {{{holds}}}").exit_code == 0
    result = one(f"expect: {{{fails}}}")
    assert result.exit_code == 1
    assert f"FAIL it feed.test.yaml:3: {complaint}" in result.words
    assert "the slate is [a, c] 1 test: 1 failed" in result.words


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        ("expect: {}", "the test expects nothing"),
        ("expect: {excludes: []}", "the test expects nothing"),
        ("expect: {order: a}", "one item has no order"),
        ("expect: {excludes: xx}", '"xx" is not an item of this test: did you mean x?'),
        ("expect: {exclude: x}", "did you mean excludes?"),
        ("expect: {unmet: kap}", '"kap" is not a rule: did you mean cap?'),
        ("expect: {at: {0: a}}", "write a whole number from 1"),
        ("experiments: lon, expect: {length: 2}", "did you mean long?"),
        ("history: [{type: click}], expect: {length: 2}", "item_id is missing"),
        ("history: [{type: click, item_id: z}], expect: {length: 2}", "not an item of this test"),
        ("history: [{type: served, item_id: x}], expect: {length: 2}", "cannot have been served"),
        ("items: [{id: e, score: 0,5}], expect: {length: 2}", "decimals with a point"),
        ("items: [{id: e, followed: true}], expect: {length: 2}", "comes from the user"),
        ("items: [{creator: e}], expect: {length: 2}", "an item needs an id"),
        ("time: 2027-01-05, expect: {length: 2}", "depends on the time zone"),
    ],
)
def test_a_test_that_could_mislead_is_refused(test, problem):
    result = one(test)
    assert result.exit_code == 1
    assert "feed.test.yaml:3" in result.words
    assert problem in result.words


def test_the_user_is_only_in_the_experiments_that_a_test_names():
    assert one("expect: {length: 2}").exit_code == 0
    assert one("experiments: long, expect: {length: 3}").exit_code == 0


@pytest.mark.parametrize("text", ["", "tests:\n", "tests: []"])
def test_a_file_without_tests_is_an_error(text):
    result = run(text)
    assert (result.exit_code, result.stdout) == (1, "")


def test_finds_tests_by_rules_file_folder_or_pattern_and_refuses_to_find_none():
    tests = "\ufeff" + f"{ITEMS}tests: [{{name: 東京\\x, expect: {{slate: [a, c]}}}}]\n".replace("\n", "\r\n")
    for where in ("feed.yaml", ".", "*.yaml", "**/*.test.yaml"):
        assert run(tests, where).words == r"ok 東京\x 1 test: all passed"
    Path("empty").mkdir()
    for nowhere in ("empty", "*.yml", "fead.yaml"):
        result = run(tests, "feed.yaml", nowhere)
        assert result.exit_code == 1
        assert f"{nowhere}: matches no test file" in result.stderr


def test_other_rules_can_be_named_in_the_file_or_on_the_command_line():
    Path("open.yaml").write_text("size: 5")
    tests = f"{ITEMS}tests: [{{name: all, expect: {{length: 5}}}}]\n"
    assert run(tests).exit_code == 1
    assert run(f"rules: open.yaml\n{tests}").exit_code == 0
    assert run(tests, "feed.test.yaml", "--rules", "open.yaml").exit_code == 0


@pytest.mark.parametrize(
    "test",
    [
        "history: [{type: dismiss, item_id: a, ago: 2d}, {type: undismiss, item_id: a}],"
        " expect: {at: {1: a}}",
        "items: [{id: a, topics: Golf}], history: [{type: mute, topic: golf}], expect: {at: {1: b}}",
        "history: [{type: mute, creator: 0123, until: 2027-01-05T13:00Z}], expect: {slate: [c, d]}",
        "history: [{type: mute, creator: 0123, ago: 2h, until: 2027-01-05T11:00Z}], expect: {at: {1: a}}",
        "items: [{id: a, expires_at: 2027-01-05T11:00Z}, {id: c, expires_at: 2027-01-05T13:00Z}],"
        " expect: {slate: [b, c]}",
        "surface: home, page: 2, earlier: [{candidates: [d]}],"
        " history: [{type: skip, item_id: a, surface: home}],"
        " expect: {slate: [b, c]}",
        "page: 2, earlier: [{signed_in: no}], history: [{type: dismiss, item_id: b, signed_in: no}],"
        " expect: {slate: [d]}",
    ],
)
def test_a_test_can_tell_of_topics_snoozes_expiry_impressions_and_signing_in(test):
    result = one(f"time: 2027-01-05T12:00Z, {test}")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("past", "problem"),
    [
        ("type: mute", "creator or topic is missing"),
        ("type: like, item_id: a, until: 2027-01-05T13:00Z", "only a mute can end"),
        ("type: like, item_id: a, surface: home", "only an impression or a skip"),
    ],
)
def test_a_past_event_with_a_key_that_would_do_nothing_is_refused(past, problem):
    assert problem in one(f"history: [{{{past}}}], expect: {{length: 2}}").words
