"""Times and decimals, as both formats store them."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from feedrank.messages.values import exact_number

_EPOCH = datetime(1970, 1, 1)
# A day inside the years 1 to 9999, so that any time zone can still be applied.
_EARLIEST, _LATEST = (
    (limit - _EPOCH) // timedelta(microseconds=1) for limit in (datetime(1, 1, 2), datetime(9999, 12, 30))
)


def local_time(microseconds: int) -> datetime:
    """The largest count that fits often stands for "never", so it becomes the latest time, not an error."""
    return _EPOCH + timedelta(microseconds=min(max(microseconds, _EARLIEST), _LATEST))


def utc_time(microseconds: int) -> datetime:
    return local_time(microseconds).replace(tzinfo=UTC)


def scaled(digits: bytes, scale: int) -> int | float:
    """A big-endian whole number, with its decimal point moved `scale` places to the left."""
    return exact_number(Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}"))
