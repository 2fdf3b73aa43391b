import gzip
import json
import time
import uuid

import pyarrow
import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from feedrank.cli import app
from feedrank.messages import decode_request, pack
from feedrank.rules import load_rules
from feedrank.service import Service
from feedrank.state.redis import RedisStore
from tests.engine.feed import NOW, ids, ranked
from tests.state.scenario import feedrank, json_lines

REQUESTS = [
    {"request_id": n, "user_id": f"u{n}", "time": NOW, "candidates": ranked("a", "b", "c")} for n in range(2)
]


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


@pytest.fixture
def file(tmp_path):
    def write(content, suffix=".jsonl"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def slates(result):
    return ["".join(ids(json.loads(line))) for line in result.stdout.splitlines()]


def test_every_form_of_file_gives_the_same_slates(file):
    text, parquet = lines(*REQUESTS), file(b"", ".parquet")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(REQUESTS), parquet)
    expected = run("rerank", file(text))
    assert (expected.exit_code, slates(expected), expected.stderr) == (0, ["abc", "abc"], "")
    from_windows = "\ufeff" + text.replace("\n", "\r\n\r\n").rstrip()
    for path in (parquet, file(gzip.compress(text.encode()), ".jsonl.gz"), file(from_windows)):
        assert run("rerank", path).stdout == expected.stdout
    assert run("rerank", "-", input=text).stdout == expected.stdout


def test_a_null_in_parquet_does_not_clear_a_field(file):
    items = file(b"", ".parquet")
    pyarrow.parquet.write_table(pyarrow.table({"id": ["a", "a"], "nsfw": [True, None]}), items)
    rules = file(
        "version: 1\nrules: [{name: n, type: exclude, where: {nsfw: true}, if_missing: skip}]", ".yaml"
    )
    assert slates(run("rerank", file(lines(REQUESTS[0])), "--items", items, "--rules", rules)) == ["bc"]


def test_an_event_counts_from_its_time_on_whatever_the_order_of_the_files(file):
    requests = [REQUESTS[0] | {"request_id": n, "time": NOW + n} for n in (20, 0, 10)]
    dismissals = [{"item_id": "b", "time": NOW + 11}, {"item_id": "a", "time": NOW + 10}, {"item_id": "c"}]
    events = file(lines(*({"type": "dismiss", "user_id": "u0"} | each for each in dismissals)))
    assert slates(run("rerank", file(lines(*requests)), "--events", events)) == ["", "ab", "b"]


def test_a_deadline_is_judged_at_the_requests_own_time(file):
    requests = [REQUESTS[0] | {"deadline": NOW + 1}, REQUESTS[1] | {"deadline": NOW - 1}]
    assert [
        json.loads(line).get("error") for line in run("rerank", file(lines(*requests))).stdout.splitlines()
    ] == [None, "expired"]


def test_a_bad_line_is_answered_in_place_and_the_rest_are_served(file):
    path = file(
        lines(REQUESTS[0]) + "not json\n" + "x" * 9_000_000 + "\n" + lines({"request_id": "r"}, REQUESTS[1])
    )
    result = run("rerank", path, "--items", file(lines({"id": "a", "deleted": True}, {"no": "id"})))
    assert (result.exit_code, slates(result)) == (1, ["bc", "", "", "", "bc"])
    assert json.loads(result.stdout.splitlines()[3])["request_id"] == "r"
    for expected in (
        f"{path}:2: not valid JSON",
        f"{path}:3: ",
        "limit of 8,388,608",
        f"{path}:4: ",
        "`candidates`",
        "4 refused",
    ):
        assert expected in result.stderr


@pytest.mark.parametrize(
    ("content", "suffix"), [(b"plain", ".gz"), (gzip.compress(b"{}" * 99)[:20], ".gz"), (b"x", ".parquet")]
)
def test_a_broken_file_gets_one_line(file, content, suffix):
    result = run("rerank", path := file(content, suffix))
    assert result.exit_code == 1 and result.stderr.startswith(f"{path}: ") and result.stderr.count("\n") == 1


def test_wrong_usage_exits_2(file):
    for arguments in (("rerank", "missing.jsonl"), ("rerank", "-", "--items", "-"), ("load",)):
        assert run(*arguments).exit_code == 2


def test_load_fills_redis(file, redis_url):
    gone, muted, kept, user = (uuid.uuid4().hex for _ in range(4))
    items = file(lines({"id": gone, "deleted": True}, {"id": muted, "creator": "m"}))
    events = file(lines({"type": "mute", "user_id": user, "creator": "m"}))
    result = run("load", "--items", items, "--events", events, env={"FEEDRANK_REDIS_URL": redis_url})
    assert (result.exit_code, result.stdout) == (0, "loaded 2 items\nloaded 1 events\n")
    request = decode_request(
        pack({"request_id": 1, "user_id": user, "candidates": ranked(gone, muted, kept)}), "msgpack", NOW
    )
    (answer,) = Service(RedisStore(redis_url), load_rules(None)).rerank([request])
    assert [item.id for item in answer.result.slate.items] == [kept]


def test_events_dated_ahead_count_from_their_receipt(tmp_path):
    ahead = {"user_id": "u", "time": time.time() + 10**8}
    events = [{"type": "forget", **ahead}, {"type": "dismiss", "item_id": "a", **ahead}]
    request = {"request_id": 1, "user_id": "u", "candidates": [{"id": name, "score": 1} for name in "ab"]}
    requests, events = json_lines(tmp_path / "requests", [request]), json_lines(tmp_path / "events", events)
    assert ids(json.loads(feedrank("rerank", requests, "--events", events).stdout)) == ["b"]
