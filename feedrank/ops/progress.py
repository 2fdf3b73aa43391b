"""How slow work tells its caller where it is."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    """Passes the steps through. If they have a length, that is how many there will be."""

    def __call__[Step](self, steps: Iterable[Step], what: str, /) -> Iterable[Step]: ...


def silently[Step](steps: Iterable[Step], _what: str) -> Iterable[Step]:
    return steps
