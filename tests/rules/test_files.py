import subprocess
import sys

import pytest

from feedrank.rules import RulesError, load_rules, parse_rules
from tests.rules.reading import EVERYTHING, policy, problem, with_rules

CLEAN = EVERYTHING.read_text()
DIGEST = load_rules(EVERYTHING).digest


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("version: 1", "\ufeffversion: 1"),
        ("version: 1", "%YAML 1.2\n--- # Правила 規則"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n\n"),
        ("size: 10\n", ""),
        ("max: 2", "max: '2'"),
        ("share: 0.1", "share: 10%"),
        ("method: mmr, strength: 0.3", "strength: .30, method: MMR"),
        ("method: mmr", "method: \uff4d\uff4d\uff52"),
        ("format: video", "format: Video"),
        ("type: quota", "type: Quota"),
        ("half_life: 1d", "half_life: 24 hours"),
        ("[NO, SE]", "['SE', NO, SE]"),
        ("nsfw: true", "nsfw: [True]"),
        ("format: video, age: {lt: 1d}", "age: {lt: 1d}, format: video"),
        ("[4, 9]", "[9, 4]"),
        ("until: 2027-01-07", "until: 2027-01-07T23:00:00Z"),
        ("search:", "Search:"),
    ],
)
def test_the_version_ignores_how_a_file_is_written(old, new, tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_bytes(edited(old, new).encode())
    assert load_rules(path).digest == parse_rules(edited(old, new)).digest == DIGEST


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("max: 2", "max: 3"),
        ("[NO, SE]", "[NO]"),
        ("Europe/Oslo", "UTC"),
        ("[4, 9]", "[4, 8]"),
        ("share: 0.1", "share: 0.2"),
        ("name: video", "name: film"),
        ("size: 20", "size: 20, novelty: null"),
        ("strength: 0.7", "strength: 0.7, similarity: embedding"),
    ],
)
def test_the_version_follows_the_meaning(old, new):
    assert parse_rules(edited(old, new)).digest != DIGEST


def test_the_version_tells_values_apart_as_matching_does():
    def version(where):
        return parse_rules(with_rules(f"name: r, type: exclude, where: {{{where}}}")).digest

    assert version("city: \u00c5lesund") == version("city: a\u030alesund")
    assert version("id: a") != version("id: A")


def test_another_process_gets_the_same_version_without_heavy_imports():
    script = (
        "import sys, feedrank.rules as r;"
        "print(r.load_rules(sys.argv[1]).digest, *{'numpy', 'numba', 'faust'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, EVERYTHING], text=True) == f"{DIGEST}\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("diversity:\n\tmethod: mmr", 2, "a tab"),
        ("diversity:\n\u00a0\u00a0method: mmr", 2, "non-breaking"),
        ("size: 5\ndiversity:\u00a0mmr\nscores: rank", 2, "non-breaking"),
        ("size: 5\ndiversity\uff1a mmr\nscores: rank", 2, "full-width"),
        ("size: 5\ndiversity: \u201cmmr\u201d", 2, "curly quote"),
        (with_rules("name: r, type: exclude, where: {id: [\u2018a\u2019]}"), 3, "curly quote"),
        (with_rules("name: r, type: exclude, where: {id: [a\u200b]}"), 3, "invisible"),
        ("rules:\n  \u2013 name: a\n    type: pin", 2, "long dash"),
        ("size: 5\ndiversity: {method: mmr\nscores: rank", 2, "the { here is not closed"),
        ("size: 5\nscores: 'rank\n", 2, "never closed"),
        ("size: 5\nscores:rank\ndiversity: mmr", 2, "a space after the colon"),
        ("novelty:\n    seen: {}\n  served: {}", 3, "indentation"),
        ("size: 5\n<<<<<<< HEAD\nscores: rank", 2, "merge conflict"),
        ("size: 5\n\x00\x00", 2, "control character"),
        ("size: 5\nscores: *rank", 2, "refers to nothing"),
        ("size: 5\nscores: {{method}}", 2, "doubled braces"),
        ('size: 5\nscores: {per: "\\UFFFFFFFF"}', 2, "escape"),
        ("rules:\n- {name: r, type: exclude, where: {id: [a\n  b]}}", 2, 'the one value "a b"'),
        ("rules:\n- name: r\n  type: exclude\n  where:\n    id: a, b", 5, "a list like [a, b]"),
        (with_rules("name: r, type: exclude, where: {id: [a; b]}"), 3, "a list like [a, b]"),
        (with_rules("name: r, type: exclude, where: {price: <5}"), 3, "{lt: 5}"),
        ("%YAML 1.3\n---\nsize: 5", 1, "%YAML"),
    ],
)
def test_slips_of_typing_and_pasting_are_named(text, line, words):
    found = problem(text)
    assert (found.line, words in str(found)) == (line, True), found


def test_an_apostrophe_inside_a_value_is_text():
    (rule,) = policy(with_rules("name: r, type: exclude, where: {brand: L\u2019Oréal}")).rules
    assert rule.where[0].values == ("L\u2019Oréal",)


def test_quotes_show_that_a_comma_is_meant():
    (rule,) = policy(with_rules("name: r, type: exclude, where: {city: 'Paris, Texas'}, until: null")).rules
    assert (rule.where[0].values, rule.ends) == (("Paris, Texas",), None)


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "wide.yaml").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(RulesError, match=r"wide\.yaml.*save it with the UTF-8 encoding"):
        load_rules(tmp_path / "wide.yaml")
    with pytest.raises(RulesError, match=r"absent\.yaml: cannot be read"):
        load_rules(tmp_path / "absent.yaml")


def test_aliases_and_merge_keys():
    text = "rules:\n  - &cap {name: a, type: quota, per: creator, max: 2}\n  - {<<: *cap, name: b, max: 1}"
    assert [(each.name, each.per, each.max) for each in policy(text).rules] == [
        ("a", "creator", 2),
        ("b", "creator", 1),
    ]


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
TOO_MUCH = {
    "alias bomb": (ALIAS_BOMB, "1 MB once aliases are expanded"),
    "long file": ("#" * 1_100_000, "limit of 1 MB"),
    "deep nesting": ("rules: " + "[" * 100_000, "limit of 20"),
    "alias of itself": ("rules: &a [*a]", "refers to nothing"),
    "surfaces": ("surfaces:\n" + "".join(f"  s{n}: {{}}\n" for n in range(101)), "limit of 100"),
}


@pytest.mark.parametrize(("text", "words"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_limits_are_named(text, words):
    assert words in problem(text).cause


@pytest.mark.slow
def test_a_hundred_thousand_ids():
    ids = tuple(f"q{n}" for n in range(100_000))
    (rule,) = policy(with_rules(f"name: r, type: exclude, where: {{id: [{', '.join(ids)}]}}")).rules
    assert rule.where[0].values == ids
