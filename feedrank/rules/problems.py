"""What is wrong with a rules file, in words for the person who edits it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

type KeyPath = tuple[str | int, ...]

_LONGEST_QUOTE = 60


@dataclass(frozen=True)
class Problem:
    """Line and column count from 1, and are None where there is no text to point at."""

    file: str
    line: int | None
    column: int | None
    rule: str | None
    cause: str
    fix: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}:{self.column}"
        rule = "" if self.rule is None else f"rule {quoted(self.rule)}: "
        text = f"{place}: {rule}{self.cause}: {self.fix}"
        return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class RulesError(ValueError):
    """The rules were refused. Its text has one line for each problem."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Mistake(ValueError):
    """A bad value, raised by code that does not know where in the file it stands.

    `offset` is how many characters into the value the mistake lies.
    """

    def __init__(self, cause: str, fix: str, offset: int | None = None) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix, self.offset = cause, fix, offset


class Finding(NamedTuple):
    """A problem at a path of keys, yet to be given its line.

    `on_key` points at the key, not its value. `related` is the other party to a contradiction.
    """

    path: KeyPath
    cause: str
    fix: str
    on_key: bool = False
    related: KeyPath | None = None
    offset: int | None = None  # in characters, within the value


def within(path: KeyPath, findings: Iterable[Finding]) -> Iterator[Finding]:
    """For findings whose paths start at `path`."""
    return (finding._replace(path=(*path, *finding.path)) for finding in findings)


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def quoted(value: object) -> str:
    """A value as a message names it."""
    if isinstance(value, dict):
        return "a block of keys"
    if isinstance(value, list):
        return "a list"
    return "an empty value" if value is None else f'"{shortened(str(value))}"'


def closest(typed: str, known: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(shortened(typed).casefold(), by_folded, n=1, cutoff=0.65)
    return by_folded[matches[0]] if matches else None


def suggestion(typed: str, known: Iterable[str]) -> str:
    names = list(known)
    match = closest(typed, names)
    return f"did you mean {match}?" if match else f"use one of {', '.join(names)}"
