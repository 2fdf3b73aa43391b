"""The points in a batch at which a test can watch a worker, or crash it."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any


class Step(Enum):
    FETCHED = auto()  # given the inbox
    STORE_WRITTEN = auto()  # given the commits
    HANDLED = auto()  # given the topic
    RECORD_SENT = auto()
    ALL_SENT = auto()
    COMMITTING = auto()
    COMMITTED = auto()


type OnStep = Callable[[Step, Any], None]


def unwatched(step: Step, subject: Any) -> None:
    """The default."""
