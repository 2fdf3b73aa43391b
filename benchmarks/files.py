"""CPU to read travel-feed's requests and items from each form of file, and what a mapping adds."""

import csv
import json
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from benchmarks.report import print_heading, print_table, workload_name
from feedrank.formats.files import read_lines
from feedrank.formats.mapping import NO_MAPPING, load_mapping, mapping_of_files
from feedrank.messages import decode_item, decode_request
from tests.workload import ITEMS, REQUESTS, read

MAPPING = "items: {fields: {id: video_id}}\nrequests: {candidate_fields: {id: video_id, score: p}}"


def write(path: Path, rows: list[dict]) -> None:
    if path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(rows), path)
        return
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        elif path.suffix == ".run":
            file.writelines(f"{row['request_id']} Q0 {row['id']} 0 {row['score']} ranker\n" for row in rows)
        else:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
            writer.writeheader()
            writer.writerows(rows)


def microseconds(path: Path, kind: str) -> float:
    decode, times = decode_item if kind == "items" else decode_request, []
    for _ in range(3):
        started = time.process_time()
        count = sum(1 for line in read_lines(path, kind) if decode(line.data, line.format, 2e9))
        times.append((time.process_time() - started) / count * 1e6)
    return min(times)


def main() -> None:
    print_heading(f"CPU µs to read one message of {workload_name()}")
    items, requests, rows = read(ITEMS)[:5000], read(REQUESTS)[:200], []
    long = [
        {"request_id": each["request_id"], "time": each["time"], **c}
        for each in requests
        for c in each["candidates"]
    ]
    their_items = [
        {"video_id" if name == "id" else name: value for name, value in item.items()} for item in items
    ]
    theirs = [
        each | {"candidates": [{"video_id": c["id"], "p": c["score"]} for c in each["candidates"]]}
        for each in requests
    ]
    cases = {
        "an item": ("items", items, "jsonl parquet csv"),
        "an item, mapped": ("items", their_items, "jsonl parquet csv"),
        "a request": ("requests", requests, "jsonl parquet"),
        "a request, mapped": ("requests", theirs, "jsonl parquet"),
        "a request, a row for each candidate": ("requests", long, "jsonl parquet csv run"),
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mapping.yaml").write_text(MAPPING)
        for name, (kind, messages, endings) in cases.items():
            mapping_of_files.set(
                load_mapping(Path(folder, "mapping.yaml")) if "mapped" in name else NO_MAPPING
            )
            cells = dict.fromkeys(("jsonl", "parquet", "csv", "run"), "")
            for ending in endings.split():
                write(path := Path(folder, f"file.{ending}"), messages)
                cells[ending] = f"{microseconds(path, kind):,.0f}"
            rows.append([name, *cells.values()])
    print_table(["message", "JSON Lines", "Parquet", "CSV", "TREC run"], rows)


if __name__ == "__main__":
    main()
