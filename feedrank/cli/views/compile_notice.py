"""Tells the user when a wait is numba compiling, which happens only when a kernel is not on disk."""

from contextlib import AbstractContextManager

import typer
from numba.core import event

NOTICE = "Compiling kernels, which can take a minute. Later runs load them from disk."


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            typer.echo(NOTICE, err=True)

    def on_end(self, _: object) -> None:
        """numba requires this method."""


def announcing_compilation() -> AbstractContextManager[object]:
    listening: AbstractContextManager[object] = event.install_listener("numba:compile", _Announcer())
    return listening
