"""Single values. Each arrives as the text that was typed, and only its key decides what that text means."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from pydantic_core import core_schema

from feedrank.messages.values import FLAGS, as_flag, fold
from feedrank.rules.problems import Finding, KeyPath, Mistake, quoted, suggestion

MAX_SIZE = 500
MAX_WINDOW = 100

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,4})?")


@dataclass(frozen=True, eq=False)
class Reader[T]:
    """An annotation: how a field is read, and the JSON Schema of what may be typed for it."""

    read: Callable[[Any], T]
    schema: dict[str, Any]

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self.read)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return dict(self.schema)


def read_text(value: object) -> str:
    if isinstance(value, dict | list):
        raise Mistake(f"expected one value, not {quoted(value)}", "write a single word, or text in quotes")
    if not isinstance(value, str) or not value.strip():
        raise Mistake("the value is missing", "write one, in quotes if it is null or starts with #")
    return value


def read_flag(value: object) -> bool:
    flag = as_flag(value)
    if flag is None:
        raise Mistake(f"{quoted(value)} is neither true nor false", "write true or false")
    return flag


def is_number(value: object) -> bool:
    return isinstance(value, str) and _NUMBER.fullmatch(value.strip()) is not None


def read_number(value: object) -> float:
    if not is_number(value):
        comma = isinstance(value, str) and is_number(value.replace(",", ""))
        fix = "use a point for decimals, and no commas" if comma else "write it in digits"
        raise Mistake(f"{quoted(value)} is not a number", fix)
    number = float(str(value))
    if not math.isfinite(number):
        raise Mistake(f"{quoted(value)} is too large", "write a smaller number")
    return number + 0.0  # -0 is 0


def whole_number(low: int, high: int) -> Reader[int]:
    def read(value: object) -> int:
        number = read_number(value)
        if not number.is_integer() or not low <= number <= high:
            raise Mistake(f"{quoted(value)} is not allowed", f"write a whole number from {low} to {high:,}")
        return int(number)

    return Reader(read, {"type": ["integer", "string"], "minimum": low, "maximum": high, "pattern": r"^\d+$"})


def proportion(high: int) -> Reader[float]:
    """From 0 to `high`, typed as a number or a percentage."""

    def read(value: object) -> float:
        if isinstance(value, str) and value.endswith("%") and is_number(value[:-1]):
            number = float(Decimal(value[:-1]) / 100)  # the same float as the fraction typed out
        else:
            number = read_number(value)
        if not 0 <= number <= high:
            lacks_sign = is_number(value) and high < number <= 100
            percent = f" (for {number:g} percent, write {number:g}%)" if lacks_sign else ""
            raise Mistake(f"{quoted(value)} is out of range", f"write a number from 0 to {high:,}{percent}")
        return number

    return Reader(
        read, {"type": ["number", "string"], "minimum": 0, "maximum": high, "pattern": r"^[\d.]+ ?%?$"}
    )


def choice(names: Sequence[str]) -> Reader[str]:
    """One of the names, in any letter case."""

    def read(value: object) -> str:
        name = fold(value) if isinstance(value, str) else ""
        if name not in names:
            cause = "the value is missing" if value is None else f"{quoted(value)} is not known"
            raise Mistake(cause, suggestion(name, names))
        return name

    return Reader(read, {"anyOf": [{"enum": list(names)}, any_case(*names)]})


def any_case(*names: str) -> dict[str, Any]:
    """JSON Schema patterns have no flag for ignoring case."""
    spelled = ("".join(f"[{letter}{letter.upper()}]" for letter in name) for name in names)
    return {"type": "string", "pattern": f"^({'|'.join(spelled)})$"}


POSITION = whole_number(1, MAX_SIZE)


def _read_positions(value: object) -> tuple[int, ...]:
    if isinstance(value, str) and "," in value:
        raise Mistake(f"{quoted(value)} is not a list", "put the positions in square brackets, like [3, 7]")
    typed = value if isinstance(value, list) else [value]
    positions = sorted(map(POSITION.read, typed))
    if len(set(positions)) < len(positions):
        raise Mistake("a position is listed twice", "list each position once")
    return tuple(positions)


def beyond_size(positions: tuple[int, ...], size: int, path: KeyPath) -> Iterator[Finding]:
    if positions and positions[-1] > size:
        yield Finding(path, f"position {positions[-1]} is beyond size {size}", "move it up, or raise size")


TEXT_SCHEMA: dict[str, Any] = {"type": ["string", "number", "boolean"]}
FLAG_SCHEMA: dict[str, Any] = {"anyOf": [{"enum": [True, False, 1, 0]}, any_case(*FLAGS)]}

Text = Annotated[str, Reader(read_text, TEXT_SCHEMA)]
Flag = Annotated[bool, Reader(read_flag, FLAG_SCHEMA)]
Fraction = Annotated[float, proportion(1)]
Count = Annotated[int, whole_number(0, 1_000_000_000)]
Position = Annotated[int, POSITION]
Positions = Annotated[
    tuple[int, ...],
    Reader(_read_positions, {"anyOf": [POSITION.schema, {"type": "array", "items": POSITION.schema}]}),
]
