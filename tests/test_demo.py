import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from rich.console import Console

from feedrank import sample
from feedrank.cli.demo import REQUEST_ID
from feedrank.cli.views.compile_notice import NOTICE, announcing_compilation
from feedrank.cli.views.demo import DemoView
from feedrank.messages.slate import Slate, SlateItem
from tests.workload import read

FEEDRANK = Path(sys.executable).with_name("feedrank")
TITLES = {item["id"]: item["title"] for item in read(sample.ITEMS)}
[CANDIDATES] = [each["candidates"] for each in read(sample.REQUESTS) if each["request_id"] == REQUEST_ID]
# Wide enough that no title is cut.
WIDE = 400


def run_demo(folder, *arguments, **variables):
    environment = os.environ | {"COLUMNS": str(WIDE)} | variables
    command = [FEEDRANK, "demo", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)


def pages_of(output):
    """For each page: the ranker's titles, the slate's titles, and the slate's source ranks."""
    for page in re.split(r"^Page \d", output, flags=re.MULTILINE)[1:]:
        lines = page.splitlines()
        [split] = [line.index("The final slate") for line in lines if "The final slate" in line]
        rows = [line for line in lines if re.match(r" ?\d+ ", line)]
        ranks = [int(rank) for rank in re.findall(r"  was (\d+)", page)]
        yield [row[3:split].strip() for row in rows], [row[split + 3 :].strip() for row in rows], ranks


def title_at(rank):
    return TITLES[CANDIDATES[rank - 1]["id"]]


def test_the_demo_shows_two_reranked_pages_beside_the_rankers_list(tmp_path):
    # Settings meant for a real worker must not reach the demo.
    result = run_demo(tmp_path, FEEDRANK_FORMAT="json")

    assert result.returncode == 0, result.stderr
    (ranked, first, first_ranks), (_, second, second_ranks) = pages_of(result.stdout)
    assert ranked == [title_at(rank) for rank in range(1, 11)]
    assert first + second == [title_at(rank) for rank in first_ranks + second_ranks]
    assert first != ranked
    assert len(set(first_ranks + second_ranks)) == 20
    assert "overlap -0." in result.stdout
    assert "CC BY-SA 3.0" in result.stdout
    assert [line for line in result.stderr.splitlines()[1:] if line != NOTICE] == []
    assert list(tmp_path.iterdir()) == []


def test_the_demo_follows_the_users_own_rules(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        f"""
        version: 1
        rules:
          - {{name: not-that, type: exclude, where: {{id: {CANDIDATES[0]["id"]}}}}}
          - {{name: launch, type: pin, item: {CANDIDATES[99]["id"]}, position: 2}}
        """
    )
    result = run_demo(tmp_path, "--rules", "mine.yaml")

    assert result.returncode == 0, result.stderr
    (_, _, ranks), _ = pages_of(result.stdout)
    assert ranks == [2, 100, *range(3, 11)]
    assert "out: excluded by not-that" in result.stdout
    assert "was 100: placed by launch" in result.stdout


def test_broken_rules_end_the_demo_with_their_problem(tmp_path):
    (tmp_path / "mine.yaml").write_text("version: 1\nsise: 10\n")
    result = run_demo(tmp_path, "--rules", "mine.yaml")

    assert (result.returncode, result.stdout) == (1, "")
    assert "mine.yaml:2" in result.stderr


@pytest.mark.parametrize("width", [80, 120])
def test_a_title_stays_text_and_within_its_column(width):
    output = io.StringIO()
    view = DemoView(
        Console(file=output, width=width), [{"id": "a", "title": "[red]\x1b[2J\n" + "long " * 50}]
    )
    item = SlateItem("a", 1, 1, 0.5, "ranked", explain={"seen": 0.2})
    view.show_page(1, Slate("r", "u", "s", None, 1, "v", (), [item], [], {}, {}, explain={"absent": []}))

    *_, titles, notes = output.getvalue().splitlines()
    assert titles.count(r"[red]\x1b[2J\nlong") == 2
    assert len(titles) <= width
    assert notes.strip() == "was 1: seen -80%"


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double, halve = numba.njit(lambda x: 2 * x), numba.njit(lambda x: x / 2)
    for expected in (NOTICE + "\n", ""):
        with announcing_compilation():
            halve(double(1))
        assert capsys.readouterr().err == expected
