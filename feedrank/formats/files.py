"""Messages in files: JSON Lines, also gzipped or on standard input, and Parquet."""

import gzip
import sys
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

lazy from pyarrow import parquet

from feedrank.formats.mapping import Kind
from feedrank.messages import MAX_MESSAGE_BYTES, BadInput, Format, pack

STANDARD_INPUT = Path("-")


class UnreadableFile(Exception):
    """The file as a whole cannot be read, or not to its end."""


class Line(NamedTuple):
    path: Path
    number: int  # from 1; a row, in Parquet
    data: bytes
    format: Format

    @property
    def place(self) -> str:
        return f"{'standard input' if self.path == STANDARD_INPUT else self.path}:{self.number}"


type OnRefusal = Callable[[Line, BadInput], None]


def read_lines(path: Path, kind: Kind | None) -> Iterator[Line]:
    """Streams, and skips blank lines. Raises UnreadableFile."""
    try:
        is_parquet = path.suffix.lower() in (".parquet", ".pq")
        yield from _parquet_rows(path) if is_parquet else _unless_another_form(_json_lines(path))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise UnreadableFile(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decode_lines[Decoded](
    path: Path, kind: Kind | None, decode: Callable[[bytes, Format], Decoded], on_refusal: OnRefusal
) -> Iterator[tuple[Line, Decoded]]:
    for line in read_lines(path, kind):
        try:
            decoded = decode(line.data, line.format)
        except BadInput as refusal:
            on_refusal(line, refusal)
        else:
            yield line, decoded


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _unless_another_form(lines: Iterator[Line]) -> Iterator[Line]:
    """Names the cause once, where every line would be refused with a message that does not."""
    for first in lines:
        if first.path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            raise ValueError("a table cannot be read: export it as JSON Lines or Parquet")
        if first.data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise ValueError("the file is not UTF-8 text: save it with the UTF-8 encoding")
        # Only after a lone bracket, as a caller on a pipe may wait for an answer before its next line.
        following = list(islice(lines, first.data in (b"[", b"{")))
        if following and following[0].data[:1].isspace():
            query = ".[]" if first.data == b"[" else "."
            raise ValueError(f"expected one JSON object on each line: convert it with jq -c '{query}'")
        yield from (first, *following)
        yield from lines


def _json_lines(path: Path) -> Iterator[Line]:
    with _open(path) as stream:
        # A line over the limit is cut, so that it is refused without ever being held whole.
        for number, data in enumerate(iter(lambda: stream.readline(MAX_MESSAGE_BYTES + 3), b""), 1):
            rest = data
            while len(rest) > MAX_MESSAGE_BYTES + 2 and not rest.endswith(b"\n"):
                rest = stream.readline(MAX_MESSAGE_BYTES + 3)
            if data := data.removeprefix(b"\xef\xbb\xbf").rstrip():
                yield Line(path, number, data, "json")


def _parquet_rows(path: Path) -> Iterator[Line]:
    with parquet.ParquetFile(path) as file:
        rows = (row for batch in file.iter_batches(256) for row in batch.to_pylist(maps_as_pydicts="lossy"))
        for number, row in enumerate(rows, 1):
            # Every row has every column, so here a null says "not given" and must not clear a field.
            yield Line(path, number, pack({k: v for k, v in row.items() if v is not None}), "msgpack")
