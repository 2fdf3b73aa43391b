"""Times, as the commands write them."""

from datetime import UTC, datetime, tzinfo


def moment(time: float, zone: tzinfo | None = None) -> str:
    return f"{datetime.fromtimestamp(time, zone or UTC):%Y-%m-%d %H:%M:%S %Z}"
