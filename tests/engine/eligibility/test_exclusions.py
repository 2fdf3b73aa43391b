import pytest

from tests.engine.feed import NOW, Feed, ranked, rules

NO_NSFW = "type: exclude, where: {nsfw: true}"
CATALOGUE = [{"id": "flagged", "nsfw": True}, {"id": "clean", "nsfw": False}, {"id": "unlabelled"}]


def test_either_the_catalogue_or_the_inline_value_excludes():
    candidates = ranked({"id": "flagged", "nsfw": False}, {"id": "clean", "nsfw": True}, "unlabelled")
    for extra in ("", ", if_missing: skip"):
        slate = Feed(rules(NO_NSFW + extra), CATALOGUE).slate(candidates)
        assert [item["id"] for item in slate["items"]] == ["unlabelled"]
        assert slate["dropped"] == {"excluded": 2}


def test_an_uncatalogued_item_that_lacks_the_field_is_excluded():
    candidates = ranked("unknown", {"id": "declared", "nsfw": False}, {"id": "other fields", "f": 1})
    assert Feed(rules(NO_NSFW)).ids(candidates) == ["declared"]
    assert len(Feed(rules(NO_NSFW + ", if_missing: skip")).ids(candidates)) == 3


def test_an_empty_list_is_not_a_missing_field():
    assert Feed(rules("type: exclude, where: {flags: spam}")).ids(ranked({"id": "a", "flags": []}, "b")) == [
        "a"
    ]


def test_a_key_that_is_known_not_to_hold_spares_an_uncatalogued_item():
    feed = Feed(rules("type: exclude, where: {nsfw: true, format: video}"))
    assert feed.ids(ranked({"id": "text", "format": "text"}, {"id": "video", "format": "video"})) == ["text"]


@pytest.mark.parametrize(
    ("extra", "context", "is_excluded"),
    [
        ("", {"country": "no"}, True),
        ("", {"country": "DK"}, False),
        ("", {}, True),
        ("", {"country": None}, True),
        (", if_missing: skip", {}, False),
    ],
)
def test_a_missing_when_key_fails_closed(extra, context, is_excluded):
    feed = Feed(rules(NO_NSFW + ", when: {country: [NO, SE]}" + extra), CATALOGUE)
    assert feed.ids(ranked("flagged"), context=context) == ([] if is_excluded else ["flagged"])


def test_a_missing_context_value_fails_closed():
    feed = Feed(
        rules("type: exclude, where: {banned_in: {context: country}}"),
        [{"id": "a", "banned_in": ["NO"]}, {"id": "b"}],
    )
    assert feed.ids(ranked("a", "b")) == feed.ids(ranked("a", "b"), context={"country": "NO"}) == ["b"]
    assert feed.ids(ranked("a", "b"), context={"country": "SE"}) == ["a", "b"]


def test_inline_fields_cannot_undo_a_withdrawal_or_a_mute():
    feed = Feed(items=[{"id": "gone", "deleted": True}, {"id": "muted", "creator": "m"}])
    feed.event("mute", "m")
    candidates = ranked(
        {"id": "gone", "deleted": False}, {"id": "muted", "creator": "x"}, {"id": "c", "deleted": True}
    )
    slate = feed.slate(candidates)
    assert (slate["items"], slate["dropped"]) == ([], {"withdrawn": 2, "muted": 1})


def test_mutes_and_dismissals_outlast_history_and_hold_without_personalisation():
    feed = Feed()
    feed.event("mute", "m", time=1000)
    feed.event("dismiss", "a", time=1000)
    candidates = ranked("a", {"id": "b", "creator": ["x", "m"]}, "c")
    assert feed.ids(candidates) == feed.ids(candidates, personalize=False) == ["c"]
    feed.event("unmute", "m", time=NOW)
    assert feed.ids(candidates) == ["b", "c"]
