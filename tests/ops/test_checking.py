import subprocess
import sys
from pathlib import Path

import pytest

from tests.ops.commands import feedrank
from tests.ops.messages import candidates, write_lines

RULES = """\
size: 2
freshness: {boost: 0.1}
rules:
  - {name: cap, type: quota, per: clutser, max: 1}
  - {name: court, type: exclude, where: {id: c}, when: {contry: NO}}
  - {name: "[b]ads\\e", type: pin, where: {source: ads, followed: false}, position: 2}
surfaces:
  search: {diversity: xquad}
"""


@pytest.fixture
def data():
    Path("rules.yaml").write_text(RULES)
    write_lines(Path("items.jsonl"), [{"id": "a", "cluster": 1, "published_at": None}])
    field = candidates(a={}, b={}, c={}, d={"source": "ads"})
    requests = [
        {"request_id": n, "context": {"country": "SE"}, "candidates": field[: n + 2]} for n in range(3)
    ]
    write_lines(Path("requests.jsonl"), requests)
    return "rules", "check", "rules.yaml", "--items", "items.jsonl", "--requests", "requests.jsonl"


def test_flags_what_the_data_lacks_and_nothing_else(data):
    result = feedrank(*data)
    warnings = [line for line in result.stdout.splitlines() if line.startswith("warning")]
    assert [line.removeprefix("warning: rules.yaml:").partition(": check")[0] for line in warnings] == [
        "2:1: no item has the field published_at",
        '4:35: rule "cap": no item has the field clutser: did you mean cluster?',
        '5:57: rule "court": no request gives contry, so it applies to all: did you mean country?',
        '8:3: no request has the surface "search"',
        "8:12: no item has the field topics",
    ]
    assert (result.exit_code, feedrank(*data, "--strict").exit_code) == (0, 1)


def test_shows_how_often_each_rule_acts(data):
    shown = feedrank(*data).words
    assert "cap quota 3 0 0% 0 0% 0 0% court exclude 3 2 67% 0 0% 0 0%" in shown
    assert r"[b]ads\x1b pin 3 1 33% 1 33% 2 67%" in shown


def test_a_bad_line_is_named_and_the_rest_are_counted(data):
    with Path("requests.jsonl").open("a") as file:
        file.write("{oops\n")
    result = feedrank(*data)
    assert result.exit_code == 1
    assert "requests.jsonl:4: not valid JSON" in result.stderr
    assert "Over 3 requests" in result.stdout


@pytest.mark.parametrize("arguments", [["--help"], ["rules", "--help"], ["rules", "check", "rules.yaml"]])
def test_starts_without_numba_or_faust(data, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "feedrank", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "faust"}
