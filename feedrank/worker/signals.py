"""Ctrl-C and SIGTERM."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def on_stop_signals(action: Callable[[], object]) -> None:
    for stop_signal in _STOP_SIGNALS:
        signal.signal(stop_signal, lambda *_: action())


def exit_on_stop_signals() -> None:
    """For while there is nothing to finish. An exception could be swallowed by the compiler's callbacks."""
    on_stop_signals(partial(os._exit, 0))


@contextmanager
def stopped_by_signals(action: Callable[[], object]) -> Iterator[None]:
    before = {each: signal.getsignal(each) for each in _STOP_SIGNALS}
    on_stop_signals(action)
    try:
        yield
    finally:
        for stop_signal, handler in before.items():
            signal.signal(stop_signal, handler)
