"""Files that say something about each request: what was relevant, and what was served."""

import sqlite3
from pathlib import Path
from typing import Annotated

import msgspec

from feedrank.formats.files import OnRefusal, decode_lines
from feedrank.lab.metrics.formulas import Grades
from feedrank.messages import Format, Id, Request
from feedrank.messages.encoding import to_msgpack, unpack

_Grade = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class RequestLine(msgspec.Struct):
    request_id: Id


class TruthLine(RequestLine):
    relevant: list[Id] | dict[Id, _Grade | None] | None


class LoggedItem(msgspec.Struct):
    id: Id
    propensity: Annotated[float, msgspec.Meta(gt=0, le=1.000001)] | None = None


class LoggedSlate(RequestLine):
    items: list[LoggedItem]
    user_id: Id | None = None
    session_id: Id | None = None


class Lookup[Entry: RequestLine]:
    """A file's lines by request id. They wait in a temporary database, not in memory."""

    def __init__(self, path: Path, line_type: type[Entry], on_refusal: OnRefusal) -> None:
        self.path, self._decoder = path, msgspec.msgpack.Decoder(line_type, strict=False)
        self._database = sqlite3.connect("")
        self._database.execute("create table lines (request_id text, packed blob)")
        entries = (
            entry
            for _, entry in decode_lines(
                path, "truth" if line_type is TruthLine else None, self._decode, on_refusal
            )
        )
        rows = ((str(entry.request_id), msgspec.msgpack.encode(entry)) for entry in entries)
        self._database.executemany("insert into lines values (?, ?)", rows)
        self._database.execute("create index by_request on lines (request_id)")

    def close(self) -> None:
        self._database.close()

    def about(self, request: Request) -> list[Entry]:
        query = "select packed from lines where request_id = ? order by rowid"
        return [
            self._decoder.decode(row[0]) for row in self._database.execute(query, [str(request.request_id)])
        ]

    def _decode(self, data: bytes, format: Format) -> Entry:
        """Raises BadInput."""
        return unpack(self._decoder, to_msgpack(data, format), format)


def grades_in(lines: list[TruthLine]) -> Grades:
    """Several lines about one request add up."""
    grades: dict[str, float] = {}
    for line in lines:
        given = line.relevant if isinstance(line.relevant, dict) else dict.fromkeys(line.relevant or (), 1.0)
        grades.update((str(item), grade) for item, grade in given.items() if grade)
    return grades
