import pytest

from tests.engine.feed import DAY, HOUR, NOW, Feed, ranked, rules

ITEM = {
    "id": "a",
    "views": 200,
    "reports": "3",
    "zero": 0,
    "format": "Video",
    "topics": ["x", "y"],
    "ok": "yes",
}
ITEM |= {
    "review": {"score": 0.5},
    "published_at": NOW - 2 * HOUR,
    "ends": (NOW + DAY) * 1000,
    "big": 2**62 + 1,
}
CONTEXT = {"limit": 100, "format": "video", "app": "2.10.1-beta", "wanted": ["y", "z"]}


def outcome(where, item=ITEM, events=(), top=""):
    """True, False, or None for unknown: an exclusion then applies, unless it has `if_missing: skip`."""
    applied = []
    for option in ("", ", if_missing: skip"):
        feed = Feed(top + rules(f"type: exclude, where: {where}{option}"), [item])
        for number, event in enumerate(events):
            feed.event(*event, time=NOW - 1 - number)
        applied.append(feed.ids(ranked("a"), context=CONTEXT) == [])
    return applied[0] if applied[0] == applied[1] else None


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("reports / views == 0.015", True),
        ("-views + 2 ** 3 * 25 == 0 and 7 // 2 == 3 and -7 % 3 == 2", True),
        ("100 < views <= 200", True),
        ("100 < views < 200", False),
        ("min(views, 5, 9) + max(reports, 1) + abs(-2) + clip(views, 0, 10) == 20", True),
        ("abs(log(exp(2)) - 2) < 0.001", True),
        ("(views if ok else 0) > context.limit", True),
        ("review.score >= 0.5 and score == 1", True),
        ("format == 'video' and format == context.format and format != 'text'", True),
        ("format in ['text', 'live']", False),
        ("'x' in topics and 'z' not in topics and topics in context.wanted", True),
        ("not ok", False),
        ("age < hours(3) and hours(age) > 1.9 and published_at > now - days(1)", True),
        ("ends > now and ends - now <= days(1)", True),
        ("big > 4611686018427387904", True),
        ("version(context.app) > version('2.9')", True),
        ("views / zero > 1", None),
        ("log(zero) < 1", None),
        ("absent > 1", None),
        ("not absent > 1", None),
        ("format + 1 > 1", None),
        ("context.absent == 'x'", None),
        ("absent > 1 or views > 1", True),
        ("absent > 1 and views < 1", False),
        ("zero > 0 and views / zero > 1", False),
        ("default(absent, 0) == 0 and default(views / zero, 7) == 7", True),
    ],
)
def test_an_expression(expression, expected):
    assert outcome(f'"{expression}"') is expected


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("{any: [{views: 1}, {ok: true}]}", True),
        ("{any: [{views: 1}, {ok: false}]}", False),
        ("{all: [{topics: x}, {topics: y}, 'views > 100']}", True),
        ("{none: [{topics: z}, {format: text}], views: 200}", True),
        ("{none: [{any: [{topics: z}, {topics: x}]}]}", False),
        ("{any: [{views: 1}, {format: {lt: 3}}]}", None),
        ("{none: [{format: {lt: 3}}]}", None),
        ("{any: [{views: 200}, {format: {lt: 3}}]}", True),
        ("{ends: {gt: now}}", True),
        ("{format: {in_list: kinds}}", True),
        ("{id: {in_list: kinds}}", False),
    ],
)
def test_a_map(where, expected):
    assert outcome(where, top="lists: {kinds: [VIDEO, A]}\n") is expected


@pytest.mark.parametrize(
    ("title", "phrase", "expected"),
    [
        ("The Election.", "election", True),
        ("selection", "election", False),
        ("exit\u00a0 poll", "Exit Poll", True),
        ("poll exit", "exit poll", False),
        ("ВЫБОРЫ 2027", "выборы", True),
        ("довыборы", "выборы", False),
        ("明日の選挙について", "選挙", True),
        ("STRASSE", "straße", True),
        ("चुनावी", "चुनाव", False),
        ("learn C", "C++", False),
        (["news", "big election"], "election", True),
    ],
)
def test_contains(title, phrase, expected):
    where = f'{{title: {{contains: "{phrase}"}}}}'
    assert outcome(where, {"id": "a", "title": title}) is expected
    inline = Feed(rules(f"type: exclude, where: {where}")).ids(ranked({"id": "a", "title": title}))
    assert (inline == []) is expected


def test_count_goes_by_type_and_item():
    events = [("click", "a"), ("like", "a"), ("like", "a"), ("purchase", "q9")]
    counts = (
        "count('click') == 1 and count('like') == 2 and count('purchase') == 0 and count('purchase', 'q9')"
    )
    assert outcome(f'"{counts}"', events=events) is True
    assert outcome(f'"{counts}"', events=events[1:]) is False


def test_a_factor_that_is_unknown_changes_nothing():
    feed = Feed(rules('type: boost, factor: "1 / cost"'))
    candidates = ranked({"id": "a", "cost": 4}, {"id": "b", "cost": 0}, "c", score=1)
    assert feed.relevance(candidates) == {"a": 0.25, "b": 1, "c": 1}


def test_a_formula_needs_no_score_and_drops_what_it_cannot_score():
    feed = Feed('scores: {formula: "p * price"}', [{"id": "a", "price": 1}, {"id": "b", "price": 10}])
    slate = feed.slate([{"id": "a", "p": 0.9}, {"id": "b", "p": 0.2}, {"id": "c", "p": 1}])
    assert ([item["id"] for item in slate["items"]], slate["dropped"]) == (["b", "a"], {"invalid_score": 1})


@pytest.mark.parametrize(
    ("hours_on", "applies"), [(0, True), (3, True), (4, False), (24, False), (-1, False)]
)
def test_hours_past_midnight_belong_to_the_day_before(hours_on, applies):
    """NOW is a Tuesday, at 22:13 UTC."""
    feed = Feed("timezone: UTC\n" + rules('type: exclude, where: {id: a}, days: tue, hours: "22:00-02:00"'))
    assert (feed.ids(ranked("a"), time=NOW + hours_on * HOUR) == []) is applies
