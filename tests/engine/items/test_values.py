"""A value means the same in any spelling and from any source, and an unreadable one fails closed."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

from tests.engine.feed import DAY, NOW, Feed, ids, ranked, rules

TRUE = [True, 1, 1.0, "1", "1.0", "true", "TRUE", "t", "T", "yes", "Y", "on", " True ", "\uff54rue", [True]]
FALSE = [False, 0, 0.0, "0", "false", "False", "f", "NO", "n", "off", " no\u00a0"]
HOLDS, FAILS, UNKNOWN = "holds", "fails", "unknown"
LONG_AGO = NOW - 400 * DAY
BIG = 2**62 + 1


def outcome(test, value, field="f", zone="UTC"):
    """The same from the catalogue, a candidate and a context, for an exclusion and for any other rule."""
    item, top = {field: value}, f"timezone: {zone}\n" if zone else ""
    found = set()
    for block, stored, inline, context in (
        ("where", item, {}, {}),
        ("where", {}, item, {}),
        ("when", {}, {}, item),
    ):
        clause = f"{block}: {test}" + ", where: {id: a}" * (block == "when")
        served = {}
        for kind in ("exclude", "exclude, if_missing: skip", "boost, factor: 2"):
            feed = Feed(top + rules(f"type: {kind}, {clause}"), [{"id": "a", **stored}])
            slate = feed.slate(ranked({"id": "a", **inline}), context=context, explain=True)
            served[kind] = [item["explain"]["relevance"] for item in slate["items"]], slate["unreadable"]
        found.add(verdict(*served.values()))
    (only,) = found
    return only


def verdict(excluding, skipping, boosting):
    if (excluding, skipping, boosting) == (([], {}), ([], {}), ([2], {})):
        return HOLDS
    if excluding == skipping == boosting == ([1], {}):
        return FAILS
    assert (excluding[0], skipping[0], boosting[0]) == ([], [1], [1])
    assert list(excluding[1].values()) == [1] and excluding[1] == skipping[1] == boosting[1]
    return UNKNOWN


@pytest.mark.parametrize("typed", ["true", "Yes", "on", "1"])
def test_flags(typed):
    assert {outcome(f"{{f: {typed}}}", value) for value in TRUE} == {HOLDS}
    assert {outcome(f"{{f: {typed}}}", value) for value in FALSE} == {FAILS}


def test_false_likewise():
    assert {outcome("{f: false}", value) for value in FALSE} == {HOLDS}
    assert {outcome("{f: {not: false}}", value) for value in TRUE} == {HOLDS}


@pytest.mark.parametrize(
    ("test", "value", "expected"),
    [
        *(("{f: true}", value, UNKNOWN) for value in ("maybe", 2, 0.7, "", np.nan, b"\1", [[True]])),
        ("{f: {not: true}}", "maybe", UNKNOWN),
        ("{f: no}", "en", FAILS),
        ("{f: ON}", "BC", FAILS),
        ("{f: F}", "N", FAILS),
        ("{f: y}", True, HOLDS),
        ("{f: 1}", 2, FAILS),
        # text
        ("{f: politics}", [" Politics\t"], HOLDS),
        ("{f: politics}", "\uff30olitics\u200b", HOLDS),
        ("{f: ' Straße '}", "STRASSE", HOLDS),
        ('{f: "editor\'s pick"}', "Editor\u2019s\u00a0pick", HOLDS),
        ("{f: politics}", {"Politics": "0.5"}, HOLDS),
        ("{f: politics}", {"politics": "0", "sport": 1}, FAILS),
        ("{f: politics}", "Politics.", HOLDS),
        ("{f: politics}", "politic", FAILS),
        # numbers
        *(("{f: 5}", value, HOLDS) for value in (5, 5.0, "5", "5.00", " 5", Decimal("5.0"), "0.5E+1")),
        ("{f: 4.10}", np.float32(4.1), HOLDS),
        ("{f: {gte: 4.1}}", np.float32(4.1), HOLDS),
        ("{f: 7}", "007", FAILS),
        ("{f: {lt: 8}}", "007", HOLDS),
        ("{f: 1000000000000000000}", 1e18, HOLDS),
        *((f"{{f: {BIG}}}", value, HOLDS) for value in (BIG, str(BIG), f"{BIG}.0", Decimal(BIG))),
        (f"{{f: {BIG}}}", BIG - 1, FAILS),
        *((f"{{f: {{gt: {BIG - 1}}}}}", value, HOLDS) for value in (BIG, str(BIG), 2**64 - 1)),
        (f"{{f: {{gte: {BIG}}}}}", BIG - 1, FAILS),
        (f"{{f: {{lt: {2**64 - 1}}}}}", 2**64 - 2, HOLDS),
        (f"{{f: {{lt: {2**63 - 1}}}}}", 2**63 - 1, FAILS),
        *(("{f: {lt: 18}}", value, UNKNOWN) for value in ("unknown", "13-17", "", "1,5", True, "nan")),
        # times
        *(("{f: {lt: 2023-01-01}}", LONG_AGO * unit, HOLDS) for unit in (1, 10**3, 10**6, 10**9)),
        *(("{f: {lt: 2022-01-01}}", str(LONG_AGO * unit), FAILS) for unit in (1, 10**3, 10**6, 10**9)),
        ("{f: {lt: 2023-01-01}}", datetime.fromtimestamp(LONG_AGO, UTC), HOLDS),
        ("{f: {gt: 2100-01-01}}", "9999-12-31", HOLDS),
        ("{f: {lt: 2023-01-01}}", "01/02/2022", UNKNOWN),
        *(
            ("{f: {gte: 2023-01-01 10:00 UTC, lte: 2023-01-01 10:00}}", value, HOLDS)
            for value in (
                "2023-01-01t10:00:00z",
                "2023-01-01 10:00:00 UTC",
                "2023-01-01 11:00:00.000000000 +0100",
                "2023-01-01 10:00:00 +0000 UTC",
                "2023-01-01T11:00:00+01:00[Europe/Oslo]",
                "2023-01-01 10:00",
            )
        ),
    ],
)
def test_a_value_against_a_test(test, value, expected):
    assert outcome(test, value) == expected


def test_a_time_without_a_zone_is_in_the_rules_zone_or_else_unknown():
    test = "{f: {lt: 2023-01-01T00:00:00Z}}"
    assert [outcome(test, "2023-01-01 03:00", zone=zone) for zone in ("Asia/Tokyo", "UTC", None)] == [
        HOLDS,
        FAILS,
        UNKNOWN,
    ]


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("a.b.c", 1, HOLDS),
        ("a", {"b": {"c": "t"}}, HOLDS),
        ("a", {"x": {"c": 1}, "b.c": True}, HOLDS),
        ("a.b", {"c": True}, HOLDS),
        ("a", [{"b": {"c": False}}, {"b": [{"c": True}]}], HOLDS),
        ("a", {"b": {"c": False, "cc": True}, "bb": {"c": True}}, FAILS),
        ("a", '{"b": {"c": true}}', UNKNOWN),
    ],
)
def test_nested_fields(field, value, expected):
    assert outcome("{a.b.c: true}", value, field) == expected


def test_the_key_of_that_name_wins_over_the_nested_one_in_either_order():
    feed, fields = Feed(rules("type: exclude, where: {a.b: true}")), [("a.b", False), ("a", {"b": True})]
    assert feed.ids(ranked({"id": "x", **dict(fields)}, {"id": "y", **dict(fields[::-1])})) == ["x", "y"]


@pytest.mark.parametrize("blank", ["", " "])
def test_an_empty_context_value_is_unknown(blank):
    for clause in ("when: {country: NO}, where: {id: a}", "where: {blocked_in: {context: country}}"):
        feed = Feed(rules(f"type: exclude, {clause}"), [{"id": "a", "blocked_in": ["NO"]}, {"id": "b"}])
        slate = feed.slate(ranked("a", "b"), context={"country": blank})
        assert (ids(slate), slate["unreadable"]) == (["b"], {"country": 1})
        assert feed.ids(ranked("a", "b"), context={"country": "SE"}) == ["a", "b"]


def test_a_bound_from_the_context_is_read_like_one_in_the_file():
    feed = Feed("timezone: UTC\n" + rules("type: exclude, where: {ends: {lte: {context: day}}}"))
    candidates = ranked({"id": "noon", "ends": "2023-01-01 12:00"}, {"id": "next", "ends": 1672617600_000})
    assert feed.ids(candidates, context={"day": "2023-01-01"}) == ["next"]
    assert feed.ids(candidates, context={"day": "2023-01-01T11:00:00Z"}) == ["noon", "next"]
    assert feed.slate(candidates, context={"day": "today"})["unreadable"] == {"day": 1}


def test_one_value_that_holds_settles_a_list():
    feed = Feed(rules("type: boost, where: {f: true}, factor: 2"))
    assert feed.relevance(ranked({"id": "a", "f": ["maybe", True]})) == {"a": 2}


def test_unknown_does_not_outweigh_a_test_that_clearly_fails():
    feed = Feed(rules("type: exclude, where: {nsfw: true, format: video}"))
    candidates = ranked({"id": "a", "format": "text"}, {"id": "b", "format": "video"}, nsfw="?")
    slate = feed.slate(candidates)
    assert (ids(slate), slate["unreadable"]) == (["a"], {"nsfw": 2})


def test_a_date_that_cannot_be_read_is_counted_for_freshness_and_excluded_for_its_age():
    candidates = ranked({"id": "a", "published_at": "yesterday"})
    assert Feed("freshness: {}").slate(candidates)["unreadable"] == {"published_at": 1}
    assert Feed(rules("type: exclude, where: {age: {gt: 1d}}"), [{"id": "a"}]).ids(candidates) == []


def test_a_date_alone_in_the_catalogue_is_read_in_the_rules_zone():
    items = [{"id": "old", "published_at": "2020-12-01"}, {"id": "new", "published_at": "2023-11-14"}]
    feed = Feed("timezone: Europe/Oslo\n" + rules("type: exclude, where: {age: {gt: 30d}}"), items)
    assert feed.ids(ranked("old", "new")) == ["new"]


def test_spellings_of_a_value_share_a_cap():
    groups = [5, "5.0", True, "yes", "Acme ", "acme"]
    candidates = ranked(*({"id": str(number), "group": group} for number, group in enumerate(groups)))
    assert Feed(rules("type: quota, per: group, max: 1")).ids(candidates) == ["0", "2", "4"]


@pytest.mark.parametrize("said", [{"nsfw": True}, {"deleted": "yes"}, {"creator": "muted"}, {"nsfw": "?"}])
@pytest.mark.parametrize("score", [0.1, 2, None])
def test_what_either_copy_of_an_id_says_keeps_it_out(said, score):
    feed = Feed(rules("type: exclude, where: {nsfw: true}"), [{"id": "a"}, {"id": "b"}])
    feed.event("mute", "muted")
    copy = {"id": "a", "score": score, **said}
    for candidates in ([*ranked({"id": "a", "nsfw": False}, "b"), copy], [copy, *ranked("a", "b")]):
        assert feed.ids(candidates) == ["b"]


def test_a_copy_without_fields_is_no_reason_for_doubt():
    feed = Feed(rules("type: exclude, where: {nsfw: true}", "type: exclude, where: {lang: {not: en}}"))
    assert feed.ids(ranked("a", {"id": "a", "nsfw": False, "lang": "en"}, "a")) == ["a"]


def test_deleted_takes_any_flag():
    feed = Feed(items=[{"id": f"stored {n}", "deleted": flag} for n, flag in enumerate(["Y", "no", ""])])
    inline = ({"id": f"inline {n}", "deleted": flag} for n, flag in enumerate(["t", 0, "", "2023-01-01"]))
    slate = feed.slate(ranked("stored 0", "stored 1", "stored 2", *inline))
    assert (ids(slate), slate["unreadable"]) == (
        ["stored 1", "stored 2", "inline 1", "inline 2"],
        {"deleted": 1},
    )


def test_an_embedding_of_quoted_numbers_is_an_embedding():
    items = [
        {"id": name, "embedding": e}
        for name, e in (("a", ["1", 0]), ("twin", ["2.0", " 0"]), ("b", ["0", "1"]))
    ]
    assert Feed("diversity: mmr").ids(ranked(*items)) == ["a", "b", "twin"]
    assert Feed("diversity: mmr", items).ids(ranked("a", "twin", "b")) == ["a", "b", "twin"]


def test_a_requests_switches_and_surface_take_any_spelling():
    feed = Feed("surfaces: {home: {size: 1}}")
    assert [feed.ids(ranked("a", "b"), session_id="s", surface=" HOME", record="No") for _ in "12"] == [
        ["a"]
    ] * 2
