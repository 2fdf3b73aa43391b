"""Makes rules live for every worker that follows the published ones."""

import time
from difflib import unified_diff
from typing import NamedTuple

from feedrank.ops.releases.following import POLL_SECONDS
from feedrank.ops.releases.merging import undone
from feedrank.ops.releases.stored_lists import packed_lists, rules_of
from feedrank.rules import Rules, load_rules, parse_rules
from feedrank.rules.lists import ListFile
from feedrank.rules.loader import default_text
from feedrank.state.releases import KEPT_RELEASES, Release, Releases
from feedrank.state.worker_registry import Registration, WorkerRegistry

_ONE_TICK = 0.001


class NotPublished(Exception):
    """Nothing was changed."""


class Draft(NamedTuple):
    """Rules that have been checked, and what is published with them."""

    text: str
    rules: Rules
    tests: str | None = None
    origin: str = ""
    restores: int | None = None

    @classmethod
    def of(cls, text: str) -> Draft:
        """Raises RulesError."""
        return cls(text, parse_rules(text))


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

    def history(self) -> list[Release]:
        return self._releases.history(self._head)

    def rules_of(self, release: Release | None) -> Rules:
        """None gives the packaged default. Raises RulesError."""
        return rules_of(release, self._releases.lists_of(release)) if release else load_rules(None)

    def restoring(self, release: Release) -> Draft:
        return Draft(
            release.text, self.rules_of(release), release.tests, "", release.restores or release.number
        )

    def reverting(self, release: Release) -> Draft:
        """The live rules, less this release's change. Raises RulesError and NotPublished."""
        assert self.live is not None
        earlier = self.release(release.number - 1) if release.number > 1 else None
        text = undone(earlier.text if earlier else default_text(), release.text, self.live.text)
        if text is None:
            raise NotPublished(
                f"what release {release.number} changed has been changed again; edit the live rules instead"
            )
        before, after, live = (
            {listed.name: values for listed, values in self.rules_of(each).list_files.items()}
            for each in (earlier, release, self.live)
        )

        def reverted(listed: ListFile) -> tuple[str, ...]:
            old, new = before.get(listed.name, ()), set(after.get(listed.name, ()))
            added = new.difference(old) if listed.name in before else set()
            kept = (each for each in live.get(listed.name, ()) if each not in added)
            return tuple(dict.fromkeys((*kept, *(each for each in old if each not in new))))

        tests, earlier_tests = self.live.tests, earlier.tests if earlier else None
        if tests == release.tests:
            tests = earlier_tests
        elif tests and release.tests:
            tests = undone(earlier_tests or "", release.tests, tests) or tests
        return Draft(text, parse_rules(text, f"the rules without release {release.number}", reverted), tests)

    def next_release(self, draft: Draft, author: str, note: str = "") -> tuple[Release, dict[str, bytes]]:
        """With its lists. Nothing is stored."""
        now, (digests, lists) = max(time.time(), self._head.time + _ONE_TICK), packed_lists(draft.rules)
        number, version = self._head.number + 1, draft.rules.digest
        return Release(
            number, version, draft.text, author, now, note, draft.restores, draft.tests, digests, draft.origin
        ), lists

    def is_live(self, draft: Draft) -> bool:
        """With its lists and its tests."""
        live, (new, _) = self.live, self.next_release(draft, "")
        return live is not None and (live.text, live.lists, live.tests) == (new.text, new.lists, new.tests)

    def publish(self, draft: Draft, author: str, note: str = "") -> Release:
        """Raises NotPublished if someone else was quicker."""
        release, lists = self.next_release(draft, author, note)
        if not self._releases.make_live(release, self._head, lists):
            raise NotPublished("someone else published at the same moment: see `feedrank rules history`")
        return release


def changes(old: Release | None, new_text: str) -> list[str]:
    return differences(old.text if old else "", new_text)


def differences(old: str, new: str) -> list[str]:
    """A unified diff, without its two heading lines."""
    return list(unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))[2:]


def wait_for_workers(registry: WorkerRegistry, release: Release, seconds: float) -> list[Registration]:
    """All the workers, once each has loaded or refused the release, or the time is up."""
    deadline, workers = time.monotonic() + seconds, registry.present()
    while any(_is_awaited(worker, release) for worker in workers) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        workers = registry.present()
    return workers


def has_refused(worker: Registration, release: Release) -> bool:
    return (worker.problem or "").startswith(f"release {release.number}:")


def _is_awaited(worker: Registration, release: Release) -> bool:
    """Whether it may still load the release: it follows published rules, and has not refused these."""
    return worker.file is None and worker.version != release.version and not has_refused(worker, release)
