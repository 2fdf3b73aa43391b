import time
from pathlib import Path

import pytest

from feedrank.ops.releases.following import RulesFollower
from feedrank.ops.releases.publishing import Draft, NotPublished, Publisher
from feedrank.rules import RulesError, load_rules, parse_rules
from feedrank.service import Service
from feedrank.state.keys import Keys
from feedrank.state.memory import MemoryStore
from feedrank.state.releases import KEPT_RELEASES, Release, Releases
from feedrank.state.settings import StoreSettings
from feedrank.state.store import FOREVER, StoreUnavailable, Write, replacing
from feedrank.state.worker_registry import REGISTRATION_SECONDS, Registration, WorkerRegistry
from tests.ops.commands import feedrank, live, publish
from tests.worker.client import wait_until

KEYS = Keys("feedrank")


class Follower:
    def __init__(self, store, path=None, **options):
        self.failures, self.origins = [], []
        self.follower = RulesFollower(
            store,
            path,
            on_change=lambda _, origin: self.origins.append(origin),
            on_failure=self.failures.append,
            **options,
        )
        self.service = Service(store, self.follower.first_rules())

    def size(self):
        self.follower.refresh(self.service)
        return self.service.rules.resolve().size


def put(store, size):
    return Publisher(Releases(store, KEYS)).publish(Draft.of(f"size: {size}\n"), "ann")


def test_a_worker_serves_the_default_until_rules_are_published():
    worker = Follower(store := MemoryStore())
    assert worker.service.rules.digest == load_rules(None).digest
    put(store, 3)
    assert (worker.size(), worker.size()) == (3, 3)
    assert worker.origins == ["release 1, published by ann"]


def test_a_worker_with_a_file_ignores_published_rules():
    Path("own.yaml").write_text("size: 7\n")
    put(store := MemoryStore(), 3)
    worker = Follower(store, Path("own.yaml"))
    put(store, 4)
    assert worker.size() == 7


def test_a_store_that_comes_back_empty_gets_the_newest_rules_back():
    put(store := MemoryStore(), 3)
    behind = Follower(store)
    put(store, 4)
    ahead = Follower(store)
    store.__init__()
    assert [worker.size() for worker in (behind, ahead, behind, ahead)] == [3, 4, 4, 4]
    assert Follower(store).size() == 4
    store.__init__()
    put(store, 5)
    assert (ahead.size(), behind.size(), ahead.failures) == (5, 5, [])


def test_an_outage_changes_nothing(monkeypatch):
    put(store := MemoryStore(), 3)
    worker = Follower(store)

    def refuse(_):
        raise StoreUnavailable

    monkeypatch.setattr(store, "read", refuse)
    worker.follower.announce(worker.service)
    assert (worker.size(), worker.failures) == (3, [])


def test_of_two_who_publish_at_once_the_second_is_told():
    releases = Releases(MemoryStore(), KEYS)
    first, second = Publisher(releases), Publisher(releases)
    first.publish(Draft.of("size: 1"), "ann")
    with pytest.raises(NotPublished, match="same moment"):
        second.publish(Draft.of("size: 2"), "bo")
    assert Publisher(releases).live.text == "size: 1"


def test_the_history_is_bounded():
    store = MemoryStore()
    for size in range(1, KEPT_RELEASES + 3):
        put(store, size)
    releases = Releases(store, KEYS)
    assert [each.number for each in releases.history(releases.head())] == list(
        range(KEPT_RELEASES + 2, 2, -1)
    )
    assert releases.get(2) is None


def test_a_silent_worker_leaves_the_registry():
    now = [0]
    store = MemoryStore(lambda: now[0])
    rosters = [WorkerRegistry(store, KEYS) for _ in range(100)]
    assert all(registry.announce(Registration(f"w{number}", "v")) for number, registry in enumerate(rosters))
    rosters[0].leave()
    assert len(rosters[0].present()) == 99
    now[0] = REGISTRATION_SECONDS - 1
    rosters[1].announce(Registration("w1", "new"))
    now[0] += 2
    assert rosters[0].present() == [Registration("w1", "new")]


