"""The same data in every form that is read gives the same slates."""

import csv
import gzip
import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from feedrank import Reranker
from feedrank.rules import parse_rules
from tests.ops.commands import feedrank
from tests.ops.messages import NOW, write_lines

RULES = """
size: 3
diversity: mmr
freshness: {boost: 1, half_life: 1h}
novelty: {seen: {penalty: 0.9}}
rules:
  - {name: cap, type: quota, per: creator, max: 1}
  - {name: sport, type: exclude, where: {topics: sport, price: {gt: 5}}, when: {country: NO}}
"""
ITEMS = [
    {"id": f"00{n}", "creator": f"c{n % 5}", "topics": ["news", "sport"][: 1 + n % 2], "price": n + 0.5}
    | {"published_at": NOW - 900 * n, "embedding": [1.0, n % 3, 0.0, n % 2]}
    for n in range(9)
]
EVENTS = [{"type": "click", "user_id": "u0", "item_id": "002", "time": NOW - 60}]
REQUESTS = [
    {"request_id": f"r{n}", "user_id": f"u{n}", "time": NOW, "context": {"country": country}}
    | {
        "candidates": [
            {"id": item["id"], "score": 1 + (rank * 5 + n) % 9 / 4} for rank, item in enumerate(ITEMS)
        ]
    }
    for n, country in enumerate(("NO", "SE", "NO"))
]
HEADS = [{name: value for name, value in each.items() if name != "candidates"} for each in REQUESTS]
# As a shuffle leaves them: no request's rows are together.
LONG = [
    head | each["candidates"][rank] for rank in range(9) for head, each in zip(HEADS, REQUESTS, strict=True)
]


def rerank(requests=None, items=None, events=None, mapping=None, *flags):
    Path("rules.yaml").write_text(RULES)
    files = [
        each or write_lines(Path(f"{name}.jsonl"), rows)
        for each, name, rows in ((requests, "r", REQUESTS), (items, "i", ITEMS), (events, "e", EVENTS))
    ]
    if mapping:
        Path("mapping.yaml").write_text(mapping)
        flags += ("--mapping", "mapping.yaml")
    return feedrank(
        "rerank", files[0], "--items", files[1], "--events", files[2], "--rules", "rules.yaml", *flags
    )


def assert_as_usual(result):
    reranker = Reranker(parse_rules(RULES), ITEMS, EVENTS)
    assert (result.exit_code, result.stderr) == (0, "")
    assert list(map(json.loads, result.stdout.splitlines())) == json.loads(
        json.dumps(list(map(reranker.rerank, REQUESTS)))
    )


