"""One run: load, faults one after another, and the closing requests."""

import math
import subprocess
import sys

from tests.chaos.faults import FAULTS, join_before_the_first_commit
from tests.chaos.traffic import REQUESTS_PER_ROUND, Stream

# About how long a fault and its recovery take, so that the load is spread over the run.
SECONDS_PER_FAULT = 6
MOST_LOAD = 10


def play(stage, requests, faults, report=print):
    """Sends at least `requests`. Raises AssertionError at a hang, or at a worker that ends unasked."""
    join_before_the_first_commit(stage)
    source, rounds = stage.source("steady"), math.ceil(requests / REQUESTS_PER_ROUND)
    source.retried_requests()
    source.flush()
    stage.settle()
    stream = Stream(source, rounds / (len(faults) * SECONDS_PER_FAULT), MOST_LOAD * rounds)
    stream.start()
    try:
        for number, name in enumerate(faults, 1):
            report(f"fault {number} of {len(faults)}: {name}")
            FAULTS[name](stage)
            stage.settle()
    finally:
        stream.finish()
    while source.rounds < rounds:
        source.round()
    source.flush()
    stage.settle()
    source.retried_requests()
    source.closing_requests()
    source.flush()
    stage.settle()
    for worker in list(stage.workers):
        stage.stop_worker(worker)


def verify(stage):
    """In a process of its own, which is told only where Kafka and Redis are. Returns its exit status."""
    command = [sys.executable, "-m", "tests.chaos.verifier", stage.kafka.brokers, stage.redis.url]
    return subprocess.run(command).returncode
