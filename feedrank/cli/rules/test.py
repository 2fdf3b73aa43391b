"""`feedrank rules test`."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.views.terminal import fail, printable
from feedrank.ops.wording import counted
lazy from feedrank.ops.errors import NotFound
lazy from feedrank.ops.rule_tests.files import find_test_files, run_test_file
lazy from feedrank.rules import RulesError, load_rules


def run_tests(
    patterns: Annotated[
        list[str],
        typer.Argument(help="Test files, rules files, folders, or patterns like 'rules/*.test.yaml'."),
    ],
    rules: Annotated[
        Path | None, typer.Option(help="The rules to test.", show_default="NAME.yaml, for NAME.test.yaml")
    ] = None,
    intents: IntentsOption = None,
) -> None:
    """Run tests written in YAML, with no server. Exits 1 if any fails."""
    try:
        files = list(dict.fromkeys(file for pattern in patterns for file in find_test_files(pattern)))
        loaded = None if rules is None else load_rules(rules)
        report_tests([partial(run_test_file, file, loaded) for file in files])
    except (RulesError, NotFound) as error:
        fail(str(error))


def report_tests(runs: Iterable[Callable[[], Iterable[tuple[str, list[str]]]]]) -> None:
    """Ends the command with status 1 unless every file loads and every test passes."""
    outcomes: list[bool] = []
    problems = []
    for run in runs:
        try:
            for name, complaints in run():
                _show(name, complaints)
                outcomes.append(not complaints)
        except (RulesError, NotFound) as error:
            problems.append(str(error))
    if outcomes:
        failed = outcomes.count(False)
        typer.echo(f"{counted(len(outcomes), 'test')}: {f'{failed} failed' if failed else 'all passed'}")
    if problems:
        fail("\n".join(problems))
    if not all(outcomes):
        raise typer.Exit(1)


def _show(name: str, complaints: list[str]) -> None:
    typer.secho(printable(f"{'FAIL' if complaints else 'ok':<5}{name}"), fg="red" if complaints else None)
    for complaint in complaints:
        typer.echo(printable(f"     {complaint}"))
