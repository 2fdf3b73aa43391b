"""Every call, on data as a hurried user has it."""

from tests.console.menu import RULES

BIG = 2**63 - 1
ITEMS = [
    {"id": 1, "creator": [7, "bo"], "title": {"nb": "Suppe"}, "topics": {"a": 1}, "embedding": [0, 0]},
    {"id": BIG, "title": 404, "review": {"nsfw": False}, "embedding": [1, 0, 0], "nsfw": False},
    {"id": "gone", "deleted": True},
    {"id": "old", "expires_at": "2020-01-01T00:00:00Z"},
]
CANDIDATES = [
    {"id": 1, "score": "0.9"},
    {"id": 1, "score": 0.1},
    {"id": BIG, "score": 0.8},
    {"id": "gone", "score": 0.7},
    {"id": "old", "score": 0.7},
    {"id": "inline", "score": 0.6, "title": "Sent along", "nsfw": False, "embedding": ["x"], "creator": None},
    {"id": "unknown", "score": -3},
    {"id": "unscored", "score": None},
    {"score": 1},
]
REQUESTS = [
    {
        "request_id": 1,
        "user_id": BIG,
        "context": {"n": 5, "geo": {"lat": 1.5}, "x": None},
        "candidates": CANDIDATES,
    },
    {"request_id": 2, "candidates": []},
    {"request_id": 3, "session_id": "s", "personalize": False, "size": 0, "candidates": CANDIDATES},
]


def test_every_call_answers(start):
    console = start(items=ITEMS, requests=REQUESTS)
    text = RULES + "diversity: mmr\n"
    assert console.call("check", text=text)["problems"] == []
    assert console.call("vocabulary")["context"]["geo.lat"] == ["1.5"]
    shown = console.call("preview", text=text, request="0")["draft"]["items"]
    assert [(each["id"], each["title"]) for each in shown] == [
        ("1", "Suppe"),
        (str(BIG), "404"),
        ("inline", "Sent along"),
    ]
    for request in console.call("requests"):
        scene = {"text": text, "request": request["key"]}
        assert "draft" in console.call("preview", **scene, user="new", at="2020-01-01T00:00")
        for item in ("1", str(BIG), "gone", "old", "inline", "unknown", "unscored", "never sent"):
            assert console.call("why", **scene, item=item)["draft"]["summary"]
    for item in (None, "1", "gone", "old", "inline", "unknown"):
        assert "tests" in console.call("capture", text=text, request="0", item=item), item
    assert [each["id"] for each in console.call("search", typed="SENT", request="0")["items"]] == ["inline"]
    assert console.call("blocked", id="old")["withdrawal"].startswith("is withdrawn by its expires_at")
    assert console.finished("impact", text=text)["total"]["requests"] == 3
    assert console.review(text)["obstacle"] is None


def test_a_wrong_call_names_its_cause(console):
    assert "no such request" in console.call("preview", text=RULES, request="99")["error"]
    assert "is not a date" in console.call("preview", text=RULES, request="0", at="soon")["error"]
    assert "`text`" in console.call("check")["error"]
    stamp = console.call("state")["live"]["stamp"]
    assert "no release 9" in console.finished("review", kind="revert", stamp=stamp, number=9)["error"]


def test_a_file_that_is_saved_broken_is_named_until_it_is_put_right(console, tmp_path):
    (tmp_path / "rules.yaml").write_text("siez: 4\n")
    assert "did you mean size?" in console.call("state")["error"]
    (tmp_path / "rules.yaml").write_text("size: 5\n")
    assert console.call("state")["release"]["note"] == "Changed on disk"
