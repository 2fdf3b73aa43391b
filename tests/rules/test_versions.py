"""Unchanged rules keep their `rules_version`, and rules that serve different slates never share one."""

import pytest

from feedrank.rules import parse_rules
from feedrank.rules.loader import default_text

DORMANT = """
rules: [{name: r, type: quota, max: %s, enabled: false}]
surfaces: {s: {rules: [{name: r, enabled: true}]}}
"""
EXCLUDING = "rules: [{name: r, type: exclude, where: {f: %s}}]"


def version(text):
    return parse_rules(f"version: 1\n{text}").digest


def test_versions_from_the_first_release():
    assert parse_rules(default_text().partition("  - {name: no-copies")[0]).digest == "c9b922"
    assert version(EXCLUDING % "NO") == "ddbd19"
    assert version("timezone: Europe/Oslo\nfreshness: {}\nexperiments: [{name: a, share: 5%}]") == "cc5a10"


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        (DORMANT, 1, 2),
        (
            "exploration: {positions: [], max_age: %s}\nsurfaces: {s: {exploration: {positions: [1]}}}",
            "1d",
            "2d",
        ),
        ("timezone: %s\n" + EXCLUDING % "{lt: {context: now}}", "UTC", "Asia/Tokyo"),
        ("timezone: %s\n" + EXCLUDING % "{lt: 2027-01-01T00:00:00Z}", "UTC", "Asia/Tokyo"),
        (EXCLUDING % "{lt: %s}", "2027-01-01T00:00:00Z", 1798761600),
        (EXCLUDING % "{lt: %s}", 2**62, 2**62 + 1),
        ("experiments: [{name: x, variants: [{name: a, share: 0.1, set: {size: %s}}]}]", 1, 2),
    ],
)
def test_a_difference_in_meaning_is_a_difference_in_version(template, one, other):
    assert version(template % one) != version(template % other)
