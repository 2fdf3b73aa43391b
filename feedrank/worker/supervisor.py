"""Several worker processes on one host, which start and stop as one, behind one set of endpoints."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from feedrank.service.warm_up import compile_kernels
from feedrank.worker.children import Reports, keep_reporting, run_as_child, watch_children
from feedrank.worker.health.endpoints import Collector
from feedrank.worker.process import Expose, Start, serve


def supervise(start: Start, expose: Expose) -> int:
    """Blocks until a signal, or until any process ends. Returns the exit status."""
    reports = Reports(start.settings.processes)
    with expose(reports.not_ready, reports):
        compile_kernels(start.methods)  # once, so that the processes find the kernels on disk
        return watch_children(partial(_spawn, start), reports)


def _spawn(start: Start) -> tuple[Connection, BaseProcess]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(start, theirs))
    child.start()
    theirs.close()
    return ours, child


def _child(start: Start, pipe: Connection) -> None:
    run_as_child(partial(serve, start, partial(_reporting, pipe)))


@contextmanager
def _reporting(pipe: Connection, not_ready: Callable[[], str | None], metrics: Collector) -> Iterator[None]:
    keep_reporting(pipe, not_ready, metrics)
    yield
