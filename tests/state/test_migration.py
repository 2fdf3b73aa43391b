"""`feedrank state migrate`. test_format.py serves from what it makes of the first release's data."""

import struct
import subprocess
import time
from hashlib import blake2b

import msgpack
import pytest

from feedrank.messages.keys import id_key
from feedrank.rules import parse_rules
from feedrank.state.format_version import format_key
from feedrank.state.keys import Keys
from feedrank.state.migration.migrate import Migration
from feedrank.state.store import StoreUnavailable, Write, replacing
from feedrank.state.users.retention import Retention
from tests.engine.feed import DAY, ranked, rules
from tests.state.conftest import SERVERS
from tests.state.format_story import RULES, THEN, asking, load, stored_in_format
from tests.state.scenario import Feed, feedrank, ids_in, one_line
from tests.worker.conftest import fresh_settings
from tests.worker.process import FEEDRANK, environment

pytestmark = pytest.mark.slow

AHEAD = int(time.time()) + 3650 * DAY
STAMP = b"stamp--1"
SERVED, SEEN, TIMED_TALLY, MUTES = 0, 1, 4, 12  # as format 1 numbered them


class Old:
    """A namespace in format 1."""

    def __init__(self, url, store, namespace):
        self.url, self.store, self.namespace = url, store, namespace
        fixture = {key: value for key, value in stored_in_format(1).items() if ":worker:" not in key}
        load(store, {namespace + key.removeprefix("feedrank"): value for key, value in fixture.items()})

    def run(self, *command):
        return feedrank(*command, redis_url=self.url, namespace=self.namespace)

    def put(self, key, value, lifetime=0):
        self.store.commit([replacing(self.store.read([key])[0], Write(key, value, lifetime))])

    def user_key(self, user, kind):
        tag = blake2b(f"user:{user}".encode(), digest_size=12).hexdigest()
        return f"{self.namespace}:v1:user:{{{tag}}}:{kind}".encode()

    def keys(self, pattern="*"):
        return sorted(
            {key for batch in self.store.scan(f"{self.namespace}:{pattern}".encode()) for key in batch}
        )

    def migrated(self, text=RULES, clock=time.time):
        assert self.run("state", "migrate").exit_code == 0
        return Feed(self.store, self.namespace, parse_rules(text), clock)


@pytest.fixture(params=SERVERS)
def old(request, open_store, namespace):
    url = request.getfixturevalue(f"{request.param}_url")
    return Old(url, open_store(url), namespace)


def served(feed, *items, **fields):
    return ids_in(feed.slates({"request_id": time.time_ns(), "candidates": ranked(*items)} | fields)[0])


def test_a_session_in_mid_page_carries_on_on_whichever_surface_asks(old):
    feed = old.migrated(clock=lambda: THEN + 60)
    slates = feed.slates(
        *(asking(n, "a", 42, "p", "q", surface=name) for n, name in enumerate(("home", "home", None)))
    )
    assert [(slate["page"], ids_in(slate)) for slate in slates] == [(2, ["p", "q"]), (3, []), (2, ["p", "q"])]
    assert old.keys("v1:user:*") == []


def test_erasure_reaches_what_was_migrated(old):
    old.put(old.user_key("u", "history"), unexpired(old.store.read([old.user_key("u", "history")])[0]))
    old.migrated()
    old.run("user", "forget", "u")
    keys = Keys(old.namespace).user("user:u")
    assert old.keys(f"*{{{keys.user[:2].hex()}}}*") == [keys.status]


def unexpired(history):
    """The fixture's slate and session are listed as having expired, though a test loads them for good."""
    entries = struct.iter_unpack("<qIB", history[8:])
    return history[:8] + b"".join(
        struct.pack("<qIB", key, AHEAD if kind in (6, 7) else when, kind) for key, when, kind in entries
    )


def test_each_key_keeps_its_lifetime(old):
    for key in old.keys("v1:user:*"):
        old.put(key, old.store.read([key])[0], 0 if key.endswith(b"choices") else 500)
    old.migrated()
    keys = old.keys("v2:*") + old.keys("{*")
    lifetimes = dict(zip(keys, old.store.lifetimes(keys), strict=True))
    for key, left in lifetimes.items():
        assert (
            left == 0 if key.endswith((b"choices", b"status")) else key.endswith(b"caps") or 400 < left <= 505
        )


