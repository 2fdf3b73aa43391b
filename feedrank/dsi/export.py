"""What the reranker takes from an index: requests, and items."""

import gzip
from pathlib import Path
from typing import Any

import msgspec

from feedrank.dsi.data import Query
from feedrank.dsi.index import Index, best_rows
from feedrank.formats.writing import replacing
from feedrank.messages import MAX_MESSAGE_BYTES
from feedrank.messages.errors import over_limit

_DECIMALS = 6


def request_for(index: Index, query: Query, default_id: int, candidates: int, inline: bool) -> bytes:
    """One line of JSON. With `inline`, each candidate carries its item. Raises BadInput if it is too long."""
    hits = best_rows(index.encoder.encode([query.text]), index.rows, candidates)
    listed = [
        (_item(index, row) if inline else {"id": index.documents[row].id})
        | {"score": round(score, _DECIMALS)}
        for row, score in zip(hits.rows[0].tolist(), hits.scores[0].tolist(), strict=True)
    ]
    request = msgspec.json.encode({"request_id": default_id, **query.fields, "candidates": listed})
    if len(request) > MAX_MESSAGE_BYTES:
        raise over_limit(len(request), MAX_MESSAGE_BYTES, "bytes in a request (--items-out makes it shorter)")
    return request + b"\n"


def write_items(index: Index, path: Path) -> None:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with replacing(path) as draft, opener(draft, "wb") as file:
        for row in range(len(index.documents)):
            file.write(msgspec.json.encode(_item(index, row)) + b"\n")


def _item(index: Index, row: int) -> dict[str, Any]:
    document, embedding = index.documents[row], index.embeddings[row].cpu().double()
    return {"id": document.id, **document.fields, "embedding": embedding.round(decimals=_DECIMALS).tolist()}
