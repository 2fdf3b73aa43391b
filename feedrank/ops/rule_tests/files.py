"""Finds files of rule tests, and runs them."""

import glob
from collections.abc import Iterator
from pathlib import Path

from feedrank.messages import BadInput
from feedrank.ops.errors import NotFound
from feedrank.rules import Rules, load_rules
from feedrank.rules.loader import parse_document
lazy from feedrank.ops.rule_tests.case_runner import CaseRun
lazy from feedrank.ops.rule_tests.cases import Case, CaseFile
lazy from feedrank.ops.rule_tests.expectations import failures, listed

_MARK = ".test"


def tests_beside(rules: Path) -> Path:
    return rules.with_name(f"{rules.stem}{_MARK}{rules.suffix}")


def is_test_file(path: Path) -> bool:
    return path.stem.endswith(_MARK)


def find_test_files(pattern: str) -> list[Path]:
    path = Path(pattern)
    if path.is_dir():
        found = [each for each in path.rglob(f"*{_MARK}.y*ml") if each.is_file()]
    else:
        named = [path] if path.exists() else map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
        found = [
            tests_beside(each) if tests_beside(each).exists() else each for each in named if each.is_file()
        ]
    if not found:
        raise NotFound(f"{pattern}: matches no test file; those are named like news{_MARK}.yaml")
    return sorted(found)


def run_test_file(path: Path, rules: Rules | None) -> Iterator[tuple[str, list[str]]]:
    """Each test's name, with what went wrong in it. Raises RulesError and NotFound."""
    file = CaseFile.read(path)
    if rules is None:
        beside = path.stem.removesuffix(_MARK) + path.suffix if is_test_file(path) else None
        if (name := file.rules_path() or beside) is None:
            raise NotFound(
                f"{path}: has no tests beside it in {tests_beside(path).name}, and names no rules to test"
            )
        rules = load_rules(path.parent / name)
    return _run(file, rules)


def run_test_text(text: str, source: str, rules: Rules) -> Iterator[tuple[str, list[str]]]:
    return _run(CaseFile(parse_document(text, source)), rules)


def _run(file: CaseFile, rules: Rules) -> Iterator[tuple[str, list[str]]]:
    for index, case in enumerate(file.cases(rules)):
        yield case.name, list(_complaints(file, index, case, rules))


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
