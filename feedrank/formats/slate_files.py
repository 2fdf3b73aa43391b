"""Writes slates as JSON Lines, Parquet or a TREC run."""

import gzip
from collections.abc import Iterable
from itertools import batched
from pathlib import Path
from typing import IO, Any

import msgspec
lazy import pyarrow as pa
lazy from pyarrow import parquet

from feedrank.formats.files import ending_of
from feedrank.messages import encode_answer

ENDINGS = (".jsonl", ".json", ".ndjson", ".parquet", ".pq", ".run")
_SLATES_AT_ONCE = 2000


class CannotWrite(Exception):
    """Nothing is left at the path but what was there before."""


def write_slates(path: Path, answers: Iterable[bytes]) -> None:
    """`answers` are packed slates and error answers. The file appears only once it is whole."""
    draft, ending = path.with_name(f".{path.name}.draft"), ending_of(path)
    try:
        with draft.open("wb") as file:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=3) as packed:
                    _write(packed, ending, answers)  # type: ignore[arg-type]
            else:
                _write(file, ending, answers)
        draft.replace(path)
    except OSError as error:
        raise CannotWrite(f"{path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _write(file: IO[bytes], ending: str, answers: Iterable[bytes]) -> None:
    if ending in (".parquet", ".pq"):
        with parquet.ParquetWriter(file, schema := _schema(), compression="zstd") as writer:
            for some in batched(answers, _SLATES_AT_ONCE, strict=False):
                writer.write_table(
                    pa.Table.from_pylist([_row(msgspec.msgpack.decode(each)) for each in some], schema)
                )
    elif ending == ".run":
        file.writelines(_run_lines(msgspec.msgpack.decode(each)) for each in answers)
    else:
        file.writelines(encode_answer(each, "json") + b"\n" for each in answers)


def _run_lines(slate: dict[str, Any]) -> bytes:
    """Tools sort a run by its scores, so these fall with the position."""
    query, items = str(slate["request_id"]), slate["items"]
    for name in (query, *(str(item["id"]) for item in items)):
        if len(name.split()) != 1:
            raise CannotWrite(f"a TREC run cannot hold the id {name!r:.60}, which has a space in it")
    lines = (
        f"{query} Q0 {item['id']} {at} {len(items) + 1 - at} feedrank\n" for at, item in enumerate(items, 1)
    )
    return "".join(lines).encode()


def _schema() -> Any:
    text, whole, number = pa.string(), pa.int32(), pa.float64()
    item = {"id": text, "position": whole, "source_rank": whole, "score": number, "reason": text}
    item |= {"propensity": number, "payload": text, "explain": text}
    return pa.schema(
        dict.fromkeys(("request_id", "user_id", "session_id", "surface"), text)
        | {
            "page": pa.int64(),
            "rules_version": text,
            "experiments": pa.list_(text),
            "items": pa.list_(pa.struct(item)),
        }
        | {"unmet": pa.list_(pa.struct({"rule": text, "reason": text}))}
        | dict.fromkeys(("dropped", "unreadable"), pa.map_(text, whole))
        | {"explain": text, "error": text}
    )


def _row(fields: dict[str, Any]) -> dict[str, Any]:
    """A column has one type, so ids become text, and whatever has no fixed shape becomes JSON."""
    for name, value in fields.items():
        if value is not None and name in ("id", "request_id", "user_id", "session_id"):
            fields[name] = str(value)
        elif value is not None and name in ("payload", "explain"):
            fields[name] = msgspec.json.encode(value).decode()
        elif value is not None and name == "score":
            fields[name] = float(value)
    return fields | {"items": list(map(_row, fields["items"]))} if "items" in fields else fields
