"""The one reader of files: any format or a folder of them, through the mapping, to messages in our names."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote

from feedrank.formats import fit
from feedrank.formats.json_lines import unpacked
from feedrank.formats.lines import STANDARD_INPUT as STANDARD_INPUT
from feedrank.formats.lines import Line as Line
from feedrank.formats.lines import OnRefusal as OnRefusal
from feedrank.formats.lines import Row
from feedrank.formats.lines import UnreadableFile as UnreadableFile
from feedrank.formats.long_form import as_columns, as_truth, gathered_requests
from feedrank.formats.mapping import NO_MAPPING, Kind, Message, Translator, mapping_of_files
from feedrank.formats.text_rows import json_rows, judgment_rows, run_rows
from feedrank.messages import BadInput, Format, pack
lazy from feedrank.formats.csv_rows import csv_rows
lazy from feedrank.formats.parquet_rows import parquet_rows

_ROWS_JUDGED = 20  # a few bad rows at the start are not yet a file in other names
_TREC_KINDS = {".run": "requests", ".qrels": "truth"}
_NOT_READ = {
    ".xlsx",
    ".xls",
    ".ods",
    ".avro",
    ".orc",
    ".zip",
    ".bz2",
    ".zst",
    ".snappy",
    ".feather",
    ".arrow",
    ".pkl",
}


def read_lines(path: Path, kind: Kind | None) -> Iterator[Line]:
    """Streams. With no `kind`, rows are passed on under their own names. Raises UnreadableFile."""
    parts = files_in(path)
    endings = set(map(ending_of, parts))
    is_trec = endings <= _TREC_KINDS.keys()
    translator = (NO_MAPPING if is_trec or not kind else mapping_of_files.get()).of(kind or "truth")
    rows = chain.from_iterable(_rows(part, path, kind, translator) for part in parts)
    first: list[Row] = []
    message = _first_message(rows, first, path, kind, translator) if kind else {}
    rows = chain(first, rows)
    if kind == "requests" and "candidates" not in message and "id" in message:
        opened = (_translated(row, translator) for row in rows)
        if isinstance(message["id"], list):
            yield from (_line(row, as_columns) for row in opened)
        else:
            yield from gathered_requests(opened, by_score=is_trec)
    elif kind == "truth" and "relevant" not in message and "id" in message:
        yield from (_line(_translated(row, translator), as_truth) for row in rows)
    else:
        yield from (_message_line(row, translator) for row in rows)


def decode_lines[Decoded](
    path: Path, kind: Kind | None, decode: Callable[[bytes, Format], Decoded], on_refusal: OnRefusal
) -> Iterator[tuple[Line, Decoded]]:
    for line in read_lines(path, kind):
        try:
            if line.refusal:
                raise line.refusal
            decoded = decode(line.data, line.format)
        except BadInput as refusal:
            on_refusal(line, refusal)
        else:
            yield line, decoded


def files_in(path: Path) -> list[Path]:
    """A folder's files at any depth, less the likes of `_SUCCESS`. Raises UnreadableFile."""
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists() or (path / ".hoodie").exists():
        raise UnreadableFile(f"{path}: this table keeps old rows in its files: export it as plain Parquet")
    found = (each for each in sorted(path.rglob("*")) if each.is_file())
    if parts := [each for each in found if not any(name[0] in "._" for name in each.relative_to(path).parts)]:
        return parts
    raise UnreadableFile(f"{path}: the folder holds no file")


def ending_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _rows(path: Path, folder: Path, kind: Kind | None, translator: Translator) -> Iterator[Row]:
    """A folder named like `country=NO` is a column of all the files in it."""
    pairs = (name.split("=", 1) for name in path.relative_to(folder).parts[:-1] if "=" in name)
    columns = {unquote(key): unquote(value) for key, value in pairs if value != "__HIVE_DEFAULT_PARTITION__"}
    try:
        for row in _own_rows(path, kind, translator):
            if columns and isinstance((row := _opened(row)).fields, dict):
                row = row._replace(fields=columns | row.fields)
            yield row
    except (OSError, EOFError, ValueError, NotImplementedError, zlib.error) as error:
        raise UnreadableFile(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _own_rows(path: Path, kind: Kind | None, translator: Translator) -> Iterable[Row]:
    ending = ending_of(path)
    if ending in _NOT_READ:
        raise ValueError(
            f"{ending} is not read: export it as CSV, JSON Lines or Parquet, with or without .gz"
        )
    if ending in _TREC_KINDS and _TREC_KINDS[ending] != kind:
        raise ValueError(f"a {ending} file holds {_TREC_KINDS[ending]}")
    if ending in (".csv", ".tsv"):
        return csv_rows(path, "," if ending == ".csv" else "\t", translator.known_names, translator.id_names)
    if ending in (".parquet", ".pq"):
        return parquet_rows(
            path, translator.names.fields.get("candidates", "candidates") if kind == "requests" else None
        )
    return {".run": run_rows, ".qrels": judgment_rows}.get(ending, json_rows)(path)


def _first_message(
    rows: Iterator[Row], taken: list[Row], path: Path, kind: Kind, translator: Translator
) -> Message:
    """The first that has our fields, which shows the file's form. A pipe's next line is never waited for."""
    misfits = []
    for row in islice(rows, 1 if path == STANDARD_INPUT else _ROWS_JUDGED):
        taken.append(row)
        if isinstance(message := _translated(_copied(row), translator).fields, dict):
            if not (missing := fit.lacking(kind, message)):
                return message
            misfits.append((missing, message))
    is_table = any(isinstance(row.fields, dict) for row in taken)
    if len(misfits) > (not is_table) and all(missing == misfits[0][0] for missing, _ in misfits):
        raise UnreadableFile(f"{path}: {fit.advice(kind, *misfits[0])}")
    return misfits[0][1] if misfits else {}


def _copied(row: Row) -> Row:
    return row._replace(fields=deepcopy(row.fields)) if isinstance(row.fields, dict) else row


def _opened(row: Row) -> Row:
    try:
        return row._replace(fields=unpacked(row.fields, "json")) if isinstance(row.fields, bytes) else row
    except BadInput as refusal:
        return row._replace(fields=refusal)


def _translated(row: Row, translator: Translator) -> Row:
    row = _opened(row)
    if translator.changes_nothing or not isinstance(row.fields, dict):
        return row
    try:
        return row._replace(fields=translator.translate_whole(row.fields))
    except BadInput as refusal:
        return row._replace(fields=refusal)


def _message_line(row: Row, translator: Translator) -> Line:
    if not isinstance(row.fields, bytes):
        # Every row has every column, so here a null says "not given" and must not clear a field.
        return _line(
            row, lambda fields: {k: v for k, v in translator.translate(fields).items() if v is not None}
        )
    try:
        data, format = translator(row.fields, "json")
    except BadInput as refusal:
        return Line(row.path, row.number, b"", "json", refusal)
    return Line(row.path, row.number, data or b"", format)


def _line(row: Row, as_message: Callable[[Message], Message]) -> Line:
    path, number, fields = row
    if isinstance(fields, dict):
        try:
            return Line(path, number, pack(as_message(fields)), "msgpack")
        except BadInput as refusal:
            fields = refusal
    return Line(path, number, b"", "msgpack", fields if isinstance(fields, BadInput) else None)
