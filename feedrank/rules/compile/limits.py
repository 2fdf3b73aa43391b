"""A draft's caps and floors, as the records that the search reads."""

import math

import numpy as np

from feedrank.messages.keys import id_key
from feedrank.rules.model.draft import Limit
from feedrank.selection.constraints.state import NO_PARTNER

# Who counts under a limit, and how a slate's count is remembered for later ones.
SOURCE = np.dtype([(name, np.int64) for name in ("predicate", "column", "salt", "memory", "seconds")])
NOT_REMEMBERED, FOR_A_WINDOW, FOR_THE_SESSION, FOR_A_TIME, BY_IMPRESSIONS = range(5)
NO_PREDICATE = -1


def limit_record(limit: Limit, number: int) -> tuple[int, ...]:
    """A LIMIT."""
    common = limit.constraint, limit.is_floor, limit.per is not None, limit.bound
    if limit.partner is not None:
        return *common, 0, 0, 0, limit.partner, limit.reach, _salt(limit, number)
    return *common, limit.positions.start, limit.positions.stop, limit.window, NO_PARTNER, 0, 0


def source_record(limit: Limit, number: int, predicate: int, column: int) -> tuple[int, ...]:
    """A SOURCE."""
    return predicate, column, _salt(limit, number), *_memory_of(limit)


def _salt(limit: Limit, number: int) -> int:
    """Stored counts are found by it, so it must not depend on the other rules."""
    memory, _ = _memory_of(limit)
    side = "" if limit.partner is None else f"\0{limit.partner - number}"
    name = f"{limit.rule.casefold()}\0{limit.per or ''}\0{memory}{side}"
    return id_key(number if memory == NOT_REMEMBERED else name)


def _memory_of(limit: Limit) -> tuple[int, int]:
    if limit.over is None:
        return FOR_A_WINDOW if limit.window and not limit.is_floor else NOT_REMEMBERED, 0
    if limit.over == "session":
        return FOR_THE_SESSION, 0
    return BY_IMPRESSIONS if limit.counts_impressions else FOR_A_TIME, math.ceil(limit.over)
