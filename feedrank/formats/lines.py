"""What every reader of a file yields and raises."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from feedrank.messages import BadInput, Format

STANDARD_INPUT = Path("-")


class UnreadableFile(Exception):
    """The file as a whole cannot be read, or not to its end."""


class Line(NamedTuple):
    """One message, in our own names."""

    path: Path
    number: int  # from 1; a row, in Parquet; the first of its rows, for a request that has several
    data: bytes
    format: Format
    refusal: BadInput | None = None  # if it could not be made a message at all

    @property
    def place(self) -> str:
        return f"{'standard input' if self.path == STANDARD_INPUT else self.path}:{self.number}"


class Row(NamedTuple):
    """As a file has it. `fields` is JSON until someone needs to look inside."""

    path: Path
    number: int
    fields: dict[str, Any] | bytes | BadInput


type OnRefusal = Callable[[Line, BadInput], None]
