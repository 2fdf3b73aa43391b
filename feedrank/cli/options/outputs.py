"""Checks on the files that a command will write. They come first, so that no long run is lost at its end."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import typer

from feedrank.cli.views.terminal import fail


def writable(path: Path | None) -> Path | None:
    if path is not None and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise typer.BadParameter(f"{path.parent} is not a folder that can be written to")
    return path


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Ends the command if an output is an input or another output, under whatever name."""
    taken = {_identity(file) for path in filter(None, inputs) for file in _files_in(path)}
    for output in filter(None, outputs):
        if _identity(output) in taken:
            fail(f"{output} is given twice, and would be overwritten: choose another name", status=2)
        taken.add(_identity(output))


def _files_in(path: Path) -> Iterable[Path]:
    return path.rglob("*") if path.is_dir() else [path]


def _identity(path: Path) -> object:
    """The same through links, in any letter case where the file system ignores it, and on standard input."""
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if path == Path("-") else path.stat()
        return status.st_dev, status.st_ino
    return path.resolve()
