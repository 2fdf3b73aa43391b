"""Keeps a Service on the current rules, and tells the fleet which rules those are.

    follower = RulesFollower(store, path_or_none, namespace=options.namespace, on_change=..., on_failure=...)
    service = Service(store, follower.first_rules(), options)  # may raise RulesError or StoreUnavailable
    with follower.following(service):
        worker.run()

With a path it follows that file alone. Without one it follows the published rules, and serves the packaged
default until there are any.
"""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from feedrank.ops.releases.stored_lists import rules_of
from feedrank.ops.releases.watched_file import WatchedFile
from feedrank.rules import Problem, Rules, RulesError, load_rules
from feedrank.service.options import Options
from feedrank.service.service import Service
from feedrank.state.keys import Keys
from feedrank.state.releases import Head, Release, Releases
from feedrank.state.store import Store, StoreUnavailable
from feedrank.state.worker_registry import REGISTRATION_SECONDS, Registration, WorkerRegistry

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = REGISTRATION_SECONDS / 3
_STOP_SECONDS = 1.0
_EVICTED = "its text is gone from Redis", "publish the rules again"


class PublishedRules:
    def __init__(self, releases: Releases) -> None:
        self.origin = "the packaged default, until rules are published"
        self._releases, self._judged = releases, Head()
        self._newest: Release | None = None
        self._lists: dict[str, bytes] = {}

    def first(self) -> Rules:
        return self.poll() or load_rules(None)

    def poll(self) -> Rules | None:
        """Newly published rules. Raises StoreUnavailable, or RulesError once for a release it cannot read."""
        head = self._releases.head()
        if self._newest and head.time < self._newest.time:
            # The store has lost data. Left so, it would start the next worker without the takedowns.
            self._releases.make_live(self._newest, head, self._lists)
            return None
        if head == self._judged:
            return None
        release = self._releases.get(head.number)
        lists, self._judged = self._releases.lists_of(release) if release else {}, head
        if release is None:
            raise RulesError([Problem(f"release {head.number}", None, None, None, *_EVICTED)])
        if release == self._newest:
            return None
        self._newest, self._lists = release, lists
        rules = rules_of(release, lists)
        self.origin = f"release {release.number}, published by {release.author}"
        return rules


class RulesFollower:
    """The callbacks run on a background thread, once for each change and each failure.

    `on_change(rules, origin)` comes after the switch, and also when a bad file is put right again.
    `on_failure(problem)` means that the last good rules stay; `self.problem` keeps it until a change.
    Both texts may quote users. An outage of the store is no failure: the follower waits for it to end.
    """

    def __init__(
        self,
        store: Store,
        path: Path | None,
        namespace: str = Options.namespace,
        on_change: Callable[[Rules, str], None] = lambda rules, origin: None,
        on_failure: Callable[[str], None] = lambda problem: None,
        name: str | None = None,
    ) -> None:
        keys = Keys(namespace)
        self.problem: str | None = None
        self._source = PublishedRules(Releases(store, keys)) if path is None else WatchedFile(path)
        self._registry, self._file = WorkerRegistry(store, keys), None if path is None else str(path)
        self._on_change, self._on_failure = on_change, on_failure
        self._name = name or f"{socket.gethostname()}:{os.getpid()}"
        self._announced: Registration | None = None
        self._announced_at = 0.0

    @property
    def origin(self) -> str:
        """Where the rules in use came from, in words for the log."""
        return self._source.origin

    def first_rules(self) -> Rules:
        """Raises RulesError or StoreUnavailable, as there are no good rules to fall back on yet."""
        return self._source.first()

    @contextmanager
    def following(self, service: Service) -> Iterator[None]:
        # Two threads, so that a store that hangs cannot delay a file, nor compiling the heartbeat.
        stop = threading.Event()
        threads = [
            threading.Thread(target=_repeat, args=(step, service, stop), name="rules", daemon=True)
            for step in (self.refresh, self.announce)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(_STOP_SECONDS)
            if self._announced:
                with suppress(StoreUnavailable):
                    self._registry.leave()

    def refresh(self, service: Service) -> None:
        """One look at the source."""
        try:
            if (rules := self._source.poll()) is None:
                return
            service.use_rules(rules)
        except StoreUnavailable:
            return
        except RulesError as error:
            self._fail(str(error))
        except Exception as error:
            log.exception("new rules could not be loaded")
            self._fail(f"internal error: {type(error).__name__}")
        else:
            self.problem = None
            self._on_change(rules, self.origin)

    def announce(self, service: Service) -> None:
        """One heartbeat, if it is due or there is news."""
        problem = self.problem and self.problem.partition("\n")[0]
        registration, now = (
            Registration(self._name, service.rules.digest, self._file, problem),
            time.monotonic(),
        )
        if registration != self._announced or now - self._announced_at >= _HEARTBEAT_SECONDS:
            self._announced = None
            with suppress(StoreUnavailable):
                if self._registry.announce(registration):
                    self._announced, self._announced_at = registration, now

    def _fail(self, problem: str) -> None:
        self.problem = problem
        self._on_failure(problem)


def _repeat(step: Callable[[Service], None], service: Service, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            step(service)
        except Exception:  # a faulty callback must not end the following for good
            log.exception("following the rules failed")
        stop.wait(POLL_SECONDS)
