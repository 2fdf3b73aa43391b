"""Several server processes on one port, which start and stop as one. Any of them answers probes for all."""

import multiprocessing
import socket
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from prometheus_client import generate_latest

from feedrank.api.access import listen
from feedrank.api.process import Start, serve
from feedrank.api.routes import Health
from feedrank.worker.children import REPORT_SECONDS, Reports, keep_reporting, run_as_child, watch_children
from feedrank.worker.health.endpoints import Collector


def supervise(start: Start) -> int:
    """Blocks until a signal, or until any process ends. Returns the exit status."""
    reports = Reports(start.settings.processes)
    text, render_at = b"", 0.0

    def answer(pipe: Connection) -> None:
        """With the reports of them all."""
        nonlocal text, render_at
        if time.monotonic() >= render_at:
            text, render_at = generate_latest(reports), time.monotonic() + REPORT_SECONDS / 2
        pipe.send((reports.not_ready(), text))

    return watch_children(partial(_spawn, start), reports, answer)


def _spawn(start: Start) -> tuple[Connection, BaseProcess]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with theirs, listen(start.address, is_shared=True) as listener:
        child = context.Process(target=_child, args=(start, listener, theirs))
        child.start()
    return ours, child


def _child(start: Start, listener: socket.socket, pipe: Connection) -> None:
    run_as_child(partial(serve, start, listener, partial(_shared_health, pipe)))


def _shared_health(pipe: Connection, not_ready: Callable[[], str | None], metrics: Collector) -> Health:
    others_not_ready: str | None = "starting"
    all_metrics = b""

    def take_answer() -> None:
        nonlocal others_not_ready, all_metrics
        others_not_ready, all_metrics = pipe.recv()

    keep_reporting(pipe, not_ready, metrics, take_answer)
    return Health(lambda: not_ready() or others_not_ready, lambda: all_metrics)
