"""A ParsedFile into a RulesFile, or into its problems. Contradictions show once every value can be read."""

from collections.abc import Iterator
from datetime import UTC, tzinfo
from typing import Any

from pydantic import ValidationError

from feedrank.rules.checks import contradictions
from feedrank.rules.lists import ListFile, ListSource
from feedrank.rules.model.base import findings_of
from feedrank.rules.model.dates import read_zone
from feedrank.rules.model.file_context import FileContext
from feedrank.rules.model.layers import RulesFile, read_list_entry
from feedrank.rules.parse.document import ParsedFile
from feedrank.rules.problems import Finding, Mistake, Problem, RulesError, closest, quoted, shortened


def validate(document: ParsedFile, source: ListSource) -> tuple[RulesFile, dict[ListFile, tuple[str, ...]]]:
    """Also returns the lists that are in files."""
    data = document.root.value
    if not isinstance(data, dict):
        raise RulesError([document.locate(_not_a_rules_file(data))])
    lists, in_files, unread = _lists(data.get("lists"), source)
    try:
        file = RulesFile.model_validate(data, context=FileContext(_zone(data), lists))
    except ValidationError as error:
        raise RulesError(_problems(document, [*unread, *findings_of(error)])) from None
    if problems := _problems(document, unread or list(contradictions(file))):
        raise RulesError(problems)
    return file, in_files


def _lists(
    block: object, source: ListSource
) -> tuple[dict[str, tuple[str, ...]], dict[ListFile, tuple[str, ...]], list[Finding]]:
    """(by name, those in files, why any file cannot be read). The model reports other mistakes."""
    lists, in_files, unread = dict[str, tuple[str, ...]](), {}, []
    for name, typed in block.items() if isinstance(block, dict) else ():
        lists[name] = ()
        try:
            entry = read_list_entry(typed)
        except ValueError:
            continue
        if isinstance(entry, tuple):
            lists[name] = entry
            continue
        listed = ListFile(name, entry.file, entry.column)
        try:
            lists[name] = in_files[listed] = source(listed)
        except Mistake as mistake:
            unread.append(Finding(("lists", name, "file"), mistake.cause, mistake.fix))
    return lists, in_files, unread


def _not_a_rules_file(data: object) -> Finding:
    if data is None:
        return Finding((), "the file is empty", "write at least version: 1")
    fix = "put the list under a line that says rules:" if isinstance(data, list) else "start with version: 1"
    return Finding((), f"expected key: value lines, not {quoted(data)}", fix)


def _zone(data: dict[str, Any]) -> tzinfo | None:
    """A misspelt key or zone is reported once, at its own line, rather than at every date."""
    if data.get("timezone") is None:
        return UTC if "timezone" not in data and closest("timezone", data) else None
    try:
        return read_zone(data["timezone"])
    except Mistake:
        return UTC


def _unfinished(document: ParsedFile, findings: list[Finding]) -> Iterator[Finding]:
    """A rule's key with nothing after it would count as left out, and a cap without `per` caps the slate."""
    reported = {finding.path for finding in findings}
    for path in document.blanks:
        if path[-3:-2] == ("rules",) and isinstance(path[-2], int) and path not in reported:
            yield Finding(path, f"{shortened(str(path[-1]))} has no value", "write one, or remove the key")


def _problems(document: ParsedFile, findings: list[Finding]) -> list[Problem]:
    """In the order of the file. Where the reader has named a typo, what follows from it is left out."""
    explained = {(each.line, each.column) for each in document.problems}
    located = map(document.locate, [*findings, *_unfinished(document, findings)])
    problems = [*document.problems, *(each for each in located if (each.line, each.column) not in explained)]
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.line or 0, problem.column or 0))
