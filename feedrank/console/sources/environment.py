"""All that one console looks at, and the rules that are live in it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from feedrank.console.errors import Outdated
from feedrank.console.sources.catalogue import Catalogue
from feedrank.console.sources.rules_file import FileReleases
from feedrank.console.sources.stores import SharedMemory
from feedrank.console.sources.traffic import RecordedTraffic, SampledTraffic
from feedrank.formats.files import OnRefusal
from feedrank.messages import pack
from feedrank.ops.progress import Progress
from feedrank.ops.releases.fleet import Fleet
from feedrank.ops.releases.publishing import Publisher
from feedrank.ops.review.live_data import LiveData
from feedrank.ops.review.review import Data
from feedrank.rules import Rules, RulesError, parse_rules
from feedrank.rules.lists import ListFile
from feedrank.rules.problems import Mistake
from feedrank.service import Options
from feedrank.state.format_version import FormatCheck
from feedrank.state.keys import Keys
from feedrank.state.redis import RedisStore
from feedrank.state.store import Store
from feedrank.worker.settings import WorkerSettings


class Files(NamedTuple):
    rules: Path | None = None
    requests: Path | None = None
    items: Path | None = None
    events: Path | None = None
    slates: Path | None = None


class Connection(NamedTuple):
    store: RedisStore
    options: Options
    address: str  # without its login


class Live:
    """One release, or the packaged default before the first."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher, self.release = publisher, publisher.live
        self.text = publisher.live_text
        self.tests = (self.release.tests if self.release else None) or ""
        self.stamp = stamp_of(publisher)
        self.draft = lru_cache(maxsize=8)(self._draft)

    @cached_property
    def rules(self) -> Rules:
        """Raises RulesError."""
        return self._publisher.rules_of(self.release)

    def _draft(self, text: str) -> Rules:
        """Raises RulesError."""
        return parse_rules(text, "the draft", self._published_list)

    def _published_list(self, listed: ListFile) -> tuple[str, ...]:
        """Text from a browser must never choose a file for the server to read."""
        try:
            known = self.rules.list_files
        except RulesError:
            known = {}
        for each, values in known.items():
            if (each.file, each.column) == (listed.file, listed.column):
                return values
        raise Mistake(
            f"{listed.file} is not a list of the live rules, and the console opens no files",
            "type the values here, like [a, b], or publish the file with feedrank rules publish",
        )


def stamp_of(publisher: Publisher) -> str:
    return hashlib.sha256(pack(publisher.live)).hexdigest()[:16]


@dataclass
class Environment:
    """A file takes the place of what the connection has of its kind."""

    name: str
    files: Files
    connection: Connection | None
    on_refusal: OnRefusal
    progress: Progress
    is_demo: bool = False
    kafka: WorkerSettings | None = None  # read only for the experiments

    def __post_init__(self) -> None:
        """Reads the files. Raises RulesError, UnreadableFile and StoreUnavailable."""
        files, connection, reading = self.files, self.connection, (self.on_refusal, self.progress)
        self.options = connection.options if connection else Options()
        self.keys = Keys(self.options.namespace)
        self.store: Store = connection.store if connection else SharedMemory()
        if not connection:
            FormatCheck(self.store, self.options.namespace).check()
        live = LiveData(connection.store, self.keys) if connection else None
        self.data = Data(files.requests, files.items, files.events, live)
        self._releases = FileReleases(files.rules) if files.rules else None
        if live and not files.items:
            self.catalogue = Catalogue(live.store, live.keys, live)
        else:
            self.catalogue = Catalogue.of_file(files.items, *reading)
        self.traffic: SampledTraffic | RecordedTraffic = (
            SampledTraffic(live)
            if live and not files.requests
            else RecordedTraffic(files.requests, files.events, *reading)
        )
        self._live = Live(self.fleet().publisher)

    def fleet(self) -> Fleet:
        return Fleet(self.store, self.options.namespace, self._releases)

    def live(self, fleet: Fleet | None = None) -> Live:
        publisher, live = (fleet or self.fleet()).publisher, self._live
        if stamp_of(publisher) != live.stamp:
            live = self._live = Live(publisher)
        return live

    def fleet_at(self, stamp: str) -> Fleet:
        """Raises Outdated unless the release with this stamp is still the live one."""
        fleet = self.fleet()
        if stamp_of(fleet.publisher) != stamp:
            raise Outdated("Someone has published in the meantime. Nothing was changed.")
        return fleet
