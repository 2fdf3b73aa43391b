"""The answers that are not 200."""

from feedrank.messages import BadInput, Id
from feedrank.messages.errors import Cause

_STATUSES: dict[Cause, int] = {
    "undecodable": 400,
    "invalid": 422,
    "limit": 422,
    "expired": 422,
    "internal": 500,
}
_MOST_CHARACTERS = 500


class HttpError(Exception):
    """`cause` is one word for programs, and `text` is for people."""

    def __init__(self, status: int, cause: str, text: str, request_id: Id | None = None) -> None:
        super().__init__(text)
        self.status, self.cause, self.request_id = status, cause, request_id
        # It may quote the input, at any length and with halves of surrogate pairs.
        self.text = text[:_MOST_CHARACTERS].encode(errors="backslashreplace").decode()

    @classmethod
    def of(cls, error: BadInput) -> HttpError:
        return cls(_STATUSES[error.cause], error.cause, str(error), error.request_id)

    @property
    def body(self) -> dict[str, object]:
        echo = {} if self.request_id is None else {"request_id": self.request_id}
        return {**echo, "cause": self.cause, "error": self.text}


def unavailable(reason: str) -> HttpError:
    return HttpError(503, "unavailable", reason)


def hung_up() -> HttpError:
    """Nobody gets this answer, but the metrics count it, under nginx's status."""
    return HttpError(499, "expired", "the caller has hung up")
