"""Dates and times, read into Unix seconds."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from feedrank.messages.times import with_plain_zone
from feedrank.rules.model.file_context import file_context
from feedrank.rules.model.scalars import read_text
from feedrank.rules.problems import Mistake, closest, quoted

_DATE = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?:[T ]\s*(\d\d?)(:\d\d.{0,30}))?")
_FIX = "write year-month-day, like 2027-01-05, 2027-01-05 14:30 or 2027-01-05T14:30:00+01:00"


class Period(NamedTuple):
    """A whole day, or an instant (then `start` equals `end`). The end is exclusive."""

    start: float
    end: float


def read_zone(value: object) -> tzinfo:
    typed = read_text(value).strip()
    if typed.upper() == "UTC":
        return UTC
    # "localtime" would give one file different meanings on different machines.
    names = {name.casefold(): name for name in available_timezones() - {"localtime"}}
    if typed.casefold() in names:
        return ZoneInfo(names[typed.casefold()])
    cities = {name.rpartition("/")[2]: name for name in sorted(names.values()) if not name.startswith("Etc/")}
    city = None if re.search(r"\d", typed) else closest(typed.rpartition("/")[2], cities)
    fix = f"did you mean {cities[city]}?" if city else "name a region and city, like Europe/Oslo, or UTC"
    raise Mistake(f"{quoted(value)} is not a time zone", fix)


def zone_of(info: ValidationInfo) -> tzinfo | None:
    return file_context(info).zone


def needing_a_zone(value: object) -> Mistake:
    fix = "add a line such as timezone: Europe/Oslo at the top of the file"
    return Mistake(f"{quoted(value)} depends on the time zone", fix)


def read_period(value: object, zone: tzinfo | None) -> Period:
    match = _DATE.fullmatch(with_plain_zone(value)) if isinstance(value, str) else None
    if match is None:
        raise Mistake(f"{quoted(value)} is not a date", _FIX)
    year, month, day_of_month, hour, rest = match.groups()
    try:
        day = date(int(year), int(month), int(day_of_month))
        clock = None if hour is None else time.fromisoformat(hour.zfill(2) + rest)
        following = day + timedelta(days=1)
    except ValueError, OverflowError:
        raise Mistake(f"{quoted(value)} is not a date", _FIX) from None
    if clock is not None and clock.tzinfo is not None:
        instant = datetime.combine(day, clock).timestamp()
        return Period(instant, instant)
    if zone is None:
        raise needing_a_zone(value)
    if clock is None:
        return Period(*(datetime.combine(each, time(), zone).timestamp() for each in (day, following)))
    return _local_instant(datetime.combine(day, clock, zone))


def _local_instant(moment: datetime) -> Period:
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Mistake(
            f"the clocks change then, so {moment:%Y-%m-%d %H:%M} is skipped or comes twice",
            f"add the offset that you mean, like {moment.isoformat()}",
        )
    return Period(moment.timestamp(), moment.timestamp())


_SCHEMA = WithJsonSchema({"type": "string", "pattern": r"^\d{4}-\d\d?-\d\d?"})

Start = Annotated[float, PlainValidator(lambda value, info: read_period(value, zone_of(info)).start), _SCHEMA]
End = Annotated[float, PlainValidator(lambda value, info: read_period(value, zone_of(info)).end), _SCHEMA]
