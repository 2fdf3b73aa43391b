"""Compiles the methods that the rules do not use, in spare time, so that a change to one is quick."""

import fcntl
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from feedrank.jit.cache import folder_of

DELAY_SECONDS = 30  # a start has other work to do, and a short run gains nothing
COMMAND = [sys.executable, "-m", "feedrank", "compile"]
_LOWEST_PRIORITY = 19


def mark_of_all_methods() -> Path:
    return folder_of("state") / "all-methods"


@contextmanager
def compiling_other_methods() -> Iterator[None]:
    """In another process, since the compiler would hold the interpreter's lock."""
    is_over = threading.Event()
    thread = threading.Thread(target=_compile, args=[is_over], name="other-methods", daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def _compile(is_over: threading.Event) -> None:
    if is_over.wait(DELAY_SECONDS) or (mark := mark_of_all_methods()).exists():
        return
    # The folder may be read-only, or another process on this machine may be at it.
    with suppress(OSError), mark.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        quiet = subprocess.DEVNULL
        # It holds the lock too, in case it outlives a parent that is killed.
        with subprocess.Popen(COMMAND, stdout=quiet, stderr=quiet, pass_fds=[lock.fileno()]) as compiler:
            os.setpriority(os.PRIO_PROCESS, compiler.pid, _LOWEST_PRIORITY)
            while compiler.poll() is None:
                if is_over.wait(1):
                    compiler.kill()
                    compiler.wait()
