"""A draft's caps and floors, as the records that the search reads."""

import math

import numpy as np

from feedrank.messages.keys import id_key
from feedrank.rules.model.draft import Limit

# Who counts under a limit, and how a slate's count is remembered for later ones.
SOURCE = np.dtype([(name, np.int64) for name in ("predicate", "column", "salt", "memory", "seconds")])
NOT_REMEMBERED, FOR_A_WINDOW, FOR_THE_SESSION, FOR_A_TIME = range(4)


def limit_record(limit: Limit) -> tuple[int, ...]:
    """A LIMIT."""
    start, stop = limit.positions.start, limit.positions.stop
    return limit.constraint, limit.is_floor, limit.per is not None, limit.bound, start, stop, limit.window


def source_record(limit: Limit, number: int, predicate: int, column: int) -> tuple[int, ...]:
    """A SOURCE. Stored counts are found by its salt, so that must not depend on the other rules."""
    memory, seconds = _memory_of(limit)
    name = f"{limit.rule.casefold()}\0{limit.per or ''}\0{memory}"
    return predicate, column, id_key(number if memory == NOT_REMEMBERED else name), memory, seconds


def _memory_of(limit: Limit) -> tuple[int, int]:
    if limit.over is None:
        return FOR_A_WINDOW if limit.window and not limit.is_floor else NOT_REMEMBERED, 0
    return (FOR_THE_SESSION, 0) if limit.over == "session" else (FOR_A_TIME, math.ceil(limit.over))
