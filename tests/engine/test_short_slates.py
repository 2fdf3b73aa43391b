"""A page is short before a rule is broken, and it says why."""

from tests.engine.feed import Feed, ids, ranked, rules

ADS = "type: pin, where: {source: ads}, position: 2, only: true"
MOSTLY_ADS = ranked(*({"id": f"ad{n}", "source": "ads"} for n in range(5)), "a", "b", "c")


def why_short(slate):
    return [entry["reason"] for entry in slate["unmet"] if entry["rule"] == "size"]


def test_only_is_never_broken():
    slate = Feed(rules(ADS)).slate(MOSTLY_ADS)
    assert ids(slate) == ["a", "ad0", "b", "c"]
    assert why_short(slate) == ["4 of 10 items, since other candidates are kept out by r0"]
    assert Feed(rules(ADS)).ids(MOSTLY_ADS[:5]) == []


def test_only_holds_on_the_pages_that_its_pin_leaves_alone():
    feed = Feed("size: 2\n" + rules(ADS))
    assert [feed.ids(MOSTLY_ADS, session_id="s") for _ in "123"] == [["a", "ad0"], ["b", "c"], []]


def test_each_rule_that_kept_a_candidate_out_is_named():
    feed = Feed(
        rules(
            "type: exclude, where: {id: nobody}",
            "type: quota, per: creator, max: 1",
            "type: exclude, where: {id: c}",
            "type: quota, where: {creator: x}, max: 0, soft: true",
        )
    )
    assert why_short(feed.slate(ranked("a", "b", "c", creator="x"))) == [
        "1 of 10 items, since other candidates are kept out by r2, r1"
    ]


def test_too_few_candidates_are_no_rules_fault():
    feed = Feed(rules("type: quota, per: creator, max: 2", "type: pin, item: p, position: 9"), [{"id": "p"}])
    assert why_short(feed.slate(ranked("a", "b", creator="x"))) == []
    assert why_short(feed.slate(ranked("a", "b", "c", creator="x"), size=2)) == []


def test_a_slate_gives_its_surface_and_page():
    feed = Feed("size: 1")
    asked = [{}, {}, {"page": 5}, {}, {"page": 1}]
    slates = [feed.slate(MOSTLY_ADS, session_id="s", surface="Home", **each) for each in asked]
    assert [(slate["surface"], slate["page"]) for slate in slates] == [("Home", n) for n in (1, 2, 5, 6, 1)]
