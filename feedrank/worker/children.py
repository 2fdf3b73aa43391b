"""What a parent and its processes do, for the worker and for the HTTP server alike."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from prometheus_client import Metric

from feedrank.worker.health.endpoints import Collector
from feedrank.worker.health.logs import log_to_stderr
from feedrank.worker.health.watchdog import STOP_SECONDS
from feedrank.worker.process import EXPLAINED
from feedrank.worker.signals import exit_on_stop_signals, on_stop_signals

log = logging.getLogger(__name__)

REPORT_SECONDS = 1
STALE_SECONDS = 10


class Report(NamedTuple):
    not_ready: str | None
    metrics: list[Metric]
    time: float


class Reports:
    """The latest from each process."""

    def __init__(self, count: int) -> None:
        self.latest = [Report("starting", [], time.monotonic())] * count
        self.stopping = False

    def not_ready(self) -> str | None:
        for number, (reason, _, sent_at) in enumerate(self.latest):
            if reason or time.monotonic() - sent_at > STALE_SECONDS:
                return f"process {number}: {reason or 'silent'}"
        return "stopping" if self.stopping else None

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for number, report in enumerate(self.latest):
            for each in report.metrics:
                family = merged.setdefault(each.name, Metric(each.name, each.documentation, each.type))
                for sample in each.samples:
                    family.add_sample(sample.name, {**sample.labels, "process": str(number)}, sample.value)
        yield from merged.values()


def watch_children(
    spawn: Callable[[], tuple[Connection, BaseProcess]],
    reports: Reports,
    answer: Callable[[Connection], None] = lambda pipe: None,
) -> int:
    """Starts them, and blocks until a signal or until any ends. Returns the exit status."""
    on_stop_signals(lambda: setattr(reports, "stopping", True))
    children = dict(spawn() for _ in reports.latest)
    ended_alone = _take_reports(list(children), reports, answer)
    reports.stopping = True
    for pipe, child in children.items():
        pipe.close()
        child.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for child in children.values():
        child.join(max(0.0, deadline - time.monotonic()))
        child.kill()
    # A process that is still importing has no handler yet, and nothing to finish.
    return int(ended_alone or any(child.exitcode not in (0, -signal.SIGTERM) for child in children.values()))


def _take_reports(pipes: list[Connection], reports: Reports, answer: Callable[[Connection], None]) -> bool:
    """Returns whether it was a process that ended, with nobody having asked."""
    while not reports.stopping:
        ready = wait(pipes, timeout=0.1)
        for number, pipe in enumerate(pipes):
            try:
                if pipe in ready:
                    reports.latest[number] = pipe.recv()
                    answer(pipe)
            except EOFError, OSError:
                if not reports.stopping:
                    log.critical("process %d has ended, so the others stop too", number)
                return not reports.stopping
    return False


def run_as_child(serve: Callable[[], int]) -> None:
    exit_on_stop_signals()
    log_to_stderr()
    try:
        sys.exit(serve())
    except EXPLAINED as error:
        log.critical("%s", error)
        sys.exit(1)


def keep_reporting(
    pipe: Connection,
    not_ready: Callable[[], str | None],
    metrics: Collector,
    take_answer: Callable[[], None] = lambda: None,
) -> None:
    def report() -> None:
        try:
            while True:
                pipe.send(Report(not_ready(), list(metrics.collect()), time.monotonic()))
                take_answer()
                time.sleep(REPORT_SECONDS)
        except EOFError, OSError:  # the parent is gone, even if it was killed, and must leave no orphans
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=report, name="reports", daemon=True).start()
