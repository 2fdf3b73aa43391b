"""Several worker processes on one host, which start and stop as one, behind one set of endpoints."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from prometheus_client import Metric

from feedrank.service.warm_up import compile_kernels
from feedrank.worker.health.endpoints import Collector
from feedrank.worker.health.logs import log_to_stderr
from feedrank.worker.health.watchdog import STOP_SECONDS
from feedrank.worker.process import EXPLAINED, Expose, Start, serve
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


def supervise(start: Start, expose: Expose) -> int:
    """Blocks until a signal, or until any process ends. Returns the exit status."""
    reports = Reports(start.settings.processes)
    with expose(reports.not_ready, reports):
        compile_kernels(start.methods)  # once, so that the processes find the kernels on disk
        on_stop_signals(lambda: setattr(reports, "stopping", True))
        children = dict(_spawn(start) for _ in range(start.settings.processes))
        ended_alone = _relay(list(children), reports)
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


def _spawn(start: Start) -> tuple[Connection, BaseProcess]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(start, theirs))
    child.start()
    theirs.close()
    return ours, child


def _relay(pipes: list[Connection], reports: Reports) -> bool:
    """Returns whether it was a process that ended, with nobody having asked."""
    while not reports.stopping:
        ready = wait(pipes, timeout=0.1)
        for number, pipe in enumerate(pipes):
            try:
                if pipe in ready:
                    reports.latest[number] = pipe.recv()
            except EOFError, OSError:
                if not reports.stopping:
                    log.critical("process %d has ended, so the others stop too", number)
                return not reports.stopping
    return False


def _child(start: Start, pipe: Connection) -> None:
    exit_on_stop_signals()
    log_to_stderr()
    try:
        sys.exit(serve(start, partial(_reporting, pipe)))
    except EXPLAINED as error:
        log.critical("%s", error)
        sys.exit(1)


@contextmanager
def _reporting(pipe: Connection, not_ready: Callable[[], str | None], metrics: Collector) -> Iterator[None]:
    def report() -> None:
        try:
            while True:
                pipe.send(Report(not_ready(), list(metrics.collect()), time.monotonic()))
                time.sleep(REPORT_SECONDS)
        except OSError:  # the parent is gone, even if it was killed, and must leave no orphans
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=report, name="reports", daemon=True).start()
    yield