def table(name, rows, spell=json.dumps, **dialect):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if name.endswith(".gz") else open)(name, "wt", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(
            {k: spell(v) if isinstance(v, list | dict) else v for k, v in row.items()} for row in rows
        )
    return name


def in_parquet(name, rows, schema=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.Table.from_pylist(rows, schema), name, **options)
    return name


def as_columns(request):
    return {name: [each[name] for each in request["candidates"]] for name in ("id", "score")}


@pytest.mark.parametrize(
    "write",
    [
        lambda: table("r.csv", LONG),
        lambda: table("r.tsv.gz", LONG, repr, delimiter="\t"),
        lambda: table(
            "r.csv", [{"": n} | {k.upper(): v for k, v in row.items()} for n, row in enumerate(LONG)]
        ),
        lambda: table("r.csv", REQUESTS),
        lambda: write_lines(Path("long.jsonl"), LONG),
        lambda: write_lines(Path("c.jsonl"), [each | {"candidates": as_columns(each)} for each in REQUESTS]),
        lambda: in_parquet("r.parquet", LONG),
        lambda: in_parquet("r.parquet", REQUESTS),
        lambda: in_parquet(
            "r.parquet", [head | as_columns(each) for head, each in zip(HEADS, REQUESTS, strict=True)]
        ),
    ],
)
def test_requests(write):
    assert_as_usual(rerank(write()))


@pytest.mark.parametrize(
    "spell",
    [json.dumps, repr, lambda v: repr(v).replace(",", ""), lambda v: "{" + ",".join(map(str, v)) + "}"],
    ids=["json", "python", "numpy", "postgres"],
)
def test_lists_in_cells(spell):
    assert_as_usual(rerank(None, table("i.csv", ITEMS, spell), table("e.csv", EVENTS)))


def test_headings_as_people_write_them():
    rows = [{name.replace("_", " ").title(): value for name, value in item.items()} for item in ITEMS]
    assert_as_usual(rerank(None, table("i.csv", rows)))


def test_a_folder_as_spark_writes_it():
    vector = pa.struct(
        {
            "type": pa.int8(),
            "size": pa.int32(),
            "indices": pa.list_(pa.int32()),
            "values": pa.list_(pa.float64()),
        }
    )
    schema = pa.schema(
        {"id": pa.string(), "topics": pa.map_(pa.string(), pa.float64()), "price": pa.decimal128(6, 2)}
        | {"published_at": pa.timestamp("ns"), "embedding": vector}
    )
    for number, item in enumerate(ITEMS):
        indices = [at for at, value in enumerate(item["embedding"]) if value]
        sparse = {
            "type": 0,
            "size": 4,
            "indices": indices,
            "values": [item["embedding"][at] for at in indices],
        }
        row = item | {"topics": dict.fromkeys(item["topics"], 1.0), "price": Decimal(item["price"])}
        row |= {
            "published_at": item["published_at"] * 10**9 + 1,
            "embedding": sparse if number % 2 else {"type": 1, "values": item["embedding"]},
        }
        in_parquet(
            f"items/creator={item['creator']}/part-{number}.parquet",
            [row],
            schema,
            use_deprecated_int96_timestamps=True,
        )
    for marker in ("_SUCCESS", ".part-0.crc"):
        Path("items", marker).write_bytes(b"crc")
    assert_as_usual(rerank(None, "items"))


MAPPING = """
timezone: Europe/Oslo
items: {fields: {id: video_id, creator: author.id}, lists: {topics: "|"}}
events: {fields: {type: action, item_id: video_id}, types: {view: click, scroll: ignore}}
requests:
  fields: {candidates: results, context.country: geo}
  candidate_fields: {id: video_id, score: p}
"""


def their_files():
    items = [
        item
        | {
            "id": n,
            "video_id": item["id"],
            "creator": None,
            "author": {"id": item["creator"]},
            "topics": "|".join(item["topics"]),
        }
        for n, item in enumerate(ITEMS)
    ]
    local = datetime.fromtimestamp(NOW - 60 + 3600, UTC).strftime("%Y-%m-%d %H:%M:%S")
    events = [
        {"action": action, "user_id": "u0", "video_id": "002", "time": local} for action in ("VIEW", "scroll")
    ]
    requests = [
        head
        | {
            "context": None,
            "geo": head["context"]["country"],
            "results": [{"id": 1, "video_id": c["id"], "p": c["score"]} for c in each["candidates"]],
        }
        for head, each in zip(HEADS, REQUESTS, strict=True)
    ]
    return requests, items, events


@pytest.mark.parametrize(
    "write",
    [
        lambda n, rows: write_lines(Path(f"{n}.jsonl"), rows),
        lambda n, rows: table(f"{n}.csv", rows),
        lambda n, rows: in_parquet(f"{n}.parquet", rows),
    ],
)
def test_a_mapping_holds_for_each_format(write):
    assert_as_usual(rerank(*(write(n, rows) for n, rows in enumerate(their_files())), MAPPING))


def test_files_in_our_names_pass_through_a_mapping():
    assert_as_usual(rerank(None, None, None, MAPPING))


@pytest.mark.parametrize(
    ("which", "rows", "advice"),
    [
        (1, [{"video_id": 1, "title": "a"}] * 3, "items: {fields: {id: video_id}}"),
        (
            2,
            [{"action": "click", "viewer_id": 1, "sku": 2, "ts": NOW}] * 3,
            "events: {fields: {type: action, user_id: viewer_id, item_id: sku, time: ts}}",
        ),
        (
            0,
            [{"qid": 1, "doc_id": 2, "p": 0.5}] * 3,
            "requests: {fields: {request_id: qid}, candidate_fields: {id: doc_id, score: p}}",
        ),
        (
            0,
            [{"request_id": 1, "recs": [{"sku": 2, "p": 0.5}]}] * 3,
            "requests: {fields: {candidates: recs}, candidate_fields: {id: sku, score: p}}",
        ),
        (2, [EVENTS[0] | {"time": "2023-01-01 10:00:00"}] * 3, "timezone: UTC"),
    ],
)
@pytest.mark.parametrize(
    "write", [lambda rows: table("x.csv", rows), lambda rows: write_lines(Path("x.jsonl"), rows)]
)
def test_a_file_in_other_names_gets_one_error_with_a_mapping_that_works(which, rows, advice, write):
    files = [write(rows) if at == which else None for at in range(3)]
    result = rerank(*files)
    assert result.exit_code == 1 and result.stderr.count("x.") == 1 and advice in result.stderr
    assert rerank(*files, advice).exit_code == 0


def test_a_ragged_row_costs_only_itself_and_unknown_events_are_counted():
    with Path(table("i.csv", ITEMS)).open("a") as file:
        file.write("x,too few\n\n,,,,,\n")
    events = write_lines(Path("e2.jsonl"), EVENTS + [EVENTS[0] | {"type": "hover"}] * 70)
    result = rerank(None, "i.csv", events)
    assert "i.csv:11: 2 cells where the heading has 6" in result.stderr and "1 refused" in result.stderr
    assert "unknown types: hover (70)" in result.stderr and result.stdout == rerank().stdout


def test_slates_can_be_written_as_parquet_and_as_a_run():
    expected = [[item["id"] for item in json.loads(line)["items"]] for line in rerank().stdout.splitlines()]
    for name in ("o.parquet", "o.run", "o.jsonl.gz"):
        assert rerank(None, None, None, None, "--output", name).exit_code == 0
    assert [
        [item["id"] for item in row["items"]] for row in parquet.read_table("o.parquet").to_pylist()
    ] == expected
    assert Path("o.run").read_text().splitlines()[:2] == [
        f"r0 Q0 {expected[0][n]} {n + 1} {3 - n} feedrank" for n in range(2)
    ]
    assert gzip.decompress(Path("o.jsonl.gz").read_bytes()).decode() == rerank().stdout
    assert rerank(None, None, None, None, "--output", "r.jsonl").exit_code == 2


def test_a_run_is_ordered_as_trec_eval_orders_it():
    Path("a.run").write_text("7 Q0 low 1 -3 t\n8 Q0 x 1 1 t\n7\tQ0 a 2 -1.5 t\r\n7 Q0 b 3 -1.5 t\n")
    slates = map(json.loads, feedrank("rerank", "a.run").stdout.splitlines())
    assert [(each["request_id"], [item["id"] for item in each["items"]]) for each in slates] == [
        ("7", ["b", "a", "low"]),
        ("8", ["x"]),
    ]
