"""Compiles diversity methods in the background, so that a page can say what it waits for."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait

from feedrank.engine.rulebook import Rulebook
from feedrank.rules import Rules
from feedrank.service.warm_up import compile_kernels

_PATIENCE_SECONDS = 0.3
_compilations: dict[str, Future[None]] = {}
_turn = threading.Lock()


class Compiling(Exception):
    """Ask again in a moment."""

    def __init__(self, methods: list[str]) -> None:
        self.methods = methods


def require_kernels(versions: Iterable[Rules]) -> None:
    """Raises Compiling until the methods of all these rules are ready."""
    methods = sorted({method for rules in versions for method in Rulebook(rules).methods})
    compilations = {method: _compilation(method) for method in methods}
    wait(compilations.values(), _PATIENCE_SECONDS)
    if waiting := [method for method, each in compilations.items() if not each.done()]:
        raise Compiling(waiting)
    for each in compilations.values():
        each.result()


def await_kernels(versions: list[Rules], on_wait: Callable[[list[str]], None]) -> None:
    """`on_wait` is called a few times a second, and may raise to stop the waiting."""
    while True:
        try:
            return require_kernels(versions)
        except Compiling as state:
            on_wait(state.methods)


def _compilation(method: str) -> Future[None]:
    with _turn:
        if method not in _compilations:
            _compilations[method] = Future()
            # A daemon, so that Ctrl-C need not wait a minute.
            threading.Thread(target=_compile, args=(method,), name="compile", daemon=True).start()
        return _compilations[method]


def _compile(method: str) -> None:
    try:
        compile_kernels([method])
    except Exception as error:
        _compilations[method].set_exception(error)
    else:
        _compilations[method].set_result(None)
