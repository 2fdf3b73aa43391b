"""Files that say something about each request: what was relevant, and what was served."""

import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

from feedrank.formats.files import OnRefusal, decode_lines
from feedrank.formats.mapping import Kind
from feedrank.lab.metrics.formulas import Aspects, Grades
from feedrank.messages import Format, Id, Request
from feedrank.messages.encoding import to_msgpack, unpack

_Grade = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class RequestLine(msgspec.Struct):
    request_id: Id


class TruthLine(RequestLine):
    relevant: list[Id] | dict[Id, _Grade | None] | None
    subtopics: dict[Id, list[Id] | Id | None] | None = None
    shown: list[Id] | None = None  # if the truth is clicks: the slate that was served


class LoggedItem(msgspec.Struct):
    id: Id
    propensity: Annotated[float, msgspec.Meta(gt=0, le=1.000001)] | None = None


class LoggedSlate(RequestLine):
    items: list[LoggedItem]
    user_id: Id | None = None
    session_id: Id | None = None


class Lookup[Entry: RequestLine]:
    """A file's lines by request id. They wait in a temporary database, not in memory."""

    def __init__(self, path: Path, line_type: type[Entry], on_refusal: OnRefusal, kind: Kind | None) -> None:
        self.path, self._decoder = path, msgspec.msgpack.Decoder(line_type, strict=False)
        self._database = sqlite3.connect("")
        self._database.execute("create table lines (request_id text, packed blob)")
        entries = (entry for _, entry in decode_lines(path, kind, self._decode, on_refusal))
        rows = ((str(entry.request_id), msgspec.msgpack.encode(entry)) for entry in entries)
        self._database.executemany("insert into lines values (?, ?)", rows)
        self._database.execute("create index by_request on lines (request_id)")

    def close(self) -> None:
        self._database.close()

    def about(self, request: Request | RequestLine) -> list[Entry]:
        query = "select packed from lines where request_id = ? order by rowid"
        return [
            self._decoder.decode(row[0]) for row in self._database.execute(query, [str(request.request_id)])
        ]

    def _decode(self, data: bytes, format: Format) -> Entry:
        """Raises BadInput."""
        return unpack(self._decoder, to_msgpack(data, format), format)


@dataclass(frozen=True)
class Truth:
    """About one request. It is false if no item was judged."""

    grades: Grades = field(default_factory=dict)  # of the relevant items alone
    subtopics: Aspects = field(default_factory=dict)
    shown: frozenset[str] | None = None
    is_judged: bool = False

    def __bool__(self) -> bool:
        return self.is_judged


def truth_in(lines: list[TruthLine]) -> Truth:
    """An item takes its highest grade, and the subtopics of the lines that do not call it irrelevant."""
    grades, subtopics = dict[str, float](), dict[str, set[str]]()
    for line in lines:
        listed = line.relevant if isinstance(line.relevant, dict) else dict.fromkeys(line.relevant or (), 1.0)
        given = {str(item): grade for item, grade in listed.items() if grade is not None}
        grades.update({item: max(grade, grades.get(item, grade)) for item, grade in given.items()})
        for item, named in (line.subtopics or {}).items():
            if named is not None and given.get(str(item), 1) > 0:
                names = named if isinstance(named, list) else [named]
                subtopics.setdefault(str(item), set()).update(map(str, names))
    relevant = {item: grade for item, grade in grades.items() if grade > 0}
    served = [line.shown for line in lines if line.shown is not None]
    return Truth(
        relevant,
        {item: names for item, names in subtopics.items() if item in relevant and names},
        frozenset(str(item) for ids in served for item in ids) if served else None,
        bool(grades),
    )
