"""Data of each format, as it was once written. A failure here means that an upgrade would misread it."""

import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from feedrank.ops.users.report import report_on
from feedrank.state.catalogue.record import read_item
from feedrank.state.format_version import FORMAT_VERSION, FormatCheck, OtherFormat, format_key
from feedrank.state.keys import Keys
from feedrank.state.memory import MemoryStore
from feedrank.state.redis import RedisStore
from feedrank.state.releases import Releases
from feedrank.state.store import FOREVER, Write, replacing
from feedrank.state.users.retention import Retention
from feedrank.state.users.users import Users
from feedrank.state.worker_registry import WorkerRegistry
from tests.services import Unavailable
from tests.services.redis_setups import Node
from tests.state.format_story import EVENTS, RULES, THEN, asking, feed_at, fill, load, stored_in_format
from tests.state.scenario import feedrank, ids_in, json_lines, one_line
from tests.worker.conftest import fresh_settings
from tests.worker.process import FEEDRANK, environment, worker_process

KEYS = Keys("feedrank")
STORED = stored_in_format(FORMAT_VERSION)


@pytest.fixture(params=[pytest.param(1, marks=pytest.mark.slow), 2], ids="format {}".format)
def old(request, open_store):
    if request.param == FORMAT_VERSION:
        return load(MemoryStore(), STORED)
    url = request.getfixturevalue("node").url
    store = load(open_store(url), stored_in_format(request.param))
    assert feedrank("state", "migrate", redis_url=url).exit_code == 0
    return store


def report(store, owner):
    return report_on(Users(store, KEYS, Retention()), owner, THEN + 60)


@pytest.fixture
def feed(old):
    return feed_at(old, THEN + 60)


@pytest.fixture
def node(tmp_path):
    try:
        with Node(tmp_path) as node:
            yield node
    except Unavailable as reason:
        pytest.skip(str(reason))


def served(feed, *item_ids, **fields):
    return ids_in(feed.slates(asking("r2", *item_ids, record=False, **fields))[0])


def test_the_fixture_has_the_keys_that_are_written_today(node):
    with closing(RedisStore(node.url)) as store:
        fill(store)

    def unnumbered(keys):
        return sorted(re.sub(r"(changes}|worker):\w+$", r"\1", key) for key in keys)

    assert unnumbered(key.decode() for key in node.ask("KEYS", "*")) == unnumbered(STORED)


def test_the_manual_lists_every_kind_of_key():
    manual = (Path(__file__).parents[2] / "docs/state.md").read_text()
    listed = [
        re.sub(r"\b[A-Z]+\b", "[0-9A-Za-z+/]+", row) for row in re.findall(r"^\| `(.+?)` \|", manual, re.M)
    ]
    assert [key for key in STORED if not any(re.fullmatch(f"feedrank:{row}", key) for row in listed)] == []


def test_a_repeated_request_gets_its_stored_slate(feed):
    (slate,) = feed.slates(asking("r1", "a", 42))
    assert [(item["id"], item["source_rank"], item["score"]) for item in slate["items"]] == [
        ("a", 1, 10),
        (42, 2, 9),
    ]
    assert slate["rules_version"] == "2c53c7"
    assert ids_in(feed.slates(asking("r1", "other"))[0]) == ["other"]
    feed.items({"id": "a", "deleted": True})
    assert ids_in(feed.slates(asking("r1", "a", 42))[0]) == [42]


@pytest.mark.parametrize(
    "barred",
    ["flagged", "withdrawn", "by-muted", "dismissed", "same-campaign", "same-brand", "same-shelf", "42"],
)
def test_what_was_barred_stays_barred(feed, barred):
    assert served(feed, barred) == []


def test_the_session_binds_only_itself(feed):
    assert served(feed, "same-campaign", "same-brand", "same-shelf", session_id="another") == [
        "same-brand",
        "same-shelf",
    ]


def test_a_follow_still_counts(feed):
    assert served(feed, "other", "by-followed")[0] == "by-followed"


def test_counts_are_kept_and_a_replayed_event_adds_nothing(feed, old):
    assert served(feed, "p", "q", "new") == ["p", "new"]
    assert served(feed, "p", "q", "new-but-known") == ["p", "q"]
    counting = [key.encode() for key in stored_in_format(1) if key.endswith((":sketch", ":counts"))]
    before = old.read(counting)
    feed.events(*({**event, "time": THEN} for event in EVENTS), {**EVENTS[4], "time": THEN + 30})
    assert old.read(counting) == before
    assert report(old, "user:u")["clicked"] == [{"id": "a", "time": "2027-01-01T00:00:00Z"}]


