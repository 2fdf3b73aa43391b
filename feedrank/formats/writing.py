"""Replacing a file whole, so that a reader never sees a part and a crash keeps the old one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UnwritableFile(Exception):
    """The text names the file and the cause."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives the path to write to. Raises UnwritableFile."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written)
        draft.replace(path)
    except OSError as error:
        raise UnwritableFile(f"{path} cannot be written: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)
