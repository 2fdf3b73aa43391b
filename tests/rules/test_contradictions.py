import pytest

from tests.rules.reading import policy, problem, problems, with_rules

PIN_X = "name: a, type: pin, item: x, position: 1"
PIN_Y = "name: b, type: pin, item: y, position: 1"
THREE_ADS = "name: b, type: quota, where: {source: ads}, min: 3"


def cap(keys):
    return f"name: a, type: quota, {keys}"


def pin(name, where):
    return f"name: {name}, type: pin, where: {{{where}}}, position: [1, 2]"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("type: quota", "needs min or max"),
        ("type: quota, min: 3, max: 2", "min 3 is above max 2"),
        ("type: quota, min: 3, top: 2", "above top 2"),
        ("type: quota, min: 3, window: 2", "above window 2"),
        ("type: quota, min: 11", "above size 10"),
        ("type: quota, max: 1, top: 5, window: 3", "top and window"),
        ("type: quota, max: 1, top: 5, over: session", "top and over"),
        ("type: quota, max: 1, window: 5, over: 1d", "window and over"),
        ("type: quota, min: 1, over: 1d", "only with max"),
        ("type: quota, max: 1, from: 2027-01-06, until: 2027-01-05", "until is not after from"),
        ("type: exclude, where: {age: {gt: 2d, lt: 1d}}", "within both bounds"),
        ("type: exclude, where: {a: b}, enabled: false", "cannot be switched off"),
        ("type: pin, position: 1", "needs item or where"),
        ("type: pin, item: x, where: {a: b}, position: 1", "not both"),
        ("type: pin, item: x, position: [1, 2]", "several positions"),
        ("type: pin, item: x, position: []", "position is empty"),
        ("type: pin, item: x, position: 11", "beyond size 10"),
    ],
)
def test_within_one_rule(keys, words):
    assert words in problem(with_rules(f"name: r, {keys}")).cause


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (PIN_X, PIN_Y, 'position 1 is also pinned by "a" (see line 3)'),
        (f"{PIN_X}, until: 2027-01-05", f"{PIN_Y}, from: 2027-01-05", "also pinned"),
        (f"{PIN_X}, when: {{c: [NO, SE]}}", f"{PIN_Y}, when: {{c: se}}", "also pinned"),
        (f"{PIN_X}, when: {{c: NO}}", f"{PIN_Y}, when: {{surface: home}}", "also pinned"),
        (PIN_X, "name: b, type: pin, item: x, position: 2", 'item "x" is also pinned'),
        (PIN_X, pin("b", "id: {not: x}"), "also pinned"),
        (pin("a", "source: ads"), pin("b", "source: editors"), "also pinned"),
        (pin("a", "paid: true"), pin("b", "paid: false"), "also pinned"),
        (cap("where: {source: ads}, max: 2"), THREE_ADS, 'min 3 is above the 2 allowed by "a"'),
        (cap("where: {source: [ads, paid]}, max: 2"), THREE_ADS, "above the 2"),
        (cap("per: source, max: 2"), THREE_ADS, "above the 2"),
        (cap("where: {source: ads}, max: 1, window: 5"), THREE_ADS, "above the 2"),
        (cap("where: {source: ads}, max: 1, top: 9"), THREE_ADS, "above the 2"),
        (cap("where: {source: ads}, max: 2, over: 1d"), f"{THREE_ADS}, when: {{c: NO}}", "above the 2"),
        (cap("max: 5"), "name: A, type: quota, max: 6", "another rule is named"),
        (cap("max: 5"), "name: Exploration, type: quota, max: 6", "reserved"),
    ],
)
def test_between_two_rules(first, second, words):
    found = problem(with_rules(first, second))
    assert found.line == 4
    assert words in found.cause


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"{PIN_X}, from: 2027-01-05, until: 2027-01-05", f"{PIN_Y}, from: 2027-01-06"),
        (f"{PIN_X}, when: {{c: NO}}", f"{PIN_Y}, when: {{c: SE}}"),
        (f"{PIN_X}, when: {{c: NO}}", f"{PIN_Y}, when: {{c: {{not: no}}}}"),
        (f"{PIN_X}, when: {{c: NO}}", f"{PIN_Y}, when: {{c: {{exists: false}}}}"),
        (f"{PIN_X}, when: {{age: {{lt: 18}}}}", f"{PIN_Y}, when: {{age: {{gte: 18}}}}"),
        (PIN_X, pin("b", "source: ads")),
        (PIN_X, pin("b", "id: []")),
        (PIN_X, "name: b, type: exclude, where: {id: x}"),
        (pin("a", "topics: nba"), pin("b", "topics: nfl")),
        (cap("where: {source: ads}, max: 3"), THREE_ADS),
        (cap("where: {source: ads}, max: 2, soft: true"), THREE_ADS),
        (cap("where: {source: ads, format: video}, max: 2"), THREE_ADS),
        (cap("where: {source: ads}, per: creator, max: 1"), THREE_ADS),
        (cap("where: {source: ads}, max: 1, window: 4"), THREE_ADS),
        (cap("where: {source: ads}, max: 0, top: 7"), THREE_ADS),
        (cap("where: {source: ads}, max: 0, when: {audience: kids}"), THREE_ADS),
        (cap("where: {source: ads}, max: 0, from: 2027-12-24, until: 2027-12-24"), THREE_ADS),
    ],
)
def test_rules_that_only_look_contradictory(first, second):
    assert [each.name for each in policy(with_rules(first, second)).rules] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("exploration: {positions: [4, 11]}", "position 11 is beyond size 10"),
        ("exploration: {max_age: 1d}", "has no positions"),
        ("surfaces: {s: {exploration: {max_age: 1d}}}", "has no positions"),
        ("diversity: {method: dpp, mmr: 0.2}", "only with method proportional or xquad"),
        ("diversity: mmr\nsurfaces: {s: {diversity: {clusters: 3}}}", "only with method clusters"),
        (with_rules(PIN_X, head="exploration: {positions: 1}"), "also an exploration position"),
        (with_rules(PIN_X, head="surfaces: {s: {exploration: {positions: 1}}}"), 'on surface "s"'),
        ("surfaces: {home: {}, Home: {}}", "another surface"),
        ("experiments: [{name: e, share: 1%}, {name: e, share: 2%}]", "another experiment"),
        ("surfaces: {s: {size: 3, rules: [{name: a, type: pin, item: x, position: 4}]}}", "beyond size 3"),
        (
            f"surfaces: {{s: {{rules: [{{{PIN_X}}}]}}}}\n"
            f"experiments: [{{name: e, share: 0.1, set: {{rules: [{{{PIN_Y}}}]}}}}]",
            'pinned on surface "s" in experiment "e" by "a"',
        ),
    ],
)
def test_between_blocks_and_layers(text, words):
    assert words in problem(text).cause


@pytest.mark.parametrize(
    ("base", "surface"),
    [
        ("name: a, type: pin, item: x, position: 7", "size: 3"),
        ("name: a, type: pin, item: x, position: 15, when: {surface: s}", "size: 20"),
        ("name: a, type: quota, where: {a: b}, min: 5", "size: 3"),
        (f"{PIN_X}, when: {{surface: home}}", f"rules: [{{{PIN_Y}}}]"),
        (f"{PIN_X}, when: {{surface: {{not: S}}}}", "exploration: {positions: 1}"),
        (PIN_X, f"rules: [{{name: a, enabled: false}}, {{{PIN_Y}}}]"),
        (PIN_X, "rules: [{name: a, type: pin, item: y, position: 1}]"),
    ],
)
def test_surfaces_that_only_look_contradictory(base, surface):
    assert policy(with_rules(base, head=f"surfaces: {{s: {{{surface}}}}}"), "s").rules


def test_a_crowd_on_one_position_is_one_problem_for_each_latecomer():
    pins = (f"name: p{n}, type: pin, item: i{n}, position: 1" for n in range(10))
    assert [each.rule for each in problems(with_rules(*pins))] == [f"p{n}" for n in range(1, 10)]
