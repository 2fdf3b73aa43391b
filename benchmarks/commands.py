"""Seconds on the clock and peak memory for each command, on the workload and on ten times as much of it."""

import gzip
import json
import subprocess
import sys
import time
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.contenders import FEEDRANK, RULES
from benchmarks.report import print_heading, print_table, workload_name
from feedrank import sample
from tests import workload
from tests.services import running_redis

SCALES = (1, 10)
ID_FIELDS = ("id", "creator", "item_id", "user_id", "session_id", "request_id", "relevant")
# A process starts with its parent's peak memory, so a small one stands in between.
MEASURING = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(*arguments: object, **variables: str) -> Cost:
    command, started = [sys.executable, "-c", MEASURING, FEEDRANK, *arguments], time.perf_counter()
    peak = subprocess.run(command, check=True, capture_output=True, env=environ | variables).stdout
    return Cost(time.perf_counter() - started, int(peak) * 1024 / 1e6)  # Linux counts in KiB


def renamed(value: object, suffix: str) -> object:
    if isinstance(value, dict):
        return value | {
            key: renamed(value[key], suffix) for key in (*ID_FIELDS, "candidates") if key in value
        }
    if isinstance(value, list):
        return [renamed(each, suffix) for each in value]
    return value and f"{value}{suffix}"


def multiplied(path: Path, scale: int, folder: str) -> Path:
    """Copies that share no item, user or creator, still in the order of time."""
    with gzip.open(target := Path(folder, path.name), "wt", compresslevel=1) as out:
        for message in workload.read(path):
            for copy in range(scale):
                print(json.dumps(renamed(message, f".{copy}"), separators=(",", ":")), file=out)
    return target


def costs_at(scale: int) -> dict[str, Cost]:
    with running_redis() as url, TemporaryDirectory() as folder:
        files = workload.ITEMS, workload.EVENTS, workload.REQUESTS, workload.TRUTH
        items, events, requests, truth = (multiplied(path, scale, folder) for path in files)
        replay = (requests, "--rules", RULES, "--items", items, "--events", events)
        last_request = workload.read(workload.REQUESTS)[-1]["request_id"] + ".0"
        costs = {
            "rules check": cost_of("rules", "check", RULES),
            "load --items": cost_of("load", "--redis-url", url, "--items", items),
            "load --events": cost_of("load", "--redis-url", url, "--events", events),
            "rerank": cost_of("rerank", *replay),
            "explain, the last request": cost_of("explain", *replay, "--request", last_request),
            "evaluate": cost_of("evaluate", *replay, "--truth", truth),
        }
        if workload.DIRECTORY != sample.DIRECTORY:  # which has too few users to tune on
            costs["tune"] = cost_of("tune", *replay, "--truth", truth, "--output", f"{folder}/tuned.yaml")
        return costs


def main() -> None:
    print_heading(f"Commands: {workload_name()}")
    cost_of("compile")
    costs = [costs_at(scale) for scale in SCALES]
    print_table(
        ["feedrank", *(f"{unit} at {scale}x" for unit in ("seconds", "MB") for scale in SCALES)],
        [
            [name, *(f"{c[name].seconds:,.1f}" for c in costs), *(f"{c[name].megabytes:,.0f}" for c in costs)]
            for name in costs[0]
        ],
    )


if __name__ == "__main__":
    main()
