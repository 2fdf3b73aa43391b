"""A worker's CPU for each message in each format, and what a mapping adds to it."""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgpack
import numpy as np
import psutil

from benchmarks.report import print_heading, print_table, workload_name
from tests import workload
from tests.services import RedisServer, running_kafka
from tests.services.stand_in_registry import StandInRegistry
from tests.worker.client import JSON, Client, wait_until
from tests.worker.conftest import fresh_settings
from tests.worker.process import worker_process
from tests.worker.schemas.writers import Writers

TARGET = 1.2
# Of each round: enough to dwarf the 10 ms tick of the CPU clock.
COUNTS = {"items": 10_000, "events": 20_000, "candidates": 2000}
SCHEMAS = {"items": "item", "events": "event", "candidates": "request"}
MAPPING = """
items: {envelope: debezium, fields: {id: video_id, creator: author.id}}
events: {fields: {type: action, item_id: video_id}, types: {view: impression}}
requests: {fields: {request_id: rid, candidates: results}, candidate_fields: {id: video_id, score: p}}
"""
ITEM_FIELDS = ("id", "creator", "topics", "embedding", "published_at")


class Form(NamedTuple):
    name: str
    worker: str
    encode: Callable[[dict], bytes | str]
    headers: tuple = ()
    beside: str = "msgpack"


def renamed(message: dict, **names: str) -> dict:
    return {names.get(name, name): value for name, value in message.items()}


def as_theirs(topic: str, message: dict) -> dict:
    if topic == "items":
        row = renamed(message, id="video_id")
        row["author"] = {"id": row.pop("creator", None)}
        return {"before": None, "after": row, "op": "u"}
    if topic == "events":
        action = "view" if message["type"] == "impression" else message["type"]
        return renamed(message | {"type": action}, type="action", item_id="video_id")
    results = [renamed(each, id="video_id", score="p") for each in message["candidates"]]
    return renamed(message | {"candidates": results}, request_id="rid", candidates="results")


def for_our_schema(topic: str, message: dict, read_time: Callable[[str], object]) -> dict:
    message = message | {
        name: read_time(message[name]) for name in ("time", "published_at") if name in message
    }
    if topic != "items":
        return message
    others = {name: value for name, value in message.items() if name not in ITEM_FIELDS}
    return {name: message[name] for name in ITEM_FIELDS if name in message} | {"attributes": others}


def forms_of(topic: str, writers: Writers) -> list[Form]:
    avro, protobuf = writers.avro_writer(SCHEMAS[topic]), writers.protobuf_writer(SCHEMAS[topic])
    return [
        Form("msgpack", "plain", msgpack.packb),
        Form("msgpack, mapped", "mapped", lambda each: msgpack.packb(as_theirs(topic, each))),
        Form("json", "plain", json.dumps, tuple(JSON)),
        Form("json, mapped", "mapped", lambda each: json.dumps(as_theirs(topic, each)), tuple(JSON), "json"),
        Form("avro", "registry", lambda each: avro(for_our_schema(topic, each, datetime.fromisoformat))),
        Form("protobuf", "registry", lambda each: protobuf(for_our_schema(topic, each, str))),
    ]


def fresh(topic: str, messages: list[dict], count: int, turn: int) -> Iterator[dict]:
    """With new ids, so that none is a repeat. The first turn's items keep theirs, and fill the catalogue."""
    fields = {"items": ["id"], "events": ["user_id"], "candidates": ["request_id", "session_id"]}[topic]
    for number, message in enumerate(islice(cycle(messages), count)):
        suffix = f".{turn}.{number // len(messages)}".removesuffix(".0.0")
        yield message | {name: message[name] + suffix for name in fields}


@contextmanager
def started(brokers: str, folder: Path, *flags: str) -> Iterator[tuple[Client, psutil.Process]]:
    settings = fresh_settings(brokers)
    flags = (*flags, "--create-topics", "--session-timeout", "60")
    with (
        RedisServer(folder) as redis,
        worker_process(settings, redis.url, folder, *flags) as process,
        closing(Client(settings)) as client,
    ):
        yield client, psutil.Process(process.pid)


def measure(client: Client, worker: psutil.Process, topic: str, form: Form, messages: list[dict]) -> float:
    """µs for each. The worker is paused while they are sent, so that it has the CPU to itself."""
    name, key = getattr(client.topics, topic), "id" if topic == "items" else "user_id"
    records = [(form.encode(each), {"key": each[key], "headers": list(form.headers)}) for each in messages]
    worker.suspend()
    client.send_each(name, records)
    sent, before = client.count(name), sum(worker.cpu_times()[:2])
    worker.resume()
    wait_until(lambda: client.committed(name) == sent, 300, pause=0.05)
    spent = sum(worker.cpu_times()[:2]) - before
    if client.count(client.topics.dead_letter):
        raise RuntimeError(f"{topic} as {form.name}: {client.dead_letters(1)[0].note('error')}")
    return spent / len(messages) * 1e6


def row(topic: str, form: Form, costs: dict[str, list[float]]) -> list[str]:
    ratio = np.median(np.divide(costs[form.name], costs[form.beside]))
    verdict = ("met" if ratio <= TARGET else "missed") if form.worker == "mapped" else ""
    return [
        f"{topic}, {form.name}",
        f"{np.median(costs[form.name]):,.0f}",
        f"{ratio:.2f}x {form.beside}",
        verdict,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the number of messages in a round")
    options = parser.parse_args()
    print_heading(
        f"Worker CPU for each message, by format: {workload_name()}, median of {options.rounds} rounds"
    )
    files, rows = {"items": workload.ITEMS, "events": workload.EVENTS, "candidates": workload.REQUESTS}, []
    with ExitStack() as stack:
        brokers, registry = stack.enter_context(running_kafka()), stack.enter_context(StandInRegistry())
        folder = Path(stack.enter_context(TemporaryDirectory()))
        writers = stack.enter_context(closing(Writers(registry.url)))
        (mapping := folder / "mapping.yaml").write_text(MAPPING)
        flags = {
            "plain": [],
            "mapped": ["--mapping", mapping],
            "registry": ["--schema-registry", registry.url],
        }
        workers = {name: stack.enter_context(started(brokers, folder / name, *flags[name])) for name in flags}
        for topic, path in files.items():
            given, forms, count = (
                workload.read(path),
                forms_of(topic, writers),
                round(COUNTS[topic] * options.scale),
            )
            costs: dict[str, list[float]] = {form.name: [] for form in forms}
            # In turns, so that a change in the machine's speed reaches every form. Round 0 fills the caches.
            for lap in range(options.rounds + 1):
                for number, form in enumerate(forms):
                    turn = 0 if lap == 0 and topic == "items" else lap * len(forms) + number
                    messages = list(fresh(topic, given, count, turn))
                    cost = measure(*workers[form.worker], topic, form, messages)
                    costs[form.name] += [cost] if lap else []
            rows += [row(topic, form, costs) for form in forms]
    print_table(["input", "worker µs", "ratio", f"at most {TARGET}x"], rows)


if __name__ == "__main__":
    main()
