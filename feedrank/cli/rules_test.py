"""`feedrank rules test`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
lazy import glob

import typer

from feedrank.cli.terminal import fail, printable
from feedrank.cli.wording import counted
lazy from feedrank.messages import BadInput
lazy from feedrank.rules import Rules, RulesError, load_rules
lazy from feedrank.rules.cases import Case, CaseFile
lazy from feedrank.service.case_runner import CaseRun
lazy from feedrank.service.expectations import failures, listed

_MARK = ".test"


def run_tests(
    patterns: Annotated[
        list[str],
        typer.Argument(help="Test files, rules files, folders, or patterns like 'rules/*.test.yaml'."),
    ],
    rules: Annotated[
        Path | None, typer.Option(help="The rules to test.", show_default="NAME.yaml, for NAME.test.yaml")
    ] = None,
) -> None:
    """Run tests written in YAML, with no server. Exits 1 if any fails."""
    files = list(dict.fromkeys(file for pattern in patterns for file in _test_files(pattern)))
    try:
        run_test_files(files, None if rules is None else load_rules(rules))
    except RulesError as error:
        fail(str(error))


def tests_beside(rules: Path) -> Path:
    return rules.with_name(f"{rules.stem}{_MARK}{rules.suffix}")


def is_test_file(path: Path) -> bool:
    return path.stem.endswith(_MARK)


def run_test_files(paths: list[Path], rules: Rules | None) -> None:
    """Ends the command with status 1 unless every file loads and every test passes."""
    outcomes: list[bool] = []
    problems = []
    for path in paths:
        try:
            outcomes += _run_file(path, rules)
        except RulesError as error:
            problems.append(str(error))
    if outcomes:
        failed = outcomes.count(False)
        typer.echo(f"{counted(len(outcomes), 'test')}: {f'{failed} failed' if failed else 'all passed'}")
    if problems:
        fail("\n".join(problems))
    if not all(outcomes):
        raise typer.Exit(1)


def _test_files(pattern: str) -> list[Path]:
    path = Path(pattern)
    if path.is_dir():
        found = [each for each in path.rglob(f"*{_MARK}.y*ml") if each.is_file()]
    else:
        named = [path] if path.exists() else map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
        found = [
            tests_beside(each) if tests_beside(each).exists() else each for each in named if each.is_file()
        ]
    if not found:
        fail(f"{pattern}: matches no test file; those are named like news{_MARK}.yaml")
    return sorted(found)


def _run_file(path: Path, rules: Rules | None) -> Iterator[bool]:
    file = CaseFile.read(path)
    if rules is None:
        beside = path.stem.removesuffix(_MARK) + path.suffix if is_test_file(path) else None
        if (name := file.rules_path() or beside) is None:
            fail(f"{path}: has no tests beside it in {tests_beside(path).name}, and names no rules to test")
        rules = load_rules(path.parent / name)
    for index, case in enumerate(file.cases(rules)):
        complaints = list(_complaints(file, index, case, rules))
        typer.secho(
            printable(f"{'FAIL' if complaints else 'ok':<5}{case.name}"), fg="red" if complaints else None
        )
        for complaint in complaints:
            typer.echo(printable(f"     {complaint}"))
        yield not complaints


def _complaints(file: CaseFile, index: int, case: Case, rules: Rules) -> Iterator[str]:
    try:
        served = CaseRun(case, rules).explanation()
    except BadInput as refusal:
        yield f"{file.place_of(index)}: {refusal}"
        return
    found = list(failures(case.expect, served))
    yield from (f"{file.place_of(index, 'expect', key)}: {text}" for key, text in found)
    if found:
        yield f"the slate is {listed(served.ids)}"
