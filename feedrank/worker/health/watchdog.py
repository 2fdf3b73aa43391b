"""Ends a process that hangs, so that its partitions go to another and its supervisor starts it afresh."""

import faulthandler
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from feedrank.worker.health.status import Status

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
# From SIGTERM to the end of the process, whatever blocks.
STOP_SECONDS = 20


@contextmanager
def watchdog(status: Status, seconds: float, kafka_is_whole: Callable[[], bool]) -> Iterator[None]:
    """`kafka_is_whole` asks over a new connection, which tells an outage from a client that hangs."""
    done = threading.Event()
    status.excuse()
    for watch in (
        lambda: _watch_progress(status, seconds, kafka_is_whole, done),
        lambda: _watch_interpreter(status, seconds, done),
    ):
        threading.Thread(target=watch, name="watchdog", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _watch_progress(
    status: Status, seconds: float, kafka_is_whole: Callable[[], bool], done: threading.Event
) -> None:
    while not done.wait(TICK_SECONDS):
        # From half-way on, so that a worker always has that long to recover once Kafka is back.
        if status.stalled_seconds > seconds / 2 and not kafka_is_whole():
            status.excuse()
        if status.stalled_seconds > seconds:
            _exit(f"watchdog: lag and no progress for {seconds:g} s")


def _watch_interpreter(status: Status, seconds: float, done: threading.Event) -> None:
    """A kernel that spins holds the GIL and stops every Python thread, but not faulthandler's timer."""
    while not (status.stopping.is_set() or done.is_set()):
        faulthandler.dump_traceback_later(seconds, exit=True, file=sys.stderr)
        status.stopping.wait(TICK_SECONDS)
    # Left running: after the worker has returned, a thread that hangs could still keep the process alive.
    faulthandler.dump_traceback_later(STOP_SECONDS, exit=True, file=sys.stderr)
    time.sleep(STOP_SECONDS - 1)
    _exit(f"watchdog: still not stopped after {STOP_SECONDS - 1} s")


def _exit(reason: str) -> NoReturn:
    log.critical("%s; exiting, and what is uncommitted will be read again", reason, extra={"threads": True})
    os._exit(1)
