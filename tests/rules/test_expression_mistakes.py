import pytest

from feedrank.rules import RulesError, parse_rules

START = 'rules: [{name: r, type: exclude, where: "'


def problem(expression):
    with pytest.raises(RulesError) as refusal:
        parse_rules(f'{START}{expression}"}}]')
    (found,) = refusal.value.problems
    return found


@pytest.mark.parametrize(
    ("expression", "blamed", "fix"),
    [
        ("views = 3", "=", "write =="),
        ("a > 1 && b > 1", "&&", "write and"),
        ("a > 1 AND b > 1", "AND", "lower case"),
        ("a > 1 and mni(a, 2) > 1", "mni", "did you mean min?"),
        ("count('clik') > 1", "'clik'", "click"),
        ("age < 6", "6", "hours(6)"),
        ("age < 6h", "6h", "hours(6)"),
        ("(a > 1", "(", "add it"),
        ("format in [video, live]", "video", "quotes"),
        ("clip(a, 1) > 1", "clip", "clip(margin, 0, 0.5)"),
        ("views + 1", "views", "compare it"),
        ("a > 1 and context['x'] == 1", "context", "dot"),
    ],
)
def test_a_mistake_has_its_column_and_a_suggestion(expression, blamed, fix):
    found = problem(expression)
    assert (found.line, found.column) == (1, len(START) + expression.index(blamed) + 1)
    assert fix in found.fix


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os').getpid() > 0",
        "a.__class__ == 1",
        "(lambda: 1)() > 0",
        "[x for x in topics] == 1",
        "(a := 1) > 0",
        "f'{a}' == 'x'",
        "min(*a, 1) > 0",
    ],
)
def test_other_python_is_refused(expression):
    assert problem(expression).fix


@pytest.mark.parametrize(
    "expression", ["(" * 500 + "a" + ")" * 500, "-" * 3000 + "a > 1", "a + " * 5000 + "a > 1"]
)
def test_size_and_depth_have_limits(expression):
    assert "limit" in problem(expression).cause
