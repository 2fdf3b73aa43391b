"""Counts and times, as the commands write them."""

from datetime import UTC, datetime, tzinfo


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(time: float, zone: tzinfo | None = None) -> str:
    return f"{datetime.fromtimestamp(time, zone or UTC):%Y-%m-%d %H:%M:%S %Z}"