def test_it_can_be_cut_short_at_any_write_and_run_again(old, monkeypatch):
    commit, is_done = old.store.commit, False
    for allowed in range(100):  # each run gets one commit further, even within a round trip
        left = [allowed]

        def failing(commits, left=left):
            made = commit(commits[: left[0]])
            left[0] -= len(made)
            if len(made) < len(commits):
                raise StoreUnavailable("killed")
            return made

        monkeypatch.setattr(old.store, "commit", failing)
        migration = Migration(old.store, old.namespace, Retention())
        try:
            is_done = migration.begin() and bool(list(migration))
            break
        except StoreUnavailable:
            assert "feedrank state migrate" in one_line(old.run("user", "show", "u"))
    monkeypatch.undo()
    assert is_done and allowed > 5
    feed = old.migrated(clock=lambda: THEN + 60)
    barred = "by-muted", "dismissed", "same-campaign", "same-brand", "42"
    assert served(feed, *barred, "free", user_id="u", session_id="s") == ["free"]
    assert '"counts_against_caps": 1' in old.run("user", "show", "u").stdout


def test_it_says_when_there_is_nothing_to_do_and_touches_no_other_namespace(old):
    assert (
        "nothing is stored"
        in feedrank("state", "migrate", redis_url=old.url, namespace=old.namespace[:-1]).stdout
    )
    assert old.store.read([format_key(old.namespace)]) == [b"1"]
    assert "now has format 2" in old.run("state", "migrate").stdout
    assert "already has format 2" in old.run("state", "migrate").stdout
    old.put(format_key(old.namespace), b"3")
    assert "upgrade feedrank" in one_line(old.run("state", "migrate"))


def test_a_key_that_cannot_be_read_is_named_and_kept(old):
    old.put(key := old.user_key("odd", "choices"), b"\xc1")
    run = old.run("state", "migrate")
    assert run.exit_code == 1 and key.decode() in run.stderr.splitlines()[-1]
    assert old.store.read([key]) == [b"\xc1"]


def test_times_that_were_stored_ahead_outlast_nothing(old):
    keys, entry = Keys(old.namespace), struct.Struct("<qIB").pack
    old.put(
        old.user_key("fast", "history"),
        STAMP
        + entry(7, AHEAD + DAY, TIMED_TALLY)
        + entry(id_key("a"), AHEAD, SEEN)
        + entry(id_key("a"), AHEAD, SERVED),
    )
    old.put(
        old.user_key("fast", "choices"), msgpack.packb([float("-inf"), b"", {MUTES: {"ann": [AHEAD, False]}}])
    )
    old.put(old.user_key("forgotten", "choices"), msgpack.packb([AHEAD, b"", {}]))
    old.put(
        keys.item(id_key("b")), STAMP + msgpack.packb([{"id": "b", "deleted": False}, {"deleted": AHEAD}])
    )
    withdrawn = [{"id": "c", "deleted": True}, {}, {"deleted": [5, int(time.time() * 1000)]}]
    old.put(keys.item(id_key("c")), STAMP + msgpack.packb(withdrawn))
    feed = old.migrated(rules("type: exclude, where: {seen: true}"))
    assert DAY - 60 < old.store.lifetimes([keys.user("user:fast").caps])[0] <= DAY + 1
    feed.items(
        {"id": "b", "deleted": True, "updated_at": time.time()},
        {"id": "c", "deleted": False, "updated_at": time.time() - 60},
    )
    feed.events(
        {"type": "mute", "user_id": "fast", "creator": "ann"},
        {"type": "dismiss", "user_id": "forgotten", "item_id": "a"},
    )
    assert served(feed, "a", "b", "c", {"id": "d", "creator": "ann"}, user_id="fast") == []
    assert served(feed, "a", user_id="forgotten") == []
    feed.events({"type": "forget", "user_id": "fast"})
    assert served(feed, "a", user_id="fast") == ["a"]


def test_an_item_that_already_had_expires_at_gets_its_lifetime(old):
    keys, key = Keys(old.namespace), id_key("story")
    old.put(
        keys.item(key),
        STAMP + msgpack.packb([{"id": "story", "expires_at": int(time.time() + 500) * 1000}, {}]),
    )
    assert served(old.migrated("size: 1"), "story") == ["story"]
    assert 400 < old.store.lifetimes([keys.expiring_item(key)])[0] <= 500


@pytest.mark.parametrize("old", ["redis"], indirect=True)
def test_a_worker_and_the_commands_stop_with_one_line_that_names_the_command(old, kafka_brokers):
    variables = environment(fresh_settings(kafka_brokers), old.url) | {"FEEDRANK_NAMESPACE": old.namespace}
    run = subprocess.run([FEEDRANK, "worker"], env=variables, capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    for text in (run.stderr, one_line(old.run("user", "forget", "u")), one_line(old.run("rules", "history"))):
        assert f"feedrank state migrate --namespace {old.namespace}" in text
