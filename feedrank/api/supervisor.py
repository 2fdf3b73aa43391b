"""Several server processes on one port, which start and stop as one. Any of them answers probes for all."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from prometheus_client import generate_latest

from feedrank.api.access import listen
from feedrank.api.process import Start, serve
from feedrank.api.routes import Health
from feedrank.worker.health.endpoints import Collector
from feedrank.worker.health.logs import log_to_stderr
from feedrank.worker.health.watchdog import STOP_SECONDS
from feedrank.worker.process import EXPLAINED
from feedrank.worker.signals import exit_on_stop_signals, on_stop_signals
from feedrank.worker.supervisor import REPORT_SECONDS, Report, Reports

log = logging.getLogger(__name__)


def supervise(start: Start) -> int:
    """Blocks until a signal, or until any process ends. Returns the exit status."""
    reports = Reports(start.settings.processes)
    on_stop_signals(lambda: setattr(reports, "stopping", True))
    children = dict(_spawn(start) for _ in range(start.settings.processes))
    ended_alone = _exchange_reports(list(children), reports)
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
    ours, theirs = context.Pipe()
    with theirs, listen(start.address, is_shared=True) as listener:
        child = context.Process(target=_child, args=(start, listener, theirs))
        child.start()
    return ours, child


def _exchange_reports(pipes: list[Connection], reports: Reports) -> bool:
    """Answers each process's report with that of them all. Returns whether one ended without being asked."""
    text, render_at = b"", 0.0
    while not reports.stopping:
        ready = wait(pipes, timeout=0.1)
        if time.monotonic() >= render_at:
            text, render_at = generate_latest(reports), time.monotonic() + REPORT_SECONDS
        for number, pipe in enumerate(pipes):
            try:
                if pipe in ready:
                    reports.latest[number] = pipe.recv()
                    pipe.send((reports.not_ready(), text))
            except EOFError, OSError:
                if not reports.stopping:
                    log.critical("process %d has ended, so the others stop too", number)
                return not reports.stopping
    return False


def _child(start: Start, listener: socket.socket, pipe: Connection) -> None:
    exit_on_stop_signals()
    log_to_stderr()
    try:
        sys.exit(serve(start, listener, partial(_shared_health, pipe)))
    except EXPLAINED as error:
        log.critical("%s", error)
        sys.exit(1)


def _shared_health(pipe: Connection, not_ready: Callable[[], str | None], metrics: Collector) -> Health:
    others_not_ready: str | None = "starting"
    all_metrics = b""

    def report() -> None:
        nonlocal others_not_ready, all_metrics
        try:
            while True:
                pipe.send(Report(not_ready(), list(metrics.collect()), time.monotonic()))
                others_not_ready, all_metrics = pipe.recv()
                time.sleep(REPORT_SECONDS)
        except EOFError, OSError:  # the parent is gone, even if it was killed, and must leave no orphans
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=report, name="reports", daemon=True).start()
    return Health(lambda: not_ready() or others_not_ready, lambda: all_metrics)
