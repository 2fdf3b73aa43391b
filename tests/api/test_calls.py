"""What the three calls answer, to good input and to bad."""

import gzip
import json
import math
import random
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest

from tests.api.server import MSGPACK, asking, reply_on
from tests.worker.process import ROOT

pytestmark = pytest.mark.slow
FORMATS = pytest.mark.parametrize("headers", [{}, MSGPACK], ids=["json", "msgpack"])


def test_the_curl_commands_of_the_docs_work(server):
    commands = re.findall(r"^curl localhost:8080(.*)$", (ROOT / "docs/http.md").read_text(), re.MULTILINE)
    answers = []
    for path, *flags in map(shlex.split, commands):
        command = ["curl", "--fail", "--noproxy", "*", f"127.0.0.1:{server.port}{path}", *flags]
        answers.append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
    assert [item["id"] for item in answers[0]["items"]] == ["a", "b"]
    assert [each["applied"] for each in answers[1:]] == [2, 1]


@FORMATS
def test_items_and_events_hold_for_the_next_request(server, headers):
    gone, muted, kept, user = (f"{name}-{len(headers)}" for name in ("gone", "muted", "kept", "user"))
    items = [{"id": gone, "deleted": True}, {"id": muted, "creator": "loud"}]
    assert server.post("items", items, headers).body == {"applied": 2, "ignored": 0, "refused": []}
    assert (
        server.post("events", [{"type": "mute", "user_id": user, "creator": "loud"}], headers).status == 200
    )
    reply = server.post("rerank", asking(1, gone, muted, kept, user_id=user), headers)
    assert reply.ids == [kept] and reply.body["dropped"] == {"withdrawn": 1, "muted": 1}
    assert reply.headers["Content-Type"] == headers.get("Content-Type", "application/json")


@FORMATS
def test_a_bad_entry_is_named_and_its_takedown_holds(server, headers):
    first, second, third = (f"{name}-{len(headers)}" for name in "xyz")
    items = [
        {"id": first, "deleted": True, "embedding": "none"},
        7,
        {"id": second, "deleted": "yes", "rating": math.nan},
        {"id": third},
    ]
    status, receipt, _ = server.post("items", items, headers)
    assert (status, receipt["applied"], [each["index"] for each in receipt["refused"]]) == (422, 2, [0, 1])
    assert "embedding" in receipt["refused"][0]["error"] and receipt["error"].startswith("2 of 4 items")
    assert server.post("rerank", asking(1, first, second, third)).ids == [third]


@pytest.mark.parametrize("value", ["1" + "0" * 30, r'"\ud800"', "1e999", "[" * 300 + "]" * 300])
def test_a_value_that_cannot_be_stored_spoils_only_its_entry(server, value):
    odd, plain = f"odd-{len(value)}", f"plain-{len(value)}"
    body = f'[{{"id": "{odd}", "n": {value}}}, {{"id": "{plain}", "deleted": true}}]'
    status, receipt, _ = server.post("items", body.encode())
    assert status in (200, 422) and [each["index"] for each in receipt["refused"]] in ([], [0])
    assert server.post("rerank", asking(1, odd, plain)).ids == [odd]


def test_a_long_list_is_applied_in_order_and_names_its_first_refusals(server):
    items = [{"id": "flip", "deleted": number % 2 == 1} for number in range(600)]
    _, receipt, _ = server.post("items", [*items, *[{}] * 150])
    assert receipt["applied"] == 600 and [each["index"] for each in receipt["refused"]] == [*range(600, 700)]
    assert server.post("rerank", asking(1, "flip")).ids == []
    assert server.post("items", []).body == {"applied": 0, "ignored": 0, "refused": []}


def test_events_of_an_unknown_type_are_counted_and_no_failure(server):
    before = server.metric("unused_events_total"), server.metric("refused_total", topic="events")
    reply = server.post("events", [{"type": "hover", "user_id": 1}, {"type": "forget", "user_id": 1}])
    assert reply[:2] == (200, {"applied": 1, "ignored": 1, "refused": [], "unknown_types": ["hover"]})
    after = server.metric("unused_events_total") - 1, server.metric("refused_total", topic="events")
    assert after == before


