"""`days` and `hours`: the part of each week in which a rule applies."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from feedrank.messages.times import LAST_SECOND
from feedrank.messages.values import fold
from feedrank.rules.model.dates import needing_a_zone, zone_of
from feedrank.rules.model.scalars import read_text
from feedrank.rules.problems import Mistake, closest, quoted

DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {"weekday": "mon-fri", "weekend": "sat-sun"}
_RANGE = re.compile(r"\s*(?:[-\u2010-\u2015]|\bto\b)\s*")
_CLOCK = re.compile(r"(\d\d?)(?:[:.](\d\d)(?::00)?)?\s*(am|pm)?")
_MINUTES_IN_A_DAY = 24 * 60


@dataclass(frozen=True)
class Days:
    numbers: tuple[int, ...]  # Monday is 0
    zone: tzinfo


@dataclass(frozen=True)
class Hours:
    spans: tuple[tuple[int, int], ...]  # in minutes from midnight; the end of one may lie in the next day
    zone: tzinfo


def is_within(days: Days | None, hours: Hours | None, now: float) -> bool:
    """Hours that run past midnight belong to the day on which they start."""
    if (given := days or hours) is None:
        return True
    local = datetime.fromtimestamp(min(max(0.0, now), LAST_SECOND - 86400), given.zone)
    minute = 60 * local.hour + local.minute
    return any(
        start <= minute + days_back * _MINUTES_IN_A_DAY < end
        and (days is None or (local.weekday() - days_back) % 7 in days.numbers)
        for start, end in (hours.spans if hours else [(0, _MINUTES_IN_A_DAY)])
        for days_back in (0, 1)
    )


def _parts(value: object, info: ValidationInfo) -> tuple[list[str], tzinfo]:
    texts = [fold(read_text(each)) for each in (value if isinstance(value, list) and value else [value])]
    if (zone := zone_of(info)) is None:
        raise needing_a_zone(value)
    return [part.strip() for text in texts for part in re.split(r"[,;&]|\band\b", text)], zone


def _read_days(value: object, info: ValidationInfo) -> Days:
    parts, zone = _parts(value, info)
    numbers = set[int]()
    for part in parts:
        ends = [
            _day(each) for each in _RANGE.split(_DAY_GROUPS.get(part.removesuffix("s"), part), maxsplit=1)
        ]
        numbers.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return Days(tuple(sorted(numbers)), zone)


def _day(typed: str) -> int:
    word = typed.rstrip(".")
    for number, name in enumerate(DAY_NAMES):
        if len(word) >= 2 and f"{name}s".startswith(word):
            return number
    near = closest(word, (*DAY_NAMES, "weekdays", "weekends"))
    raise Mistake(
        f"{quoted(typed)} is not a day", f"did you mean {near}?" if near else "write mon-fri, or [sat, sun]"
    )


def _read_hours(value: object, info: ValidationInfo) -> Hours:
    parts, zone = _parts(value, info)
    spans = []
    for part in parts:
        ends = [_minute(each) for each in _RANGE.split(part)]
        if len(ends) != 2 or ends[0] is None or ends[1] is None or ends[0] == ends[1]:
            raise Mistake(
                f"{quoted(part)} is not a range of times", 'write a start and an end, like "06:00-10:00"'
            )
        if part.endswith("pm") and part.count("m") == 1 and ends[0] < 12 * 60:
            raise Mistake(
                f"{quoted(part)} could start in the morning or the evening", 'write it like "18:00-22:00"'
            )
        start = ends[0] % _MINUTES_IN_A_DAY
        spans.append((start, ends[1] + _MINUTES_IN_A_DAY * (ends[1] <= start)))
    return Hours(tuple(sorted(spans)), zone)


def _minute(typed: str) -> int | None:
    if (clock := _CLOCK.fullmatch(typed)) is None:
        return None
    hour, minute = int(clock[1]), int(clock[2] or 0)
    if minute > 59 or (clock[3] and hour > 12):
        return None
    hour = hour % 12 + 12 * (clock[3] == "pm") if clock[3] else hour
    return 60 * hour + minute if 60 * hour + minute <= _MINUTES_IN_A_DAY else None


_SCHEMA = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})
WeekDays = Annotated[Days, PlainValidator(_read_days), _SCHEMA]
DayHours = Annotated[Hours, PlainValidator(_read_hours), _SCHEMA]
