"""The recorded traffic, read and decoded once so that it can be replayed many times."""

import mmap
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from feedrank.formats.files import Line, OnRefusal, read_lines
from feedrank.formats.mapping import Kind
from feedrank.lab.replay.inventory import Inventory
from feedrank.lab.replay.lookup import LoggedSlate, Lookup, RequestLine, Truth, TruthLine, truth_in
from feedrank.messages import BadInput, Request
from feedrank.ops.progress import Progress, silently
from feedrank.ops.replay import Replay, in_time_order
from feedrank.rules import rules_from_mapping
from feedrank.state.memory import MemoryStore

NO_RULES = rules_from_mapping({"version": 1})


class CannotMeasure(Exception):
    """The files can be read, but do not hold what the question needs."""


class Files(NamedTuple):
    requests: Path
    items: Path | None = None
    events: Path | None = None
    truth: Path | None = None
    slates: Path | None = None


class Traffic(ExitStack):
    """Close it, to remove its temporary files. Raises UnreadableFile and CannotMeasure."""

    def __init__(
        self,
        files: Files,
        on_refusal: OnRefusal,
        first_pages: bool = False,
        progress: Progress = silently,
        cutoff: int | None = None,
    ) -> None:
        super().__init__()
        self.files, self.first_pages, self._progress = files, first_pages, progress
        self._on_refusal, self._refused = on_refusal, set[tuple[Path, int]]()
        self._now, self.count, self.cutoff = 0.0, 0, cutoff
        self.inventory, self.has_subtopics = Inventory(), False
        self._loaded = MemoryStore(lambda: self._now)
        self.truth = self._open(files.truth, TruthLine, "truth")
        self.slates = self._open(files.slates, LoggedSlate, None)
        self.replay = Replay(
            NO_RULES, files.items, files.events, on_refusal, progress, self.inventory.add_item, self._loaded
        )
        self.item_count = len(self.inventory.item_keys)
        self.inventory.event_owners.update(event.owner for _, event in self.replay.events)
        self._spool = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (this is the context)
        self._spool_requests()
        self._check_ids()

    def new_store(self) -> MemoryStore:
        """With the catalogue alone. Its clock is the replay's, so slates and sessions expire as they did."""
        return self._loaded.copy()

    def requests(self, what: str | None) -> Iterator[tuple[Line, Request]]:
        """In time order. `what` names the pass, if its progress is to be shown."""
        with mmap.mmap(self._spool.fileno(), 0, access=mmap.ACCESS_READ) as spool:  # a fork has its own place
            for _ in self._progress(range(self.count), what) if what else range(self.count):
                line, request = pickle.load(spool)
                self._now = request.now
                yield line, request

    def truth_about(self, request: Request) -> Truth:
        return truth_in(self.truth.about(request)) if self.truth else Truth()

    def refuse(self, line: Line, refusal: BadInput) -> None:
        """Reports a line once, however many passes meet it."""
        if (line.path, line.number) not in self._refused:
            self._refused.add((line.path, line.number))
            self._on_refusal(line, refusal)

    def _open[Entry: RequestLine](
        self, path: Path | None, line_type: type[Entry], kind: Kind | None
    ) -> Lookup[Entry] | None:
        return self.enter_context(closing(Lookup(path, line_type, self._on_refusal, kind))) if path else None

    def _spool_requests(self) -> None:
        lines = self._progress(read_lines(self.files.requests, "requests"), "requests")
        for turn in in_time_order(lines, self.replay.audience.add):
            if isinstance(turn.request, BadInput):
                self._on_refusal(turn.line, turn.request)
                continue
            turn.request.explain = False
            turn.request.record &= turn.request.owner is not None  # such state would only pile up
            pickle.dump((turn.line._replace(data=b""), turn.request), self._spool)
            self.count += 1
            truth = self.truth_about(turn.request)
            self.has_subtopics |= bool(truth.subtopics)
            self.inventory.add_request(turn.request, truth.grades)
        self._spool.flush()
        if not self.count:
            raise CannotMeasure(f"{self.files.requests}: holds no request that can be served")

    def _check_ids(self) -> None:
        """Files that do not belong together would show that no change has any effect."""
        found, files = self.inventory, self.files
        theirs = f"the candidates have ids like {found.example_candidate!r}"
        if self.truth and not found.judged:
            raise CannotMeasure(f"{files.truth}: no line gives relevant items for any of the request ids")
        if self.truth and not found.judged_with_candidate:
            raise CannotMeasure(
                f"{files.truth}: no relevant item is a candidate of its request. "
                f"It has ids like {found.example_relevant!r}, and {theirs}"
            )
        if self.item_count and found.candidates and not found.known_candidates:
            raise CannotMeasure(
                f"{files.items}: holds none of the candidates. "
                f"It has ids like {found.example_item!r}, and {theirs}"
            )