@pytest.mark.parametrize(
    ("name", "body", "headers", "status", "words"),
    [
        ("rerank", b"", {}, 400, "empty"),
        ("rerank", b"{", {}, 400, "not valid JSON"),
        ("rerank", msgpack.packb(asking(1)), {}, 400, "application/msgpack"),
        ("rerank", b"{}", MSGPACK, 400, "looks like JSON"),
        ("rerank", b"plain", {"Content-Encoding": "gzip"}, 400, "ncoding"),
        ("rerank", [], {}, 422, "Expected `object`"),
        ("rerank", {"request_id": 1}, {}, 422, "candidates"),
        ("rerank", asking(1, size=501), MSGPACK, 422, "limit of 500"),
        ("rerank", asking(1, *range(10_001)), {}, 422, "limit of 10,000"),
        ("rerank", asking(1, time="soon"), {}, 422, "`time`"),
        ("rerank", asking(1, deadline=1), {}, 422, "expired"),
        ("events", {"type": "forget", "user_id": 1}, {}, 422, "a list of events"),
        ("items", {"id": "a"}, MSGPACK, 422, "a list of items"),
        ("items", b"", {}, 400, "not valid JSON"),
        ("items", b"[\xff]", {}, 400, "not valid JSON"),
        ("items", b"[" * 100_000, {}, 400, "not valid JSON"),
        ("items", b"\x92\x80", MSGPACK, 400, "not valid MessagePack"),
        ("items", b"[]", MSGPACK, 422, "a list of items"),
        ("events", [1] * 100_001, {}, 413, "limit of 100,000"),
        ("slates", {}, {}, 404, "/v1/rerank"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_4xx_that_names_the_cause(server, name, body, headers, status, words):
    reply = server.post(name, body, headers)
    assert reply.status == status and words in reply.body["error"]


def test_damaged_bodies_never_get_a_5xx(server):
    rng = random.Random(0)
    messages = {
        "rerank": asking("r", "a", "b", user_id="u", context={"k": [1]}, time=5, intents={"t": 1.0}),
        "items": [{"id": "damaged", "topics": {"t": 1}, "embedding": [0.5], "expires_at": "2030-01-01"}],
        "events": [{"type": "mute", "user_id": "damaged", "topic": "t", "until": 2e9}],
    }
    for _ in range(400):
        (name, message), headers = rng.choice(list(messages.items())), rng.choice([{}, MSGPACK])
        body = bytearray(msgpack.packb(message) if headers else json.dumps(message).encode())
        body[rng.randrange(len(body))] = rng.randrange(256)
        assert server.post(name, bytes(body), headers).status < 500, body


@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}])
def test_an_oversized_body_is_refused_before_it_is_sent(server, expect):
    reply = server.call("POST", "/v1/items", None, {"Content-Length": str(10**9), **expect})
    assert reply.status == 413 and "8,388,608" in reply.body["error"]


def test_the_limit_holds_for_chunked_and_compressed_bodies(server):
    zipped = {"Content-Encoding": "gzip"}
    assert server.post("rerank", gzip.compress(json.dumps(asking(1, "z")).encode()), zipped).ids == ["z"]
    assert server.post("rerank", gzip.compress(b" " * 9 * 2**20), zipped).status == 413
    with server.connect() as connection:
        connection.request("POST", "/v1/rerank", iter([b" " * 2**20] * 9))
        assert reply_on(connection).status == 413


def test_each_of_many_callers_gets_its_own_slate(server):
    with ThreadPoolExecutor(32) as pool:
        replies = pool.map(lambda number: server.post("rerank", asking(number, f"own-{number}")), range(200))
    assert [reply.ids for reply in replies] == [[f"own-{number}"] for number in range(200)]
