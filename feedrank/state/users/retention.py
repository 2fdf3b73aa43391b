"""How much of a user's past is kept, and for how long."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedrank.engine import history as kinds
from feedrank.jit import Array

DAY = 86400
MAX_TALLIES = 20_000  # against caps over a duration, and again against those over a session
_ITEMS = 10_000
_CREATORS, _EVENT_IDS = 60, 30


@dataclass(frozen=True)
class Retention:
    """Lifetimes in seconds."""

    history: int = 90 * DAY
    session: int = DAY  # since its last request
    slate: int = 3600  # how long a repeated request gets the same slate
    scale: float = 1.0

    @property
    def items(self) -> int:
        """How many served items are remembered, and how many seen ones."""
        return math.ceil(_ITEMS * self.scale)

    @property
    def longest_listed(self) -> int:
        """The lifetime of the keys that a history lists for erasure."""
        return max(self.session, self.slate)

    @cached_property
    def limits(self) -> Array:
        """For `merge`, by kind. Items have none there, since they move on to the archive."""
        limits = np.full(kinds.KINDS, 2**62)
        limits[kinds.CREATOR_SERVED] = math.ceil(_CREATORS * self.scale)
        limits[kinds.EVENT_ID] = math.ceil(_EVENT_IDS * self.scale)
        return limits
