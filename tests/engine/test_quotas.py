from tests.engine.feed import DAY, NOW, Feed, ids, ranked, rules


def by(creators, **shared):
    """Candidates named for their creators: a0, a1, b2 and so on."""
    return ranked(
        *({"id": f"{creator}{n}", "creator": creator} for n, creator in enumerate(creators)), **shared
    )


def creators(item_ids):
    return "".join(item_id[0] for item_id in item_ids)


def test_a_cap_holds_in_its_top_and_shortens_the_slate_if_it_must():
    assert creators(Feed(rules("type: quota, per: creator, max: 2, top: 4")).ids(by("aaaabbb"))) == "aabbaab"
    slate = Feed(rules("type: quota, per: creator, max: 2")).slate(by("aaaab"))
    assert creators(ids(slate)) == "aab"
    assert slate["unmet"] == [
        {"rule": "size", "reason": "3 of 10 items, since other candidates are kept out by r0"}
    ]


def test_a_soft_cap_gives_way_as_little_as_it_can_and_says_so():
    slate = Feed("size: 4\n" + rules("type: quota, per: creator, max: 1, soft: true")).slate(by("aaaabc"))
    assert sorted(creators(ids(slate))) == list("aabc")
    assert [entry["rule"] for entry in slate["unmet"]] == ["r0"]


def test_a_list_counts_under_each_value_once_and_no_value_is_no_group():
    tags = {"a": ["x", "y", "X"], "b": ["y"], "c": ["x"], "d": [], "e": None, "f": ["z", "Z"]}
    candidates = ranked(*({"id": item, "tags": values} for item, values in tags.items()))
    assert Feed("size: 4\n" + rules("type: quota, per: tags, max: 1")).ids(candidates) == list("adef")


def test_the_search_passes_over_an_item_that_would_leave_the_slate_short():
    candidates = ranked(
        {"id": "both", "tags": ["x", "y"]}, {"id": "x", "tags": "x"}, {"id": "y", "tags": "y"}
    )
    assert Feed("size: 2\n" + rules("type: quota, per: tags, max: 1")).ids(candidates) == ["x", "y"]


def test_a_minimum_is_met_as_late_as_it_can_be_and_gives_the_reason():
    feed = Feed("size: 4\n" + rules("type: quota, where: {followed: true}, min: 1, top: 3"))
    items = feed.slate(by("abcde"), followed=["e"])["items"]
    assert [(item["id"][0], item["reason"]) for item in items] == [
        ("a", "ranked"),
        ("b", "ranked"),
        ("e", "quota"),
        ("c", "ranked"),
    ]
    assert {item["reason"] for item in feed.slate(by("abcde"), followed=["c"])["items"]} == {"ranked"}


def test_a_cap_is_saved_for_the_item_that_a_minimum_needs():
    feed = Feed(
        "size: 3\n" + rules("type: quota, per: creator, max: 1", "type: quota, where: {id: a3}, min: 1")
    )
    assert feed.ids(by("abcad")) == ["b1", "c2", "a3"]


def test_unmet_says_why():
    feed = Feed(
        "size: 3\n"
        + rules("type: quota, where: {followed: true}, min: 2", "type: quota, per: creator, max: 1")
    )
    reasons = [
        feed.slate(by("aabcd"), followed=followed)["unmet"] for followed in ([], ["d"], ["a"], ["a", "d"])
    ]
    assert [[entry["reason"] for entry in unmet] for unmet in reasons] == [
        ["no eligible candidate matches"],
        ["too few eligible candidates match"],
        ["impossible in a slate of 3 together with the rules that come first"],
        [],
    ]
    assert creators(feed.ids(by("aabcd"), followed=["d"])) == "abd"


def test_of_two_minimums_that_do_not_fit_the_first_is_kept_and_the_second_approached():
    feed = Feed(
        "size: 3\n"
        + rules("type: quota, where: {creator: b}, min: 2", "type: quota, where: {kind: c}, min: 2")
    )
    slate = feed.slate(by("aabb") + ranked("c4", "c5", kind="c", score=0.1))
    assert (creators(ids(slate)), [entry["rule"] for entry in slate["unmet"]]) == ("bbc", ["r1"])


def test_a_window_carries_on_from_the_previous_page_until_a_refresh():
    feed = Feed("size: 3\n" + rules("type: quota, per: creator, max: 1, window: 3"))
    assert creators(feed.ids(by("abc"), session_id="s")) == "abc"
    later = by("xxxcbade")[3:]
    assert creators(feed.ids(later, session_id="s")) == "abc"
    assert creators(feed.ids(later, session_id="s", page=1)) == "cba"


def test_a_minimum_in_every_window():
    feed = Feed("size: 7\n" + rules("type: quota, where: {creator: b}, min: 1, window: 3"))
    assert creators(feed.ids(by("aaaaaaabbb"))) == "aabaaba"


def test_a_cap_over_the_session_survives_a_refresh():
    feed = Feed("size: 2\n" + rules("type: quota, where: {creator: a}, max: 3, over: session"))
    pages = [creators(feed.ids(by("aaaaabbb"), session_id="s", page=page)) for page in (1, 2, 1)]
    assert pages == ["aa", "ab", "bb"]
    assert creators(feed.ids(by("aaaaabbb"), session_id="next")) == "aa"


def test_a_cap_over_a_day_spans_sessions_and_then_lapses():
    feed = Feed("size: 2\n" + rules("type: quota, per: creator, max: 3, over: 1d"))
    times = (NOW, NOW + 10, NOW + DAY - 1, NOW + DAY)
    assert [creators(feed.ids(by("aaaabb"), session_id=time, time=time)) for time in times] == [
        "aa",
        "ab",
        "bb",
        "aa",
    ]


def test_a_cap_per_id_limits_how_often_one_item_is_shown():
    feed = Feed("size: 1\n" + rules("type: quota, per: id, max: 2, over: 1d"))
    assert [feed.ids(ranked("a", "b"))[0] for _ in range(3)] == ["a", "a", "b"]
