"""Tables with one row for each candidate, or for each judgment."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from feedrank.formats.lines import Line, Row
from feedrank.formats.mapping import Message
from feedrank.messages import BadInput, pack
from feedrank.messages.errors import MAX_CANDIDATES, over_limit
from feedrank.messages.request import REQUEST_FIELDS
from feedrank.messages.values import as_flag, as_number

_NAMES_A_REQUEST = ("request_id", "user_id", "session_id", "surface", "page")
_OF_THE_REQUEST = frozenset(REQUEST_FIELDS)
# Ties in a TREC run go to the later document name, as trec_eval has it.
_ORDERS = {False: "rowid", True: "score desc, id desc"}


def split(row: Message) -> tuple[Message, Message]:
    """(the request's fields, the candidate's)"""
    request, candidate = dict[str, Any](), dict[str, Any]()
    for name, value in row.items():
        if value is not None:
            (request if name in _OF_THE_REQUEST else candidate)[name] = value
    return request, candidate


def as_columns(row: Message) -> Message:
    """For a row whose `id` is a list. Its other lists of that length go with it."""
    request, others = split(row)
    if not isinstance(others.get("id"), list):
        return request | {"candidates": []}
    count = len(others["id"])
    return request | {
        "candidates": {k: v for k, v in others.items() if isinstance(v, list) and len(v) == count}
    }


def gathered_requests(rows: Iterable[Row], by_score: bool) -> Iterator[Line]:
    """In the order of their first rows, which need not be together. They wait on disk, not in memory."""
    with closing(sqlite3.connect("")) as database:
        database.execute("create table requests (name blob unique, path text, number integer, fields blob)")
        database.execute("create table candidates (request integer, score real, id text, fields blob)")
        last_name, request_number = None, 0
        for path, number, fields in rows:
            try:
                if not isinstance(fields, dict):
                    raise (
                        fields
                        if isinstance(fields, BadInput)
                        else BadInput("invalid", "expected a JSON object")
                    )
                request, candidate = split(fields)
                packed, name = pack(candidate), [request.get(each) for each in _NAMES_A_REQUEST]
                if name != last_name:
                    request_number, last_name = (
                        _number_of(database, pack(name), path, number, pack(request)),
                        name,
                    )
            except BadInput as refusal:
                yield Line(path, number, b"", "msgpack", refusal)
                continue
            order = (candidate["score"], candidate["id"]) if by_score else (None, None)
            database.execute("insert into candidates values (?, ?, ?, ?)", (request_number, *order, packed))
        listed = database.execute(
            f"select request, fields from candidates order by request, {_ORDERS[by_score]}"
        )
        heads = database.execute("select path, number, fields from requests order by rowid")
        for (path, number, head), (_, candidates) in zip(heads, groupby(listed, itemgetter(0)), strict=True):
            yield _request_line(Path(path), number, head, (each for _, each in candidates))


def _number_of(database: sqlite3.Connection, name: bytes, path: Path, line: int, fields: bytes) -> int:
    database.execute("insert or ignore into requests values (?, ?, ?, ?)", (name, str(path), line, fields))
    return int(database.execute("select rowid from requests where name = ?", [name]).fetchone()[0])


def _request_line(path: Path, number: int, head: bytes, candidates: Iterator[bytes]) -> Line:
    request = msgspec.msgpack.decode(head)
    listed = [msgspec.Raw(each) for _, each in zip(range(MAX_CANDIDATES), candidates, strict=False)]
    if more := sum(1 for _ in candidates):
        refusal = over_limit(len(listed) + more, MAX_CANDIDATES, "candidates")
        refusal.request_id = request.get("request_id")
        return Line(path, number, b"", "msgpack", refusal)
    return Line(path, number, pack(request | {"candidates": listed}), "msgpack")


def as_truth(judgment: Message) -> Message:
    """Without a column of grades, every row is relevant. Raises BadInput."""
    given, item = judgment.get("grade", 1), judgment.get("id")
    grade = 0 if given is None else as_number(given)
    if grade is None and (grade := as_flag(given)) is None:
        raise BadInput("invalid", f"`grade`: {given!r:.30} is not a number")
    if type(item) not in (str, int):
        raise BadInput("invalid", "a judgment needs an `id`")
    line = {"request_id": judgment.get("request_id"), "relevant": {item: max(0.0, float(grade))}}
    if grade > 0 and judgment.get("subtopic") is not None:
        line["subtopics"] = {item: [str(judgment["subtopic"])]}
    return line
