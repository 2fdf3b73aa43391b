"""The `lists` block: values typed in the rules, or a column of a file that a spreadsheet saved."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from feedrank.messages.values import fold
from feedrank.rules.problems import Mistake, quoted, suggestion

MAX_FILE_BYTES = 100 * 2**20
MAX_VALUES = 2_000_000

_USUAL_HEADINGS = {
    "id",
    "ids",
    "item_id",
    "item id",
    "creator",
    "creators",
    "word",
    "words",
    "keyword",
    "keywords",
}
_PADDING = " \t\r\n\u00a0\u3000\u200b\u200e\u200f\u2060\ufeff"
_KEPT_AS_TEXT = re.compile(r'="(.*)"')  # how exports keep a spreadsheet from dropping zeros
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


class ListFile(NamedTuple):
    name: str  # of the list
    file: str
    column: str | None


# Raises Mistake. Published rules have one that reads what was published with them.
type ListSource = Callable[[ListFile], tuple[str, ...]]


def files_in(folder: Path) -> ListSource:
    return lambda listed: read_list(folder / listed.file, listed)


def read_list(path: Path, listed: ListFile) -> tuple[str, ...]:
    """Every value stays the text that it is, less the spaces around it."""
    text = _text_of(path, listed)
    try:
        lines = listed.column is None and path.suffix.lower() not in (".csv", ".tsv")
        cells = text.splitlines() if lines else list(_column(text, listed))
    except csv.Error as error:
        raise Mistake(
            f"{listed.file} is not a table ({error})", "look for a quote that is not closed"
        ) from None
    values = dict.fromkeys(filter(None, map(_value, cells)))
    if len(values) > MAX_VALUES:
        raise Mistake(
            f"{listed.file} is over the limit of {MAX_VALUES:,} values", "flag items in the catalogue"
        )
    if "E+" in text and (rounded := next(filter(_ROUNDED.fullmatch, values), None)):
        fix = "format the column as text, and paste the ids again"
        raise Mistake(
            f"{listed.file} has {quoted(rounded)}, which is what a spreadsheet leaves of a long id", fix
        )
    return tuple(values)


def write_lists(lists: Mapping[ListFile, tuple[str, ...]], folder: Path) -> None:
    """So that the rules load from this folder. A file that lies outside it is left as it is."""
    by_path: dict[Path, dict[str | None, tuple[str, ...]]] = {}
    for listed, values in lists.items():
        by_path.setdefault((folder / listed.file).resolve(), {})[listed.column] = values
    for path, columns in by_path.items():
        if path.is_relative_to(folder.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("w", encoding="utf-8", newline="") as file:
                if None in columns and path.suffix.lower() not in (".csv", ".tsv"):
                    file.writelines(f"{value}\n" for value in columns[None])
                else:
                    headings = [column or "id" for column in columns]
                    csv.writer(file).writerows([headings, *zip_longest(*columns.values())])


def _text_of(path: Path, listed: ListFile) -> str:
    fix = "save it as CSV UTF-8"
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise Mistake(f"{listed.file} is a workbook", fix)
    try:
        if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
            raise Mistake(
                f"{listed.file} is not a file of up to 100 MB", "save only the column that is needed"
            )
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise Mistake(
            f"{listed.file} cannot be read ({error.strerror})", "put it beside the rules file"
        ) from None
    except ValueError:
        raise Mistake(f"{listed.file} is not UTF-8 text", fix) from None


def _value(cell: str) -> str:
    value = cell.strip(_PADDING)
    return kept[1] if value[:1] == "=" and (kept := _KEPT_AS_TEXT.fullmatch(value)) else value


def _column(text: str, listed: ListFile) -> Iterator[str]:
    text = re.sub(r"\Asep=.\n", "", text).lstrip("\n")
    # A spreadsheet separates cells by a comma or a semicolon, as its language has it.
    delimiter = max(",;\t", key=lambda each: len(next(csv.reader(io.StringIO(text), delimiter=each), [])))
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    first = next((row for row in rows if any(map(_value, row))), [])
    headings = [fold(_value(cell)) for cell in first]
    if listed.column is not None:
        if fold(listed.column) not in headings:
            names = [_value(cell) for cell in first[:20] if _value(cell)]
            fix = (
                suggestion(listed.column, names) if len(names) > 1 else "add that heading, or remove column:"
            )
            raise Mistake(f"{listed.file} has no column {quoted(listed.column)}", fix)
        at = headings.index(fold(listed.column))
    elif any(headings[1:]):
        raise Mistake(f"{listed.file} has several columns", f"add column:, like column: {_value(first[0])}")
    else:
        at = 0
        yield from (cell for cell in first[:1] if headings[0] not in {*_USUAL_HEADINGS, fold(listed.name)})
    for row in rows:
        if any(map(_value, row[len(first) :])):
            raise Mistake(
                f"{listed.file} has more cells on line {rows.line_num} than on its first",
                "put values with a comma in quotes",
            )
        yield from row[at : at + 1]
