"""Makes rules live for every worker that follows the published ones."""

import time
from difflib import unified_diff

from feedrank.ops.releases.following import POLL_SECONDS
from feedrank.rules import parse_rules
from feedrank.rules.loader import default_text
from feedrank.state.releases import KEPT_RELEASES, Release, Releases
from feedrank.state.worker_registry import Registration, WorkerRegistry

_ONE_TICK = 0.001


class NotPublished(Exception):
    """Nothing was changed."""


class Publisher:
    """Reads what is live once, and replaces that release or none. Every call may raise StoreUnavailable."""

    def __init__(self, releases: Releases) -> None:
        self._releases, self._head = releases, releases.head()
        self.live = releases.get(self._head.number)

    @property
    def live_text(self) -> str:
        return self.live.text if self.live else default_text()

    def release(self, number: int) -> Release:
        found = self._releases.get(number) if number <= self._head.number else None
        if found is None:
            raise NotPublished(f"there is no release {number} (the last {KEPT_RELEASES} are kept)")
        return found

    def previous(self) -> Release:
        """What was live before the live rules first were, so that rolling back again goes further back."""
        if self.live is None:
            raise NotPublished("no rules have been published")
        first = self.live.restores or self.live.number
        if first == 1:
            raise NotPublished("the live rules are the first ones: name a release, or publish a file")
        return self.release(first - 1)

    def publish(self, text: str, author: str, note: str = "", restores: int | None = None) -> Release:
        """Raises RulesError, or NotPublished if someone else was quicker."""
        version = parse_rules(text, f"release {restores}" if restores else "rules").digest
        now = max(time.time(), self._head.time + _ONE_TICK)
        release = Release(self._head.number + 1, version, text, author, now, note, restores)
        if not self._releases.make_live(release, self._head):
            raise NotPublished("someone else published at the same moment: see `feedrank rules history`")
        return release


def changes(old: Release | None, new_text: str) -> list[str]:
    """A unified diff, without its two heading lines."""
    lines = unified_diff(old.text.splitlines() if old else [], new_text.splitlines(), n=1, lineterm="")
    return list(lines)[2:]


def wait_for_workers(registry: WorkerRegistry, release: Release, seconds: float) -> list[Registration]:
    """All the workers, once each has loaded or refused the release, or the time is up."""
    deadline, workers = time.monotonic() + seconds, registry.present()
    while any(_is_awaited(worker, release) for worker in workers) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        workers = registry.present()
    return workers


def _is_awaited(worker: Registration, release: Release) -> bool:
    """Whether it may still load the release: it follows published rules, and has not refused these."""
    has_refused = (worker.problem or "").startswith(f"release {release.number}:")
    return worker.file is None and worker.version != release.version and not has_refused
