"""What each type of event does."""

import time

import pytest

from feedrank import BadInput
from feedrank.messages.event_types import EVENT_TYPES, FIRST_CODE
from tests.engine.feed import HOUR, NOW, Feed, ranked, rules

COUNTED = [name for name, effect in EVENT_TYPES.items() if effect.counts_as]
NO_SEEN = rules("type: exclude, where: {seen: true}")
TOPICAL = [
    {"id": "a", "topics": ["Politics", "us"], "creator": "ann"},
    {"id": "b", "topics": {"ÖL": 0.2, "politics": 0}},
    {"id": "c", "topics": 7},
]


def test_the_stored_codes_are_distinct_and_as_released():
    codes = [effect.code for effect in EVENT_TYPES.values() if effect.counts_as]
    assert codes[:8] == list(range(FIRST_CODE, 40)) and len(set(codes)) == len(codes)


@pytest.mark.parametrize("type", COUNTED)
def test_each_makes_its_item_seen_and_is_counted_apart(worker, type):
    service = worker(NO_SEEN)
    sent = [{"time": NOW - 9}, {"time": NOW - 8.5}, {"time": NOW - 8.25}, {"event_id": 1}, {"event_id": 2}]
    for _ in "12":
        service.events(*({"type": type.upper(), "item_id": "a"} | each for each in sent))
    assert service.ids(ranked("a", "b")) == ["b"]
    report = service.report()
    assert report["seen"][0]["events"] == {type: 5}
    assert len(report["clicked"]) == (type not in ("impression", "skip"))


@pytest.mark.parametrize(("type", "first"), [("purchase", "x"), ("watch", "x"), ("skip", "y1")])
def test_what_counts_as_a_click_teaches_intents(type, first):
    items = [{"id": item, "topics": [item[0]]} for item in ("y1", "y2", "x", "x-liked")]
    feed = Feed("diversity: {method: proportional, strength: 1}", items)
    feed.event(type, "x-liked")
    assert feed.ids(ranked("y1", "y2", "x"))[0] == first


def test_undismiss_brings_an_item_back_if_it_is_the_later(worker):
    service = worker()
    for item, undone_at in (("a", NOW - 1), ("b", NOW - 9)):
        service.events({"type": "undismiss", "item_id": item, "time": undone_at})
        service.events({"type": "dismiss", "item_id": item, "time": NOW - 5})
    assert service.ids(ranked("a", "b")) == ["a"]


@pytest.mark.parametrize("is_inline", [True, False])
@pytest.mark.parametrize(
    ("topic", "left"), [(" politics", "bc"), ("öl", "ac"), ("7.0", "ab"), (7, "ab"), ("ann", "abc")]
)
def test_a_muted_topic_is_never_served_in_any_spelling(worker, is_inline, topic, left):
    service, candidates = worker(), ranked(*(TOPICAL if is_inline else "abc"))
    service.items(*([] if is_inline else TOPICAL))
    service.events({"type": "mute", "topic": topic})
    assert ["".join(service.ids(candidates, personalize=each)) for each in (True, False)] == [left, left]
    service.events({"type": "unmute", "topic": str(topic).upper(), "time": NOW})
    assert service.ids(candidates) == list("abc")


def test_inline_topics_do_not_hide_the_catalogues_from_a_mute(worker):
    service = worker()
    service.items(*TOPICAL)
    service.events({"type": "mute", "topic": "us"})
    assert service.slate(ranked({"id": "a", "topics": ["cats"]}))["dropped"] == {"muted": 1}


@pytest.mark.parametrize("subject", [{"creator": "ann"}, {"topic": "us"}])
@pytest.mark.parametrize("until", [NOW + HOUR, (NOW + HOUR) * 1000, "2023-11-14 23:13:20 UTC"])
def test_a_snooze_ends_by_itself(worker, subject, until):
    service = worker()
    service.events({"type": "mute", "until": until} | subject)
    assert [service.ids(ranked(TOPICAL[0]), time=NOW + later) for later in (HOUR - 1, HOUR)] == [[], ["a"]]
    service.events({"type": "mute", "time": NOW, "until": ""} | subject)
    assert service.ids(ranked(TOPICAL[0]), time=time.time()) == []


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"type": "mute", "topic": " "}, "needs `creator` or `topic`"),
        ({"type": "mute", "topic": ["a", "b"]}, "`topic`: .* is not one name"),
        ({"type": "mute", "creator": "c", "until": "soon"}, "`until`: 'soon' is not a time"),
        ({"type": "like"}, "needs `item_id`"),
    ],
)
def test_a_malformed_event_is_refused_with_its_cause(event, cause):
    with pytest.raises(BadInput, match=cause):
        Feed().reranker.add_events([{"user_id": "u"} | event])


def test_keys_that_a_type_does_not_read_may_hold_anything():
    feed = Feed(NO_SEEN)
    feed.event("click", "a", topic=["x"], until="whenever", surface={"row": 1})
    assert feed.ids(ranked("a", "b")) == ["b"]