def test_older_updates_and_events_still_lose(feed, old):
    feed.items({"id": "flagged", "nsfw": False, "updated_at": THEN - 1})
    feed.events(*({"type": "mute", "user_id": u, "creator": "ann", "time": THEN - 1} for u in ("u", "gone")))
    assert served(feed, "flagged") == []
    for user in ("u", "gone"):
        assert "ann" not in [m["id"] for m in report(old, f"user:{user}")["mutes"] if m["in_force"]]


def test_history_and_items_read_back(old):
    shown = report(old, "user:u")
    assert {entry["id"] for entry in shown["served"]} == {"a", "42"}
    assert {entry["id"] for entry in shown["creators_served"]} == {"ann", "7"}
    assert [entry["id"] for entry in shown["seen"]] == ["a"]
    items = [
        read_item(value).fields
        for value in old.read([key.encode() for key in STORED if re.search(r":item:{\w+}$", key)])
        if value
    ]
    first = next(fields for fields in items if fields["id"] == "a")
    assert (first["embedding"], first["topics"]) == (b"\0\0\x80?\0\0\0\0", ["nba"])


def test_what_only_format_2_can_hold_reads_back():
    store = load(MemoryStore(), STORED)
    feed = feed_at(store, THEN + 60)
    assert served(feed, "about-golf", "story") == ["story"]
    assert served(feed_at(store, THEN + 3600), "about-golf", "story") == ["about-golf"]
    assert served(feed, "dismissed", user_id="heir", session_id="another") == []
    heavy = report_on(
        Users(store, KEYS, Retention()), "user:heavy", THEN, [0, 1, 2, "liked", "glimpsed", "served"]
    )
    assert [(each["id"], each["time"][11:], each["events"]) for each in heavy["seen"][2:]] == [
        ("2", "23:59:58Z", {"impression": 100}),
        ("liked", "23:43:20Z", {"like": 1}),
        ("glimpsed", "23:26:40Z", {"impression": 1}),
    ]
    assert (heavy["served"][0]["id"], heavy["slates"], len(heavy["sessions"])) == ("served", 1, 1)


def test_published_rules_and_workers_read_back(old):
    releases = Releases(old, KEYS)
    [release] = releases.history(releases.head())
    assert (release.text, release.author, release.time) == (RULES, "ann", THEN)
    assert [presence.worker for presence in WorkerRegistry(old, KEYS).present()] == ["host-1"]


def test_emptying_is_noticed_by_each_worker_whoever_refills_first(node):
    with closing(RedisStore(node.url)) as store:
        checks = [FormatCheck(store, "feedrank") for _ in range(2)]
        before = {each.check() for each in checks * 2}
        node.ask("FLUSHALL")
        after = {each.check() for each in checks * 2}
    assert (len(before), len(after), before & after) == (1, 1, set())


@pytest.mark.parametrize("version", [b"%d" % (FORMAT_VERSION + 1), b"10", b"\x1b[2J"])
def test_a_newer_or_unknown_format_is_refused_in_its_namespace_only(version):
    store = MemoryStore()
    store.commit([replacing(None, Write(format_key("feedrank"), version, FOREVER))])
    with pytest.raises(OtherFormat, match="upgrade feedrank"):
        FormatCheck(store, "feedrank").check()
    assert FormatCheck(store, "other").check()


def test_the_commands_refuse_newer_data_and_write_nothing(node, tmp_path):
    node.ask("SET", "feedrank:format", FORMAT_VERSION + 1)
    items, rules = json_lines(tmp_path / "items.jsonl", [{"id": "a"}]), tmp_path / "rules.yaml"
    rules.write_text(RULES)
    commands = [("load", "--items", items), ("user", "show", "u"), ("user", "forget", "u")]
    for command in (*commands, ("rules", "history"), ("rules", "publish", rules)):
        assert "upgrade feedrank" in one_line(feedrank(*command, redis_url=node.url))
    assert node.ask("DBSIZE") == 1


def test_a_worker_stops_when_newer_data_appears_and_does_not_start_again(node, kafka_brokers, tmp_path):
    settings = fresh_settings(kafka_brokers)
    with worker_process(settings, node.url, tmp_path, "--create-topics") as process:
        node.ask("SET", "feedrank:format", FORMAT_VERSION + 1)
        assert process.wait(60) == 1
    assert "upgrade feedrank" in (tmp_path / "worker.log").read_text()
    run = subprocess.run(
        [FEEDRANK, "worker"], env=environment(settings, node.url), capture_output=True, text=True, timeout=120
    )
    assert (run.returncode, run.stderr.count("\n"), "upgrade feedrank" in run.stderr) == (1, 1, True)
