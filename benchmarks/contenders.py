"""Starts each build under test, with its own topics and its own Redis, and reads the CPU that they use."""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks import obvious
from benchmarks.traffic import PARTITIONS, Traffic
from tests import workload
from tests.services import RedisServer

RULES = Path(__file__).with_name("rules.yaml")
FEEDRANK = Path(sys.executable).with_name("feedrank")
TOPICS = ("candidates", "slates", "events", "items", "dead-letter")
# Twice through the full workload, which fills every cache.
WARM_UP_REQUESTS = 2000


@dataclass
class Contender:
    name: str
    traffic: Traffic
    worker: psutil.Process
    redis: psutil.Process

    def cpu_seconds(self) -> np.ndarray:
        """User and system time so far, over all threads: the worker's, then Redis's."""
        times = [process.cpu_times() for process in (self.worker, self.redis)]
        return np.array([spent.user + spent.system for spent in times])

    def check_answers(self) -> None:
        """Raises unless every answer is a full slate within the creator cap, with no repeat in a session."""
        creators = {item["id"]: item.get("creator") for item in workload.read(workload.ITEMS)}
        shown: dict[str, set[str]] = {}
        for answer in self.traffic.answers.values():
            ids = {item.id for item in answer.items}
            earlier = shown.setdefault(self.traffic.sessions[answer.request_id], set())
            counts = Counter(creators[item] for item in ids if creators[item] is not None)
            if len(ids) != obvious.SIZE or ids & earlier or max(counts.values()) > obvious.CREATOR_CAP:
                raise RuntimeError(f"{self.name} gave a short slate, a repeat or a broken cap: {answer}")
            earlier |= ids


def create_topics(brokers: str, prefix: str) -> None:
    admin = AdminClient({"bootstrap.servers": brokers})
    for creation in admin.create_topics(
        [NewTopic(f"{prefix}.{name}", PARTITIONS) for name in TOPICS]
    ).values():
        creation.result()


@contextmanager
def obvious_build(brokers: str) -> Iterator[Contender]:
    with _own_redis() as redis:
        arguments = [brokers, redis.url, "obvious", workload.ITEMS, workload.EVENTS, redis.folder]
        command = [sys.executable, "-m", "benchmarks.obvious", *arguments]
        yield from _serving("the obvious build", command, brokers, "obvious", redis)


@contextmanager
def feedrank_worker(
    brokers: str, rules: Path | None = RULES, program: Path = FEEDRANK, name: str = ""
) -> Iterator[Contender]:
    """With `rules=None` the packaged default applies."""
    name, prefix = (
        (name, name) if name else ("feedrank", "same") if rules else ("feedrank, default rules", "default")
    )
    if program == FEEDRANK:  # or it would compile the other methods while it is timed
        subprocess.run([program, "compile"], check=True, capture_output=True)
    with _own_redis() as redis:
        files = ["--items", workload.ITEMS, "--events", workload.EVENTS]
        subprocess.run([program, "load", "--redis-url", redis.url, *files], check=True, stdout=sys.stderr)
        command = [program, "worker", "--brokers", brokers, "--redis-url", redis.url]
        command += ["--topic-prefix", prefix, "--group", prefix]
        yield from _serving(name, command + (["--rules", rules] if rules else []), brokers, prefix, redis)


@contextmanager
def _own_redis() -> Iterator[RedisServer]:
    # Never a container, whose CPU psutil cannot always see.
    with TemporaryDirectory() as folder, RedisServer(folder) as server:
        yield server


def _serving(name: str, command: list, brokers: str, prefix: str, redis: RedisServer) -> Iterator[Contender]:
    create_topics(brokers, prefix)
    with ExitStack() as stack:
        worker = stack.enter_context(psutil.Popen(command, stdout=subprocess.DEVNULL))
        stack.callback(worker.kill)
        traffic = stack.enter_context(closing(Traffic(brokers, f"{prefix}.candidates", f"{prefix}.slates")))
        traffic.saturate(WARM_UP_REQUESTS)
        contender = Contender(name, traffic, worker, psutil.Process(redis.process.pid))
        yield contender
        contender.check_answers()
