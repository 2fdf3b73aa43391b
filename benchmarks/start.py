"""Seconds from a worker's start to its first answer, with and without compiled kernels.

`python -m benchmarks.start OTHER` also times the first run of another installation's `feedrank` command.
"""

import os
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import traffic
from benchmarks.commands import cost_of
from benchmarks.contenders import FEEDRANK, create_topics
from benchmarks.report import print_heading, print_table, workload_name
from feedrank.rules.loader import default_text
from tests import workload
from tests.services import running_kafka, running_redis
from tests.worker.client import wait_until

COMPILE_SECONDS = 900


@contextmanager
def first_answer(brokers: str, folder: Path, program: Path = FEEDRANK) -> Iterator[float]:
    """Yields while the worker runs. Its kernels, rules and log are in `folder`."""
    prefix = uuid.uuid4().hex
    create_topics(brokers, prefix)
    (rules := folder / "rules.yaml").write_text(default_text())
    with (
        running_redis() as url,
        closing(traffic.Traffic(brokers, f"{prefix}.candidates", f"{prefix}.slates")) as caller,
        (folder / "log").open("w") as log,
    ):
        files = ["--items", workload.ITEMS, "--events", workload.EVENTS]
        subprocess.run([program, "load", "--redis-url", url, *files], check=True, capture_output=True)
        next(caller.requests)  # reads the workload
        command = [program, "worker", "--brokers", brokers, "--redis-url", url, "--topic-prefix", prefix]
        command += ["--group", prefix, *(["--rules", rules] if program == FEEDRANK else [])]
        started = time.perf_counter()
        with subprocess.Popen(
            command, stderr=log, env=os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        ) as worker:
            try:
                caller.saturate(1)
                yield time.perf_counter() - started
            finally:
                worker.kill()


def switch_to(method: str, folder: Path) -> float:
    rules, log = folder / "rules.yaml", folder / "log"
    before, started = log.read_text().count("using rules"), time.perf_counter()
    rules.write_text(default_text().replace("method: mmr", f"method: {method}"))
    wait_until(lambda: log.read_text().count("using rules") > before)
    return time.perf_counter() - started


def main(others: list[Path]) -> None:
    print_heading(f"A worker's start: {workload_name()}")
    traffic.PATIENCE_SECONDS, times, warm = COMPILE_SECONDS, {}, []
    with running_kafka() as brokers, TemporaryDirectory() as own, TemporaryDirectory() as theirs:
        with first_answer(brokers, folder := Path(own)) as seconds:
            times["to its first answer, with nothing compiled"] = seconds
        for other in others:
            with first_answer(brokers, Path(theirs), other) as seconds:
                times["the same, for the other installation"] = seconds
        times["then `compile`, for every other method"] = cost_of("compile", NUMBA_CACHE_DIR=own).seconds
        switches = []
        for method in ("dpp", "xquad", "facility"):
            with first_answer(brokers, folder) as seconds:
                warm.append(seconds)
                switches.append(switch_to(method, folder))
        times["to its first answer after that (median of 3)"] = statistics.median(warm)
        times["from saving rules with another method until they are live (worst of 3)"] = max(switches)
    print_table(["worker", "seconds"], [[name, f"{spent:.1f}"] for name, spent in times.items()])


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
