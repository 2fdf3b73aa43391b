import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from tests.ops.commands import feedrank
from tests.ops.messages import NOW, candidates, write_lines

ITEMS = [{"id": "a", "creator": "José"}, {"id": "b", "creator": "José"}, {"id": "c", "creator": "東京"}]
LINES = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in ITEMS)


def slate_with(name, content=None, requests=None):
    if content is not None:
        Path(name).write_bytes(content)
    Path("rules.yaml").write_text("rules: [{name: cap, type: quota, per: creator, max: 1}]")
    request = {"request_id": 1, "candidates": candidates(a={}, b={}, c={})}
    requests = requests or write_lines(Path("requests.jsonl"), [request])
    result = feedrank("rerank", requests, "--rules", "rules.yaml", "--items", name)
    return "".join(
        item["id"] for item in json.loads(result.stdout or '{"items": []}')["items"]
    ), result.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("items.jsonl", LINES.encode("utf-8-sig")),
        ("items.jsonl", LINES.replace("\n", " \r\n\r\n").encode()),
        ("items.json", LINES.strip().encode()),
        ("ITEMS.JSONL.GZ", gzip.compress(LINES.encode(), mtime=0)),
    ],
    ids=["bom", "crlf and blank lines", "no last line break", "gzip"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(name, content):
    assert slate_with(name, content) == ("ac", "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("items.json", json.dumps(ITEMS, indent=2).encode(), "on each line: convert it with jq -c '.[]'"),
        ("items.json", json.dumps(ITEMS[0], indent=2).encode(), "jq -c '.'"),
        ("items.jsonl", LINES.encode("utf-16"), "not UTF-8"),
        ("items.csv", b"id;creator\na;ann\n", "separated by semicolons"),
        ("items.csv", b"id\tcreator\na\tann\n", "separated by tabs"),
        ("items.csv", "id,creator\na,José\n".encode("cp1252"), "not UTF-8"),
        ("items.csv", b"id,creator,id\na,b,c\n", "two columns"),
        ("items.xlsx", b"PK", "export it as CSV"),
        ("items.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:-12], "ended before"),
        ("items.parquet", LINES.encode(), "not a parquet file"),
    ],
    ids=[
        "array",
        "indented",
        "utf-16",
        "semicolons",
        "tabs",
        "cp1252",
        "twice",
        "workbook",
        "cut gzip",
        "not parquet",
    ],
)
def test_a_file_in_another_form_gets_one_line_that_names_the_cause(name, content, cause):
    slate, error = slate_with(name, content)
    assert (slate, error.count("\n")) == ("", 1)
    assert error.startswith(f"{name}: ")
    assert cause in error


def test_a_broken_first_line_costs_only_that_line():
    slate, error = slate_with("items.jsonl", b"{\n" + LINES.encode())
    assert slate == "ac"
    assert error.startswith("items.jsonl:1: not valid JSON")


def test_an_empty_cell_in_parquet_hides_nothing_that_is_known():
    rows = [*ITEMS, {"id": "b", "creator": None}]
    parquet.write_table(pyarrow.Table.from_pylist(rows), "items.parquet")
    sent = candidates(a={"creator": None}, b={"creator": None}, c={"creator": "bo"})
    request = {"request_id": 1, "time": datetime.fromtimestamp(NOW, UTC), "candidates": sent}
    parquet.write_table(pyarrow.Table.from_pylist([request]), "requests.parquet")
    assert slate_with("items.parquet", requests="requests.parquet") == ("ac", "")
