"""CPU for each item and event that a worker reads from Kafka, and for the workload through `Reranker`."""

import json
import time
from collections.abc import Callable
from contextlib import closing

import msgpack

from benchmarks.contenders import RULES, Contender, feedrank_worker
from benchmarks.report import print_heading, print_table, workload_name
from benchmarks.traffic import PARTITIONS, PATIENCE_SECONDS
from feedrank import Reranker
from feedrank.worker import WorkerSettings
from tests import workload
from tests.services import running_kafka
from tests.worker.client import Client, wait_until

ENCODERS = {"msgpack": msgpack.packb, "json": json.dumps}


def worker_row(ours: Contender, client: Client, name: str, format: str, messages: list[dict]) -> list[str]:
    """The worker is paused while they are sent, so that it meets a backlog and has the CPU to itself."""
    topic, key = getattr(client.topics, name), "id" if name == "items" else "user_id"
    producer, headers = ours.traffic.producer, {"content-type": f"application/{format}"}
    # New ids, or the second format would only repeat what the first has stored.
    renamed = [message | {key: f"{message[key]}.{format}"} for message in messages]
    values = list(map(ENCODERS[format], renamed))
    ours.worker.suspend()
    for message, value in zip(renamed, values, strict=True):
        producer.produce(topic, value, message[key], headers=headers)
    producer.flush()
    sent, before = client.count(topic), ours.cpu_seconds()
    ours.worker.resume()
    wait_until(lambda: client.committed(topic) == sent, PATIENCE_SECONDS, pause=0.05)
    if client.count(client.topics.dead_letter):
        raise RuntimeError(f"some {name} were refused")
    spent = (ours.cpu_seconds() - before) / len(messages) * 1e6
    return [f"{name}, {format}", f"{len(messages):,}", *(f"{each:,.0f}" for each in spent)]


def python_row(name: str, messages: list[dict], apply: Callable[[list[dict]], object]) -> list[str]:
    apply(messages[:1])  # loads the kernels
    started = time.process_time()
    apply(messages[1:])
    return [
        name,
        f"{len(messages):,}",
        f"{(time.process_time() - started) / len(messages[1:]) * 1e6:,.0f}",
        "",
    ]


def main() -> None:
    print_heading(f"CPU µs for each message: {workload_name()}")
    inputs = {"items": workload.read(workload.ITEMS), "events": workload.read(workload.EVENTS)}
    with running_kafka() as brokers, feedrank_worker(brokers) as ours:
        settings = WorkerSettings(brokers=brokers, topic_prefix="same", group="same", partitions=PARTITIONS)
        with closing(Client(settings)) as client:
            rows = [
                worker_row(ours, client, name, format, messages)
                for name, messages in inputs.items()
                for format in ENCODERS
            ]
    reranker, requests = Reranker(RULES), workload.read(workload.REQUESTS)
    rows += [
        python_row("Reranker.add_items", inputs["items"], reranker.add_items),
        python_row("Reranker.add_events", inputs["events"], reranker.add_events),
        python_row("Reranker.rerank", requests, lambda some: list(map(reranker.rerank, some))),
    ]
    print_table(["input", "messages", "feedrank µs", "Redis µs"], rows)


if __name__ == "__main__":
    main()
