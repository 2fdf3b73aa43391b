"""Splits a pass among processes, and gives its results in the order that one process would."""

import gc
import heapq
import multiprocessing
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from operator import itemgetter
from typing import IO, Any

# Takes which share to do, and of how many. Yields each result with its place among those of all shares.
type Work[Result] = Callable[[int, int], Iterator[tuple[int, Result]]]


def in_shares[Result](work: Work[Result], count: int) -> Iterator[Result]:
    """This process does share 0. The others are forks of it, which only Linux makes safely."""
    if count == 1 or sys.platform != "linux":
        yield from map(itemgetter(1), work(0, 1))
        return
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(count)]
        forks = []
        for share in range(1, count):
            fork = multiprocessing.get_context("fork").Process(
                target=_write_in_a_fork, args=(work(share, count), files[share])
            )
            fork.start()
            stack.callback(fork.kill)
            forks.append(fork)
        _write(work(0, count), files[0])
        for fork in forks:
            fork.join()
            if fork.exitcode:
                raise ChildProcessError(f"a process of the replay ended with status {fork.exitcode}")
        yield from map(itemgetter(1), heapq.merge(*map(_read, files), key=itemgetter(0)))


def _write_in_a_fork(results: Iterator[object], file: IO[bytes]) -> None:
    gc.freeze()  # the parent's objects stay shared, and none is finalised without its threads
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    _write(results, file)


def _write(results: Iterator[object], file: IO[bytes]) -> None:
    for result in results:
        pickle.dump(result, file)
    file.flush()


def _read(file: IO[bytes]) -> Iterator[Any]:
    end = file.seek(0, 2)
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
