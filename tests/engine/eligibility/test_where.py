from datetime import UTC, datetime

import pytest

from tests.engine.feed import DAY, NOW, Feed, ranked, rules

MATCHES = [
    ("{f: video}", "Video", True),
    ("{f: video}", "videos", False),
    ("{f: ÅRHUS}", "a\u030arhus", True),
    ("{f: strasse}", "Straße", True),
    ("{f: [a, b]}", "B", True),
    ("{f: []}", "a", False),
    ("{f: a}", ["x", "A"], True),
    ("{f: a}", {"a": 0.5}, True),
    ("{f: a}", {"a": 0}, False),
    ("{f: a}", None, False),
    ("{f: NO}", "no", True),
    ("{f: NO}", False, True),
    ("{f: NO}", "SE", False),
    ("{f: 0123}", "0123", True),
    ("{f: 0123}", 123, False),
    ("{f: 1e3}", "1e3", True),
    ("{f: 1e3}", 1000, False),
    ("{f: 12:30}", "12:30", True),
    ("{f: 42}", 42, True),
    ("{f: 42}", 42.0, True),
    ("{f: -7}", "-7", True),
    ("{f: 4.50}", 4.5, True),
    ("{f: true}", True, True),
    ("{f: true}", "TRUE", True),
    ("{f: false}", False, True),
    ("{f: yes}", True, True),
    ("{f: no}", False, True),
    ("{f: false}", None, False),
    ("{f: {not: a}}", None, True),
    ("{f: {not: [a, b]}}", ["b", "c"], False),
    ("{f: {not: a}}", ["b", "c"], True),
    ("{f: {lt: 5}}", 4.9, True),
    ("{f: {lt: 5}}", 5, False),
    ("{f: {lte: 5}}", "5", True),
    ("{f: {gt: 5}}", [1, 6], True),
    ("{f: {gte: 5, lt: 7}}", 7, False),
    ("{f: {gte: 0}}", "many", False),
    ("{f: {gte: 0}}", None, False),
    ("{f: {lt: 2027-01-01T00:00:00Z}}", "2026-12-31T23:00:00Z", True),
    ("{f: {lt: 2027-01-01T00:00:00Z}}", datetime(2027, 1, 1, 0, 0, 0, 5, UTC), False),
    ("{f: {exists: true}}", 0, True),
    ("{f: {exists: true}}", None, False),
    ("{f: {exists: false}}", None, True),
    ("{f: {context: region}}", "OSLO", True),
    ("{f: {context: region}}", "Bergen", False),
    ("{f: {context: languages}}", ["sv", "da"], True),
    ("{f: {not: {context: region}}}", "oslo", False),
    ("{f: {lte: {context: years}}}", 16, True),
    ("{f: {lte: {context: years}}}", 18, False),
    ("{f: {context: absent}}", "oslo", False),
]
CONTEXT = {"region": "Oslo", "languages": ["no", "SV"], "years": 17}


@pytest.mark.parametrize(("test", "value", "expected"), MATCHES)
def test_items_inline_items_in_the_catalogue_and_requests_match_alike(test, value, expected):
    feed = Feed(rules(f"type: boost, where: {test}, factor: 2"), [{"id": "stored", "f": value}])
    relevance = feed.relevance(ranked("stored", {"id": "inline", "f": value}, score=1), context=CONTEXT)
    assert relevance == dict.fromkeys(("stored", "inline"), 2 if expected else 1)
    feed = Feed(rules(f"type: boost, when: {test}, factor: 2"))
    assert feed.relevance(ranked("a"), context=CONTEXT | {"f": value}) == {"a": 2 if expected else 1}


def boosted(where, candidates, events=(), **fields):
    feed = Feed(rules(f"type: boost, where: {where}, factor: 2"))
    for event in events:
        feed.event(*event)
    return {item for item, scores in feed.scores(candidates, **fields).items() if "boosts" in scores}


def test_ids_keep_their_case_and_numbers_are_their_text():
    assert boosted("{id: [aB, 42]}", ranked("aB", "ab", {"id": 42})) == {"aB", 42}
    assert boosted("{creator: aB}", ranked({"id": "a", "creator": "aB"}, {"id": "b", "creator": "ab"})) == {
        "a"
    }


def test_derived_fields():
    candidates = ranked(
        {"id": "a", "creator": 7, "published_at": NOW - DAY + 1}, {"id": "b", "creator": "x"}, "c"
    )
    assert boosted("{age: {lt: 1d}}", candidates) == {"a"}
    assert boosted("{followed: true}", candidates, [("follow", "x")], followed=["7"]) == {"a", "b"}
    assert boosted("{seen: false}", candidates, [("click", "b")]) == {"a", "c"}
    assert boosted("{score: {lt: 0.995}}", candidates) == {"b", "c"}
    assert boosted("{score: [1, 0.98]}", candidates) == {"a", "c"}


def test_every_key_must_hold():
    candidates = ranked({"id": "both", "f": 1, "g": 1}, {"id": "one", "f": 1})
    assert boosted("{f: 1, g: 1}", candidates) == {"both"}


def test_an_inline_field_wins_for_that_request_only():
    feed = Feed(rules("type: boost, where: {f: x, g: y}, factor: 2"), [{"id": "a", "f": "old", "g": "y"}])
    assert feed.relevance(ranked({"id": "a", "f": "x", "g": None})) == {"a": 2}
    assert feed.relevance(ranked("a")) == {"a": 1}


def test_schedules_include_their_last_day():
    feed = Feed(
        "timezone: Europe/Oslo\n" + rules("type: boost, factor: 2, from: 2027-01-05, until: 2027-01-07")
    )
    times = ["2027-01-04T22:59:59Z", "2027-01-04T23:00:00Z", "2027-01-07T22:59:59Z", "2027-01-07T23:00:00Z"]
    assert [feed.relevance(ranked("a"), time=time)["a"] for time in times] == [1, 2, 2, 1]


def test_surfaces_override_and_can_be_tested():
    feed = Feed(
        "size: 1\nsurfaces: {search: {size: 2}}\n" + rules("type: boost, factor: 2, when: {surface: search}")
    )
    assert feed.ids(ranked("a", "b", "c"), surface="Search") == ["a", "b"]
    assert feed.ids(ranked("a", "b", "c"), surface="home") == ["a"]
    assert feed.relevance(ranked("a"), surface="search") == {"a": 2}


def test_experiments_take_their_share_of_users_and_keep_them():
    def members(share, **fields):
        feed = Feed(f"size: 1\nexperiments: [{{name: two, share: {share}, set: {{size: 2}}}}]")
        slates = [
            feed.slate(ranked("a", "b"), **{"user_id": None} | dict.fromkeys(fields, n)) for n in range(1000)
        ]
        assert all(slate["experiments"] == ["two"] * (len(slate["items"]) - 1) for slate in slates)
        return {number for number, slate in enumerate(slates) if slate["experiments"]}

    assert 160 < len(members(0.2, user_id=True)) < 240
    assert members(0.2, user_id=True) < members(0.3, user_id=True)
    assert 160 < len(members(0.2, session_id=True)) < 240
    assert not members(0, user_id=True)
