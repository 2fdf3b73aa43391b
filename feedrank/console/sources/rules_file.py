"""Releases of a rules file. Publishing saves the file, and the history lasts as long as the console."""

import threading
import uuid
from collections.abc import Mapping
from pathlib import Path

from feedrank.console.sources.stores import SharedMemory
from feedrank.ops.releases.publishing import Draft, NotPublished, Publisher
from feedrank.ops.rule_tests.files import tests_beside
from feedrank.rules import parse_rules
from feedrank.rules.loader import read_text
from feedrank.state.keys import Keys
from feedrank.state.releases import Head, Release, Releases

_AUTHOR = "the file"


class FileReleases(Releases):
    """A change that someone else saves becomes a release. Calls raise RulesError while the file is bad."""

    def __init__(self, path: Path) -> None:
        store, keys = SharedMemory(), Keys("file")
        super().__init__(store, keys)
        self._unsaved = Releases(store, keys)
        self._path, self._tests, self._lists = path, tests_beside(path), list[Path]()
        self._seen: object = None
        self._turn = threading.RLock()
        self.head()

    def head(self) -> Head:
        with self._turn:
            if (state := self._state()) != self._seen:
                self._read_file()
                self._seen = state
            return super().head()

    def make_live(self, release: Release, replacing: Head, lists: Mapping[str, bytes] = {}) -> bool:
        with self._turn:
            if self.head() != replacing:
                return False
            try:
                if release.tests:
                    _save(self._tests, release.tests)
                else:
                    self._tests.unlink(missing_ok=True)
                _save(self._path, release.text)
            except OSError as error:
                raise NotPublished(f"{self._path} cannot be saved ({error.strerror})") from None
            return super().make_live(release, replacing, lists)

    def _state(self) -> list[object]:
        found = (path.stat() if path.exists() else None for path in (self._path, self._tests, *self._lists))
        return [each and (each.st_ino, each.st_mtime_ns, each.st_size) for each in found]

    def _read_file(self) -> None:
        text, tests = read_text(self._path), read_text(self._tests) if self._tests.exists() else None
        draft, publisher = Draft(text, parse_rules(text, str(self._path)), tests), Publisher(self._unsaved)
        self._lists = [self._path.parent / listed.file for listed in draft.rules.list_files]
        if not publisher.is_live(draft):
            publisher.publish(
                draft, _AUTHOR, "Changed on disk" if publisher.live else "As the console found it"
            )


def _save(path: Path, text: str) -> None:
    """Renamed into place, so that a worker never reads half of it."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_text(text, "utf-8")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
