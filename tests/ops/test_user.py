import json
import time

import pytest

from feedrank.rules import rules_from_mapping
from tests.services.redis_setups import Node
from tests.state.scenario import ITEMS, Feed, feedrank, ids_in, one_line, request

CAPPED = {"version": 1, "rules": [{"name": "cap", "type": "quota", "per": "creator", "max": 9, "over": "1d"}]}
ODD_ID = "\x1b[2J\u202e{}"


@pytest.fixture
def node(tmp_path):
    with Node(tmp_path) as node:
        yield node


@pytest.fixture
def user(node):
    return lambda *arguments: feedrank("user", *arguments, redis_url=node.url)


@pytest.fixture
def feed(node, open_store):
    feed = Feed(open_store(node.url), rules=rules_from_mapping(CAPPED))
    feed.items(*ITEMS)
    return feed


def events_of(user_id, time):
    kinds = [("click", "i9"), ("impression", "uncatalogued"), ("dismiss", "i1"), ("mute", "c0")]
    kinds += [("follow", ODD_ID), ("unfollow", "c7")]
    return [
        {"type": kind, "user_id": user_id, "item_id": name, "creator": name, "time": time, "event_id": name}
        for kind, name in kinds
    ]


def ids(entries):
    return sorted(entry.get("id", "?") for entry in entries)


def test_show_lists_all_that_is_stored_with_ids_where_they_are_known(user, feed):
    an_hour_ago = int(time.time()) - 3600
    feed.events(*events_of(7, an_hour_ago))
    feed.slates(request(7, "r1"))
    printed = user("show", "7").stdout
    report = json.loads(printed)
    assert all(line.isprintable() for line in printed.splitlines())
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(an_hour_ago))
    assert report["clicked"] == [{"id": "i9", "time": when}]
    assert ids(report["seen"]) == ["?", "i9"]
    assert ids(report["served"]) == ids(report["sessions"][0]["shown"]) == ["i2", "i3", "i4"]
    assert ids(report["creators_served"]) == ["c2", "c3", "c4"]
    assert {each["id"]: each["in_force"] for each in report["follows"]} == {ODD_ID: True, "c7": False}
    assert (ids(report["mutes"]), ids(report["dismissals"])) == (["c0"], ["i1"])
    assert report["slates"] == 1
    assert ids(json.loads(user("show", "7", "--item", "uncatalogued").stdout)["seen"]) == [
        "i9",
        "uncatalogued",
    ]
    assert (report["counts_against_caps"], report["event_ids"], report["forgotten_at"]) == (3, 6, None)


def test_show_writes_nothing(user, node):
    assert "nothing is stored for user:nobody" in one_line(user("show", "nobody"))
    assert node.ask("DBSIZE") == 0


@pytest.mark.parametrize("clock_error", [-60, 86400])
def test_forget_leaves_only_its_own_time_and_spares_others(user, feed, node, clock_error):
    then = time.time() + clock_error
    for name in ("gone", "kept"):
        feed.events(*events_of(name, then))
        feed.slates(request(name, "r1", time=then), request(name, "r2", session_id="other", time=then))
    kept = user("show", "kept").stdout
    assert user("forget", "gone").stdout.startswith("erased user:gone")
    keys = feed.service.keys.user("user:gone")
    assert node.ask("KEYS", b"*{%b}*" % keys.user[:2].hex().encode()) == [keys.status]
    assert [name for name, held in json.loads(user("show", "gone").stdout).items() if held] == [
        "forgotten_at"
    ]
    assert user("show", "kept").stdout == kept


def test_older_events_stay_erased_and_newer_ones_count(user, feed):
    earlier = time.time() - 1
    assert user("forget", "u").stdout.startswith("nothing is stored for user:u")
    feed.events(*events_of("u", earlier), {"type": "mute", "user_id": "u", "creator": "c1"})
    assert ids_in(feed.slates(request("u", "r1"))[0]) == ["i0", "i2", "i3"]


def test_a_signed_out_visitor_is_reached_by_session(user, feed):
    feed.slates(request(None, "r1", session_id="s9"))
    assert user("show", "s9").exit_code == 1
    assert len(json.loads(user("show", "--session", "s9").stdout)["served"]) == 3
    user("forget", "--session", "s9")
    assert json.loads(user("show", "--session", "s9").stdout)["served"] == []


@pytest.mark.parametrize("identifier", ["", "\udcff"])
def test_an_id_that_no_message_could_hold_is_refused(user, identifier):
    assert "ID: expected" in one_line(user("forget", identifier), status=2)
