"""Seconds from a worker's start to its first answer, with and without compiled kernels."""

import os
import statistics
import subprocess
import time
import uuid
from contextlib import closing
from tempfile import TemporaryDirectory

from benchmarks.commands import cost_of
from benchmarks.contenders import FEEDRANK, create_topics
from benchmarks.report import print_heading, print_table, workload_name
from benchmarks.traffic import Traffic
from tests import workload
from tests.services import running_kafka, running_redis


def first_answer(brokers: str, redis_url: str, **variables: str) -> float:
    prefix = uuid.uuid4().hex
    create_topics(brokers, prefix)
    command = [FEEDRANK, "worker", "--brokers", brokers, "--redis-url", redis_url, "--topic-prefix", prefix]
    with closing(Traffic(brokers, f"{prefix}.candidates", f"{prefix}.slates")) as traffic:
        next(traffic.requests)  # reads the workload
        started = time.perf_counter()
        with subprocess.Popen(
            [*command, "--group", prefix], stderr=subprocess.DEVNULL, env=os.environ | variables
        ) as worker:
            try:
                traffic.saturate(1)
                return time.perf_counter() - started
            finally:
                worker.kill()


def main() -> None:
    print_heading(f"A worker's start: {workload_name()}")
    with running_kafka() as brokers, running_redis() as url, TemporaryDirectory() as folder:
        cost_of("load", "--redis-url", url, "--items", workload.ITEMS, "--events", workload.EVENTS)
        times = {
            "to its first answer, with nothing compiled": first_answer(brokers, url, NUMBA_CACHE_DIR=folder),
            "then `compile`, for every other method": cost_of("compile", NUMBA_CACHE_DIR=folder).seconds,
            "to its first answer after that (median of 5)": statistics.median(
                first_answer(brokers, url, NUMBA_CACHE_DIR=folder) for _ in range(5)
            ),
        }
    print_table(["worker", "seconds"], [[name, f"{spent:.1f}"] for name, spent in times.items()])


if __name__ == "__main__":
    main()
