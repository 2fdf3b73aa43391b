"""Documents, queries, and the pairs that join them, read from files."""

import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from feedrank.dsi.errors import DsiError
from feedrank.formats.files import Line, OnRefusal, decode_lines
from feedrank.messages import BadInput, Format, Id, decode_item
from feedrank.messages.encoding import to_msgpack, unpack


class Document(NamedTuple):
    id: Id
    text: str
    fields: dict[str, Any]  # the item's other fields, for rules to read


class Pair(NamedTuple):
    query: str
    row: int  # of the document that answers it


class Query(NamedTuple):
    text: str
    fields: dict[str, Any]  # the request's other fields


class _DocumentLine(msgspec.Struct):
    id: Id
    text: str

    def __post_init__(self) -> None:
        _refuse_blank("text", self.text)


class _QueryLine(msgspec.Struct):
    query: str

    def __post_init__(self) -> None:
        _refuse_blank("query", self.query)


class _PairLine(_QueryLine):
    document_id: Id


_fields = msgspec.msgpack.Decoder(dict[str, Any])
_document = msgspec.msgpack.Decoder(_DocumentLine)
_query = msgspec.msgpack.Decoder(_QueryLine)
_pair = msgspec.msgpack.Decoder(_PairLine)


def read_documents(path: Path, on_refusal: OnRefusal, indexed: Collection[Document] = ()) -> list[Document]:
    """Refuses an id that came earlier or is among `indexed`. Raises DsiError if no document is left."""
    taken = {str(document.id) for document in indexed}

    def decode(data: bytes, format: Format) -> Document:
        packed = to_msgpack(data, format)
        line = unpack(_document, packed, format)
        decode_item(data, format, time.time())  # refuses now what the reranker would refuse after training
        if str(line.id) in taken:
            raise BadInput("invalid", f"there is already a document with the id {line.id!r}")
        taken.add(str(line.id))
        return Document(line.id, line.text, _other_fields(packed, format, "id", "text", "embedding"))

    documents = [document for _, document in decode_lines(path, None, decode, on_refusal)]
    if not documents:
        raise DsiError(f'{path}: no new documents; each line should be like {{"id": "a", "text": "..."}}')
    return documents


def read_pairs(path: Path, documents: Sequence[Document], on_refusal: OnRefusal) -> list[Pair]:
    """Raises DsiError if no pair is left."""
    rows = {str(document.id): row for row, document in enumerate(documents)}

    def decode(data: bytes, format: Format) -> Pair:
        line = unpack(_pair, to_msgpack(data, format), format)
        if str(line.document_id) not in rows:
            raise BadInput("invalid", f"none of the documents has the id {line.document_id!r}")
        return Pair(line.query, rows[str(line.document_id)])

    pairs = [pair for _, pair in decode_lines(path, None, decode, on_refusal)]
    if not pairs:
        raise DsiError(f'{path}: no pairs; each line should be like {{"query": "...", "document_id": "a"}}')
    return pairs


def read_queries(path: Path, on_refusal: OnRefusal) -> Iterator[tuple[Line, Query]]:
    """Streams. A file of pairs will do."""

    def decode(data: bytes, format: Format) -> Query:
        packed = to_msgpack(data, format)
        text = unpack(_query, packed, format).query
        return Query(text, _other_fields(packed, format, "query", "document_id"))

    return decode_lines(path, None, decode, on_refusal)


def _other_fields(packed: bytes, format: Format, *read: str) -> dict[str, Any]:
    fields = unpack(_fields, packed, format)
    return {name: value for name, value in fields.items() if name not in read and value is not None}


def _refuse_blank(field: str, text: str) -> None:
    if not text.strip():
        raise ValueError(f"`{field}` is blank")
