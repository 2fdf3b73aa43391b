"""Rules from a file that someone may be saving at this moment."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from feedrank.rules import Rules, RulesError, parse_rules
from feedrank.rules.lists import ListFile, read_list
from feedrank.rules.loader import read_text
from feedrank.rules.problems import Problem, quoted

QUIET_SECONDS = 0.75
END_MARK = "..."  # YAML's own end of a document


class _Sight(NamedTuple):
    text: str | None  # None if it cannot be read
    lists: dict[
        Path, tuple[int, int, int] | None
    ]  # these can be long, so their times and sizes stand for them


class WatchedFile:
    """Compares contents, which works on every file system and however the file was replaced."""

    def __init__(self, path: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self.origin, self._path, self._clock = str(path), path, clock
        self._list_paths: set[Path] = set()  # those that were last asked for
        self._seen = self._judged = _Sight(None, {})
        self._seen_at = clock()
        self._served: tuple[str, Rules] | None = None

    def first(self) -> Rules:
        self._seen = self._look()
        return self._judge()

    def poll(self) -> Rules | None:
        """New rules, once the file has stopped changing. Raises RulesError once for each bad save."""
        if (sight := self._look()) != self._seen:
            self._seen, self._seen_at = sight, self._clock()
        if sight == self._judged or self._clock() - self._seen_at < QUIET_SECONDS:
            return None
        return self._judge()

    def _look(self) -> _Sight:
        lists = {path: _state_of(path) for path in self._list_paths}
        with suppress(RulesError):
            return _Sight(read_text(self._path), lists)
        return _Sight(None, lists)

    def _read_list(self, listed: ListFile) -> tuple[str, ...]:
        path = self._path.parent / listed.file
        self._list_paths.add(path)
        self._judged.lists[path] = _state_of(path)
        return read_list(path, listed)

    def _judge(self) -> Rules:
        self._seen = self._judged = _Sight(self._seen.text, {})
        self._list_paths = set()
        text = read_text(self._path) if self._seen.text is None else self._seen.text
        rules = parse_rules(text, self.origin, self._read_list)
        if self._served and not _has_end_mark(text) and (sign := _sign_of_a_cut(*self._served, text, rules)):
            fix = f"if it is whole, end it with a line of three dots ({END_MARK})"
            raise RulesError([Problem(self.origin, None, None, None, f"looks half saved, as {sign}", fix)])
        self._served = text, rules
        return rules


def _state_of(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def _sign_of_a_cut(old_text: str, old: Rules, text: str, new: Rules) -> str | None:
    if _has_end_mark(old_text):
        return "its end mark is gone"
    if old_text != text and old_text.startswith(text.rstrip()) and (lost := old.exclusions_lost_in(new)):
        return f"its end is gone, and with it all or part of the exclusion {quoted(lost[0])}"
    return None


def _has_end_mark(text: str) -> bool:
    code = (line.partition("#")[0].rstrip() for line in reversed(text.split("\n")))
    return next(filter(None, code), "") == END_MARK
