import json
from pathlib import Path

import pytest
from rich.cells import cell_len

from feedrank import sample
from feedrank.formats.files import read_lines
from tests.ops.commands import feedrank
from tests.ops.messages import NOW, candidates, write_lines

RULES = """
size: 2
timezone: Europe/Oslo
novelty: {seen: {penalty: 0.5, half_life: 1h}}
rules:
  - {name: nsfw, type: exclude, where: {nsfw: true}}
  - {name: court, type: exclude, where: {id: trial}, when: {country: NO}}
  - {name: cap, type: quota, per: creator, max: 1}
  - {name: video, type: boost, where: {format: video}, factor: 1.5}
  - {name: launch, type: pin, item: promo, position: 1, from: 2027-01-05}
"""
CATALOGUE = {
    **{name: {} for name in ("first", "second", "trial", "promo", "read", "weak", "nan", "unsent")},
    "clip": {"format": "video", "creator": "ann"},
    "same": {"creator": "ann"},
    "rude": {"nsfw": True},
    "unsent-rude": {"nsfw": True},
    "loud": {"creator": "muted"},
    "gone": {"deleted": True},
}
SENT = [
    "first",
    "second",
    "read",
    "clip",
    "same",
    "rude",
    "trial",
    "loud",
    "gone",
    "stranger",
    "weak",
    "last",
]
FILES = "requests.jsonl", "--rules", "rules.yaml", "--items", "items.jsonl", "--events", "events.jsonl"


@pytest.fixture(autouse=True)
def files(in_a_folder_of_its_own):
    Path("rules.yaml").write_text(RULES)
    write_lines(
        Path("items.jsonl"), [{"id": id, **fields} for id, fields in {**CATALOGUE, "last": {}}.items()]
    )
    user = {"user_id": "u", "session_id": "s"}
    events = [
        {"type": "click", "item_id": "read", "time": NOW - 1800, **user},
        {"type": "mute", "creator": "muted", "time": NOW - 1800, **user},
        {"type": "dismiss", "item_id": "clip", "time": NOW + 600, **user},
    ]
    write_lines(Path("events.jsonl"), events)
    field = [*candidates(**{id: {} for id in SENT}), {"id": "nan"}]
    requests = [
        {"request_id": "p1", "time": NOW - 60, "candidates": field[:2], **user},
        {"request_id": "p2", "time": NOW, "candidates": field, **user},
        {"request_id": 7, "time": NOW, "candidates": field},
    ]
    write_lines(Path("requests.jsonl"), requests)


def explained(*arguments):
    return json.loads(feedrank("explain", *arguments, "--json").stdout)


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ("clip", "clip is at position 1."),
        ("first", "first was already shown in this session."),
        ("same", "same is held back by cap."),
        ("rude", "rude is excluded by nsfw."),
        ("trial", "is excluded by court, to be safe: the request does not give country."),
        ("stranger", "by nsfw, to be safe: it is not in the catalogue, and was sent without nsfw."),
        ("loud", "is by a creator whom this user muted."),
        ("gone", "is withdrawn from the catalogue."),
        ("nan", "has no usable score."),
        ("read", "read was outscored, most narrowly by weak at position 2."),
        ("read", "1.000 x 0.646 seen"),
        ("unsent", "not among the request's candidates. It is in the catalogue."),
        ("unsent", "with its best score, it is at position 2."),
        ("unsent-rude", "with its best score, it is excluded by nsfw."),
        ("promo", "launch pins it, but not for this request's time, page"),
    ],
)
def test_says_what_became_of_an_item(item, words):
    assert words in feedrank("explain", *FILES, "--request", "p2", "--item", item).words


def test_shows_each_position_with_its_boosts():
    shown = feedrank("explain", *FILES, "--request", "p2").words
    assert "2027-01-02 11:00:00 CET" in shown
    assert "1 clip 4 97 1.485 +0.000 1.485 0.990 x 1.5 video 2 weak" in shown
    assert "first, second: each was already shown in this session" in shown


@pytest.mark.parametrize(
    ("request_id", "at", "ids"),
    [
        (7, "2027-01-04 23:59", ["clip", "first"]),
        (7, "2027-01-05", ["promo", "clip"]),
        (7, "2027-01-04T23:00:00Z", ["promo", "clip"]),
        ("p2", NOW + 599, ["clip", "weak"]),
        ("p2", NOW + 600, ["same", "weak"]),
        ("p2", NOW - 120, ["clip", "first"]),
    ],
)
def test_at_moves_the_request_past_schedules_events_and_earlier_pages(request_id, at, ids):
    assert [item["id"] for item in explained(*FILES, "--request", request_id, "--at", at)["items"]] == ids


