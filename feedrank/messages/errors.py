"""Input that cannot be served, and the limits past which input is refused."""

from typing import Literal

MAX_MESSAGE_BYTES = 8 * 1024 * 1024
MAX_CANDIDATES = 10_000
MAX_SIZE = 500
MAX_DIMENSIONS = 4096

type Cause = Literal["undecodable", "invalid", "limit", "expired", "internal"]


class BadInput(ValueError):
    """A message that would fail again if it were retried. `request_id` is set where it was readable."""

    def __init__(self, cause: Cause, text: str, request_id: str | int | None = None) -> None:
        super().__init__(text)
        self.cause = cause
        self.request_id = request_id


class UnknownEventType(BadInput):
    """Other systems send kinds of event that mean nothing here, by the million. So these are only counted."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__("invalid", text)
        self.name = name


def over_limit(found: int, limit: int, what: str) -> BadInput:
    return BadInput("limit", f"{found:,} {what} is over the limit of {limit:,}")
