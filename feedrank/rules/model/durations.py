"""Lengths of time, read into seconds."""

import re
from decimal import Decimal
from typing import Annotated, Any

from feedrank.rules.model.scalars import Reader, is_number
from feedrank.rules.problems import Mistake, quoted

DAY = 86_400
HOUR = 3_600

_LONGEST = 36_500 * DAY
_UNITS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w wk wks week weeks",
    }.items()
    for name in names.split()
}
_PART = re.compile(r"(\d{1,12}(?:\.\d{1,12})?|\.\d{1,12})\s*([A-Za-z]+)\s*")
_EXAMPLES = "like 30s, 90 min, 6h, 1h30m, 2 days or 1w"


def read_duration(value: object) -> float:
    if is_number(value):
        number = str(value).strip()
        if float(number) == 0:
            return 0.0
        raise Mistake(
            f"{quoted(value)} has no unit", f"write {number}d for days, {number}h for hours, and so on"
        )
    text = value.strip() if isinstance(value, str) else ""
    if not text or _PART.sub("", text):
        raise Mistake(f"{quoted(value)} is not a length of time", f"write a number and a unit, {_EXAMPLES}")
    seconds = sum(Decimal(amount) * _unit(unit) for amount, unit in _PART.findall(text))
    if seconds > _LONGEST:
        raise Mistake(f"{quoted(value)} is over 100 years", "write a shorter time")
    return float(seconds)


def _unit(name: str) -> int:
    if name == "M":
        raise Mistake("M could be minutes or months", "write min for minutes, or count the days, like 30d")
    if name.lower() in ("mo", "month", "months", "y", "yr", "year", "years"):
        raise Mistake("months and years vary in length", "count the days, like 30d or 365d")
    if name.lower() not in _UNITS:
        raise Mistake(f"{quoted(name)} is not a unit of time", f"write it {_EXAMPLES}")
    return _UNITS[name.lower()]


def read_positive_duration(value: object) -> float:
    seconds = read_duration(value)
    if seconds == 0:
        raise Mistake("the time must be longer than zero", f"write it {_EXAMPLES}")
    return seconds


DURATION_SCHEMA: dict[str, Any] = {
    "anyOf": [
        {"type": "string", "pattern": r"^([\d.]+ *[A-Za-z]+ *)+$", "examples": ["90 min", "6h", "1d"]},
        {"const": 0},
    ]
}

Duration = Annotated[float, Reader(read_duration, DURATION_SCHEMA)]
HalfLife = Annotated[float, Reader(read_positive_duration, DURATION_SCHEMA["anyOf"][0])]
