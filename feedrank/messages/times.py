"""The three ways to write a time: RFC 3339, a MessagePack timestamp, or a Unix number."""

import math
import re
import reprlib
from datetime import UTC, datetime
from typing import Any

from feedrank.messages.errors import BadInput
from feedrank.messages.values import as_number, fold, is_blank

MILLISECONDS_FROM = 1e11
# In the year 5138. Later times, such as 9999-12-31 for "never", would pass for milliseconds as numbers.
LAST_SECOND = MILLISECONDS_FROM - 1
# Seconds by which workers' clocks may differ. A stored time further ahead than this was never bounded.
CLOCK_SKEW = 60
_NANOSECONDS_UNTIL = 1e20
_YEAR_2100 = 4_102_444_800
# What databases and languages add: `10:00 UTC`, `10:00:00 +0100`, `+0000 UTC` and `+01:00[Europe/Oslo]`.
_ZONE = re.compile(
    r"(?<=:\d\d)(?P<fraction>[.,]\d+)?\s*(?:(?P<offset>[-+][\d:]+)( [A-Z]+)?|UTC|GMT|Z)(\[.+\])?$"
)


def unix_seconds(number: float) -> float:
    """From seconds, milliseconds, microseconds or nanoseconds, by magnitude. NaN if it is none of them."""
    if not abs(number) < _NANOSECONDS_UNTIL:
        return math.nan
    unit = 1.0
    while abs(number) >= MILLISECONDS_FROM * unit:
        unit *= 1000
    return number / unit


def with_plain_zone(text: str) -> str:
    """The same time, as `fromisoformat` takes it."""
    return _ZONE.sub(lambda zone: (zone["fraction"] or "") + (zone["offset"] or "Z"), fold(text).upper())


def as_datetime(text: str) -> datetime | None:
    """It has no zone if the text has none. A date alone is its midnight."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    try:
        return datetime.fromisoformat(with_plain_zone(text))
    except ValueError:
        return None


def seconds_of(moment: datetime) -> float:
    return min(moment.timestamp(), LAST_SECOND)


def lacks_zone(value: object) -> bool:
    """Whether it is a date or a time of day that only the rules' `timezone` can place."""
    moment = as_datetime(value) if isinstance(value, str) and as_number(value) is None else None
    return moment is not None and moment.tzinfo is None


def read_time(value: Any, field: str) -> float:
    """Unix seconds. Raises BadInput."""
    moment = as_datetime(value) if isinstance(value, str) and ":" in value else value
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        return seconds_of(moment)
    if (number := as_number(value)) is not None and abs(number) < _NANOSECONDS_UNTIL:
        return unix_seconds(number)
    cause = "has no time zone" if lacks_zone(value) else "is not a time"
    raise BadInput(
        "invalid",
        f"`{field}`: {reprlib.repr(value)} {cause}; write it like 2027-01-02T10:00:00Z, or as a Unix time",
    )


def read_optional_time(value: Any, field: str) -> float | None:
    return None if value is None or is_blank(value) else read_time(value, field)


def read_message_time(value: Any) -> float | None:
    """A request's or an event's `time`, which history must be able to hold."""
    if type(value) in (float, int) and 0 <= value < _YEAR_2100:  # most are, and each slate brings ten
        return float(value)
    time = read_optional_time(value, "time")
    if time is not None and not 0 <= time < _YEAR_2100:
        raise BadInput("invalid", f"`time`: {reprlib.repr(value)} is not between 1970 and 2100")
    return time


def time_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
