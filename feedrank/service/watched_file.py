"""Rules from a file that someone may be saving at this moment."""

import signal
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
lazy import fcntl

from feedrank.rules import Problem, Rules, RulesError, parse_rules
from feedrank.rules.loader import read_text
from feedrank.rules.problems import quoted
from feedrank.rules.truncation import (
    END_MARK,
    has_end_mark,
    has_lost_its_end,
    lost_exclusions,
    stops_mid_line,
)

QUIET_SECONDS = 0.75
_REMEMBERED_TEXTS = 100


class _Sighting(NamedTuple):
    text: str | None  # None if it cannot be read
    inode: int  # changes when another file takes its place, by a rename or through a symlink


class WatchedFile:
    """Compares contents, which works on every file system and however the file was replaced."""

    def __init__(self, path: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self.origin, self._path, self._clock = str(path), path, clock
        self._seen = self._judged = self._served = _Sighting(None, 0)
        self._seen_at = clock()
        self._rules: Rules | None = None
        self._served_texts: deque[int] = deque(maxlen=_REMEMBERED_TEXTS)

    def first(self) -> Rules:
        self._seen = self._look()
        return self._judge(self._seen)

    def poll(self) -> Rules | None:
        """New rules, once the file has stopped changing. Raises RulesError once for each bad save."""
        sighting = self._look()
        if sighting != self._seen:
            self._seen, self._seen_at = sighting, self._clock()
        if sighting == self._judged or self._clock() - self._seen_at < QUIET_SECONDS:
            return None
        if _is_being_written(self._path) and has_lost_its_end(self._served.text or "", sighting.text or ""):
            return None
        return self._judge(sighting)

    def _look(self) -> _Sighting:
        try:
            return _Sighting(read_text(self._path), self._path.stat().st_ino)
        except RulesError, OSError:
            return _Sighting(None, 0)

    def _judge(self, sighting: _Sighting) -> Rules:
        previous, self._judged = self._judged, sighting
        text = read_text(self._path) if sighting.text is None else sighting.text
        rules = parse_rules(text, self.origin)
        was_replaced = previous.text is not None and sighting.inode != previous.inode
        if sign := self._sign_of_a_cut(text, rules, was_replaced):
            fix = f"if it is whole, end it with a line of three dots ({END_MARK})"
            raise RulesError([Problem(self.origin, None, None, None, f"looks half saved, as {sign}", fix)])
        self._served, self._rules = sighting, rules
        self._served_texts.append(hash(text))
        return rules

    def _sign_of_a_cut(self, text: str, rules: Rules, was_replaced: bool) -> str | None:
        old = self._served.text
        if old is None or self._rules is None or has_end_mark(text):
            return None
        if has_end_mark(old):
            return "its end mark is gone"
        # A rename puts a whole file in place, and an undo brings back one that was whole before.
        if was_replaced or hash(text) in self._served_texts:
            return None
        if stops_mid_line(old, text):
            return "it stops in the middle of a line"
        if has_lost_its_end(old, text) and (lost := lost_exclusions(self._rules, rules)):
            return f"its last lines are gone, and with them all or part of the exclusion {quoted(lost[0])}"
        return None


def _is_being_written(path: Path) -> bool:
    """Linux refuses a read lease while any process has the file open to write. Only its owner can ask."""
    if sys.platform == "linux":
        with suppress(OSError), path.open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would end this process
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
    return False