def test_rules_that_fail_their_check_or_their_tests_are_not_published(used_namespace):
    assert "did you mean size" in publish("sise: 1\n").stderr
    Path("rules.test.yaml").write_text("tests: [{name: two, items: [a, b], expect: {length: 2}}]")
    assert publish("size: 1\n").exit_code == 1
    assert "no rules have been published" in feedrank("rules", "history").stdout
    assert publish("size: 1\n", "--skip-tests").exit_code == 0
    assert "already live: release 1" in publish("size: 1\n", "--skip-tests").stdout


def test_a_stale_copy_does_not_undo_someone_elses_change(used_namespace):
    theirs = "size: 1\nrules: [{name: takedown, type: exclude, where: {id: a}}]\n"
    publish("size: 1\n")
    publish(theirs, "--replaces", 1, author="bo")
    refused = publish("size: 2\n")
    assert refused.exit_code == 1
    assert "release 2 is by bo" in refused.stderr
    assert "exclusions removed or changed: takedown" in refused.stdout
    assert publish("size: 2\n", "--replaces", 1).exit_code == 1
    assert live() == theirs
    assert publish("size: 2\n", "--yes").exit_code == 1
    assert "lifts all or part of the exclusion takedown" in publish("size: 2\n", "--replaces", 2).stderr
    assert live() == theirs
    assert publish("size: 2\n", "--replaces", 2, "--yes").exit_code == 0
    assert live() == "size: 2\n"


def test_each_rollback_goes_further_back(used_namespace):
    assert "no rules have been published" in feedrank("rules", "rollback").stderr
    for size in (1, 2, 3):
        publish(f"size: {size}\n")
    for arguments, status, size in [((), 0, 2), ((), 0, 1), ((), 1, 1), ((9,), 1, 1), ((3,), 0, 3)]:
        assert feedrank("rules", "rollback", *arguments).exit_code == status
        assert live() == f"size: {size}\n"


def test_history_has_author_note_and_diff_as_plain_text(used_namespace):
    publish("size: 1\n", author="\x1b[2Jann")
    publish("size: 2 # \u202e\n", "-m", "more\x1b[0m", author="\x1b[2Jann")
    shown = feedrank("rules", "history", color=True).stdout
    assert r"by \x1b[2Jann" in shown
    assert r"UTC: more\x1b[0m (live)" in shown
    assert "-size: 1" in shown
    assert r"+size: 2 # \u202e" in shown


def test_publish_names_the_workers_that_loaded_it_and_those_that_did_not(used_namespace):
    namespace = used_namespace
    store = StoreSettings().open_store()
    Path("own.yaml").write_text("size: 7\n")
    fleet = Follower(store, namespace=namespace, name="fleet")
    own = Follower(store, Path("own.yaml"), namespace=namespace, name="own")
    registry = WorkerRegistry(store, Keys(namespace))
    with fleet.follower.following(fleet.service), own.follower.following(own.service):
        wait_until(lambda: len(registry.present()) == 2)
        result = publish("size: 3\n")
        assert result.exit_code == 0
        assert f"loaded by 1 of 2 workers fleet: version {parse_rules('size: 3').digest} own:" in result.words
        assert "follows own.yaml and not the published rules" in result.words
    assert registry.present() == []
    registry.announce(Registration("stuck", "000000"))
    late = publish("size: 4\n", "--wait", 0.01)
    assert (late.exit_code, late.stderr) == (1, "release 2 is published, but not loaded by 1 worker\n")


def test_a_release_that_a_worker_cannot_read_is_reported_and_not_served():
    put(store := MemoryStore(), 3)
    worker, releases = Follower(store), Releases(store, KEYS)
    releases.make_live(Release(2, "abcdef", "version: 2\n", "bo", time.time() + 1), releases.head())
    assert (worker.size(), worker.size(), len(worker.failures)) == (3, 3, 1)
    worker.follower.announce(worker.service)
    assert WorkerRegistry(store, KEYS).present()[0].problem.startswith("release 2:1:10: version")
    put(store, 4)
    assert (worker.size(), worker.follower.problem) == (4, None)


def test_a_worker_does_not_start_on_the_default_when_the_live_text_was_evicted():
    put(store := MemoryStore(), 3)
    key = KEYS.root + b":{rules}:release:1"
    store.commit([replacing(store.read([key])[0], Write(key, b"", FOREVER))])
    with pytest.raises(RulesError, match="publish the rules again"):
        Follower(store)
    put(store, 4)
    assert Follower(store).size() == 4