@pytest.mark.parametrize("with_events", [True, False])
def test_the_json_is_what_rerank_answers_to_explain_true(with_events):
    folder = Path(sample.__file__).parent
    files = ["--items", folder / "items.jsonl.gz", *["--events", folder / "events.jsonl.gz"] * with_events]
    requests = [
        json.loads(line.data) | {"explain": True}
        for line in read_lines(folder / "requests.jsonl.gz", "requests")
    ]
    slates = feedrank("rerank", write_lines(Path("all.jsonl"), requests), *files).stdout.splitlines()
    second_page = next(json.loads(slate) for slate in slates if '"repeat"' in slate)
    assert (
        explained(folder / "requests.jsonl.gz", *files, "--request", second_page["request_id"]) == second_page
    )


def test_reads_standard_input_and_requests_without_a_time():
    pages = [
        {"request_id": n, "session_id": "s", "size": 1, "candidates": candidates(a={}, b={})} for n in (1, 2)
    ]
    result = feedrank("explain", "-", "--request", 2, "--item", "a", input="\n".join(map(json.dumps, pages)))
    assert "a was already shown in this session" in result.words


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--request", "p22"], 1, 'has no request "p22": did you mean p2?'),
        ([], 2, "choose one with --request, such as p1, p2, 7"),
        (["--request", "p2", "--at", "05/01/2027"], 2, "is not a date: write year-month-day"),
        (["--request", "p2", "--at", "20270105"], 2, "is not a date"),
    ],
)
def test_says_what_it_needs(arguments, status, words):
    result = feedrank("explain", *FILES, *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert words in result.words


def test_two_users_with_one_request_id_are_told_apart_by_line():
    write_lines(Path("two.jsonl"), [{"request_id": 1, "user_id": user, "candidates": []} for user in "aab"])
    assert "--line, such as 1, 3" in feedrank("explain", "two.jsonl", "--request", 1).stderr
    assert explained("two.jsonl", "--request", 1, "--line", 3)["user_id"] == "b"


@pytest.mark.parametrize("flags", [[], ["--item", "[b]\x1b[2J"]])
def test_users_text_stays_text_and_within_80_columns(flags):
    odd = "[b]\x1b[2J"
    sent = [
        {"id": odd, "score": 1e300, "title": "[/x] 東京" * 40 + odd},
        {"id": "x" * 200, "score": -1.5e-300, "title": odd},
    ]
    Path("rules.yaml").write_text(f"rules: [{{name: {json.dumps(odd)}, type: boost, factor: 1000000}}]")
    write_lines(Path("odd.jsonl"), [{"request_id": odd, "user_id": odd, "surface": odd, "candidates": sent}])
    shown = feedrank("explain", "odd.jsonl", "--rules", "rules.yaml", *flags).stdout
    assert "\x1b" not in shown
    assert shown.count(r"[b]\x1b[2J") >= 5
    assert max(map(cell_len, shown.splitlines())) <= 80


@pytest.mark.parametrize(
    ("item", "summary"),
    [
        ("a", "was already shown in this session, here or on another surface of the feed all"),
        ("b", "has the topic GOLF, which this user muted until 2100-01-01T00:00:00Z"),
        ("c", "is withdrawn by its expires_at, 2020-01-01T00:00:00Z"),
        ("d", "is at position 1"),
    ],
)
def test_knows_of_feeds_signing_in_muted_topics_and_expiry(item, summary):
    Path("rules.yaml").write_text("size: 1\nfeed: all")
    items = [{"id": "b", "topics": ["golf"]}, {"id": "c", "expires_at": "2020-01-01T00:00:00Z"}]
    write_lines(Path("items.jsonl"), [*items, {"id": "d", "expires_at": NOW + 1}])
    mute = {
        "type": "mute",
        "session_id": "s",
        "topic": "GOLF",
        "until": "2100-01-01T00:00:00Z",
        "time": NOW - 9,
    }
    write_lines(Path("events.jsonl"), [mute])
    asked = {"session_id": "s", "time": NOW, "candidates": candidates(a={}, b={}, c={}, d={})}
    signed_in = asked | {"request_id": "second", "user_id": "u", "surface": "row"}
    write_lines(Path("requests.jsonl"), [asked | {"request_id": "first"}, signed_in])
    assert explained(*FILES, "--request", "second", "--item", item)["item"]["summary"] == summary
