"""The rows of CSV and TSV. A cell stays text, so `007` keeps its zeros, unless it spells a list or a map."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pydantic_core
from pyarrow import csv

from feedrank.formats.lines import Row
from feedrank.formats.text_rows import NOT_UTF_8, open_bytes
from feedrank.messages import MAX_MESSAGE_BYTES, BadInput
from feedrank.messages.values import fold
from feedrank.rules.problems import quoted

_SEPARATORS = {";": "semicolons", "|": "vertical bars", "\t": "tabs", ",": "commas", "\x01": "Ctrl-A"}
_NULLS = {"", "NULL", "null", "\\N"}
_PADDING = " \t\r\n\u00a0\ufeff"
_ELEMENT = r"""'([^'\\]*)'|"([^"\\]*)"|([-+.\d][-+.\de]*+|nan)"""
_NUMPY_LIST = re.compile(rf"\[\s*+(?:(?:{_ELEMENT})\s*+)*+\]")  # with no commas
_POSTGRES_LIST = re.compile(r"\{[^{}:\"']*\}")


def csv_rows(path: Path, separator: str, known: Collection[str], ids: Collection[str]) -> Iterator[Row]:
    """A heading that is `known` in another letter case gets that name. Cells of `ids` are always text."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        if row.text.strip(_PADDING + separator):
            ragged[row.number] = f"{row.actual_columns} cells where the heading has {row.expected_columns}"
        else:
            ragged[row.number] = ""
        return "skip"

    with open_bytes(path) as stream:
        try:
            reader = csv.open_csv(
                stream,
                csv.ReadOptions(use_threads=False, block_size=MAX_MESSAGE_BYTES // 2),
                csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                csv.ConvertOptions(default_column_type=pa.string()),
            )
            names, number = _names(reader.schema.names, separator, known), 2
            aliases = _aliases(names)
            for batch in reader:
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    while number in ragged:
                        yield from _refused(path, number, ragged.pop(number))
                        number += 1
                    fields = {
                        name: _value(cell, name in ids)
                        for name, cell in zip(names, cells, strict=True)
                        if name
                    }
                    if any(value is not None for value in fields.values()):
                        yield Row(path, number, fields | {alias: fields[name] for alias, name in aliases})
                    number += 1
        except (pa.ArrowInvalid, UnicodeDecodeError) as error:
            if "Empty CSV file" not in str(error):
                raise ValueError(NOT_UTF_8 if re.search("(?i)utf-?8", str(error)) else error) from None
    for number, cause in ragged.items():
        yield from _refused(path, number, cause)


def _refused(path: Path, number: int, cause: str) -> Iterator[Row]:
    if cause:
        yield Row(
            path, number, BadInput("invalid", f"{cause}: put a value that holds the separator in quotes")
        )


def _names(headings: list[str], separator: str, known: Collection[str]) -> list[str]:
    """A column with no heading, such as the index that pandas writes, is left out."""
    if headings[0].startswith("sep="):
        raise ValueError("its first line names a separator: remove that line")
    if len(headings) == 1:
        for other, name in _SEPARATORS.items():
            if other != separator and other in headings[0]:
                fix = "save it with commas as .csv, or with tabs as .tsv"
                raise ValueError(f"its columns are separated by {name}, not {_SEPARATORS[separator]}: {fix}")
    by_spelling, names = {_plain(each): each for each in known}, [_text(each) for each in headings]
    meant = [by_spelling.get(_plain(name), name) for name in names]
    names = [
        name if name in known or ours in names else ours for name, ours in zip(names, meant, strict=True)
    ]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise ValueError(f"two columns have the heading {quoted(name)}: rename or remove one")
    return names


def _plain(heading: str) -> str:
    return "_".join(fold(heading).split())


def _aliases(names: list[str]) -> list[tuple[str, str]]:
    """A rule on `nsfw` must not miss the column `NSFW`, and nor must a rule on `NSFW`."""
    written_for_people = (name for name in names if name.isupper() or name.istitle() or " " in name)
    return [(_plain(name), name) for name in written_for_people if _plain(name) not in names]


def _text(cell: str) -> str:
    """Without quotes that follow a space, or the `=` that keeps a spreadsheet from dropping zeros."""
    text = cell.strip(_PADDING)
    if text[-1:] == '"' and (text[:2] == '="' or cell[:2] == ' "'):
        return text[text.index('"') + 1 : -1]
    return text


def _value(cell: str, is_id: bool) -> Any:
    text = _text(cell)
    if text in _NULLS:
        return None
    return _structure(text) if text[0] + text[-1] in ("[]", "{}") and not is_id else text


def _structure(text: str) -> Any:
    """As JSON, NumPy, Python or Postgres prints it. Anything else, such as `[deleted]`, is text."""
    with suppress(ValueError):
        return pydantic_core.from_json(text)
    if _NUMPY_LIST.fullmatch(text):
        return ["".join(groups) for groups in re.findall(_ELEMENT, text)]
    if _POSTGRES_LIST.fullmatch(text):
        return [each.strip() for each in text[1:-1].split(",")]
    with (
        suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        value = ast.literal_eval(text)
        return sorted(value, key=str) if isinstance(value, set) else value
    return text
