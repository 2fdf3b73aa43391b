"""Joins two people's changes to one text, and loses neither."""

from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from feedrank.ops.releases.merging import undone


class Clash(NamedTuple):
    """Lines that both changed. Someone has to choose."""

    mine: str
    theirs: str


class _Edit(NamedTuple):
    start: int  # these two are lines of the base
    stop: int
    lines: list[str]
    is_mine: bool


def combined(base: str, mine: str, theirs: str) -> list[str | Clash]:
    """The parts of the joined text, in order."""
    old = _lines(base)
    edits = sorted([*_edits(old, mine, True), *_edits(old, theirs, False)], key=lambda edit: edit[:2])
    parts, done = list[str | Clash](), 0
    for group in _overlapping(edits):
        start, stop = group[0].start, max(edit.stop for edit in group)
        own, other = (_applied(old, start, stop, group, is_mine) for is_mine in (True, False))
        parts += ["".join(old[done:start]), _joined("".join(old[start:stop]), own, other)]
        done = stop
    return [part for part in (*parts, "".join(old[done:])) if part]


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []


def _edits(old: list[str], text: str, is_mine: bool) -> list[_Edit]:
    new = _lines(text)
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [_Edit(a, b, new[c:d], is_mine) for kind, a, b, c, d in steps if kind != "equal"]


def _overlapping(edits: list[_Edit]) -> list[list[_Edit]]:
    groups: list[list[_Edit]] = []
    for edit in edits:
        if groups and any(_meet(each, edit) for each in groups[-1]):
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups


def _meet(first: _Edit, second: _Edit) -> bool:
    """Keys that are added to an entry which the other removed would end up in the entry above it."""
    adds_to_removed = first.stop == second.start and not first.lines and bool(second.lines)
    if adds_to_removed and not second.lines[0].lstrip().startswith("-") and second.lines[0][0] == " ":
        return True
    return second.start < first.stop or first[:2] == second[:2]


def _applied(old: list[str], start: int, stop: int, edits: list[_Edit], is_mine: bool) -> str:
    lines = old[start:stop]
    for edit in reversed(edits):
        if edit.is_mine == is_mine:
            lines[edit.start - start : edit.stop - start] = edit.lines
    return "".join(lines)


def _joined(base: str, mine: str, theirs: str) -> str | Clash:
    if base in (mine, theirs) or mine == theirs:
        return theirs if mine == base else mine
    if not base:
        return _both_added(mine, theirs)
    by_words = undone(theirs, base, mine) if mine and theirs else None
    return by_words or Clash(mine, theirs)


def _both_added(mine: str, theirs: str) -> str:
    """A heading such as `experiments:` is kept once. The deeper lines belong to the entry above, so lead."""
    pairs = zip(_lines(mine), _lines(theirs), strict=False)
    heading = "".join(a for a, _ in takewhile(lambda p: p[0] == p[1] and p[0].endswith(":\n"), pairs))
    rests = [each.removeprefix(heading) for each in (theirs, mine)]
    return heading + "".join(sorted(rests, key=lambda text: len(text.lstrip(" ")) - len(text)))
