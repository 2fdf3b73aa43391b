"""The rows of JSON Lines, and of TREC's runs and judgments."""

import gzip
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, cast

from feedrank.formats.lines import STANDARD_INPUT, Row
from feedrank.messages import MAX_MESSAGE_BYTES, BadInput
from feedrank.messages.values import as_number

NOT_UTF_8 = "the file is not UTF-8 text: save it with the UTF-8 encoding"


def open_bytes(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def json_rows(path: Path) -> Iterator[Row]:
    """Names another form once, where every line would be refused with a message that does not."""
    lines = _lines(path)
    for number, data in lines:
        # Only after a lone bracket, as a caller on a pipe may wait for an answer before its next line.
        following = list(islice(lines, data in (b"[", b"{")))
        if following and following[0][1][:1].isspace():
            query = ".[]" if data == b"[" else "."
            raise ValueError(f"expected one JSON object on each line: convert it with jq -c '{query}'")
        if data.startswith(b"PAR1"):
            raise ValueError("this is Parquet: end its name with .parquet")
        yield from (Row(path, *each) for each in ((number, data), *following))
        yield from (Row(path, *each) for each in lines)


def run_rows(path: Path) -> Iterator[Row]:
    for number, words in _words(path):
        if len(words) not in (5, 6) or (score := as_number(words[4])) is None:
            yield Row(path, number, BadInput("invalid", "expected: query Q0 document rank score tag"))
        else:
            yield Row(path, number, {"request_id": words[0], "id": words[2], "score": float(score)})


def judgment_rows(path: Path) -> Iterator[Row]:
    """The second column is a subtopic, or 0 where there are none."""
    for number, words in _words(path):
        if len(words) != 4 or as_number(words[3]) is None:
            yield Row(path, number, BadInput("invalid", "expected: query subtopic document grade"))
        else:
            subtopic = None if words[1] in ("0", "Q0") else words[1]
            yield Row(
                path,
                number,
                {"request_id": words[0], "id": words[2], "grade": words[3], "subtopic": subtopic},
            )


def _words(path: Path) -> Iterator[tuple[int, list[str]]]:
    return ((number, data.decode().split()) for number, data in _lines(path) if not data.startswith(b"#"))


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with open_bytes(path) as stream:
        # A line over the limit is cut, so that it is refused without ever being held whole.
        for number, data in enumerate(iter(lambda: stream.readline(MAX_MESSAGE_BYTES + 3), b""), 1):
            if number == 1 and data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                raise ValueError(NOT_UTF_8)
            rest = data
            while len(rest) > MAX_MESSAGE_BYTES + 2 and not rest.endswith(b"\n"):
                rest = stream.readline(MAX_MESSAGE_BYTES + 3)
            if data := data.removeprefix(b"\xef\xbb\xbf").rstrip():
                yield number, data
