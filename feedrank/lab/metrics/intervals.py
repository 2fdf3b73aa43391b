"""Means with 95% intervals, by a bootstrap that resamples whole users, since their requests are alike."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
FEWEST_USERS = 10  # with fewer, a bootstrap interval is far too narrow
_ROWS = 4096  # further users share rows, which keeps each one whole and memory bounded

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None


class Means:
    """Any number of running means over the same users. All use the same resamples, so they are paired."""

    def __init__(self) -> None:
        self._sums: dict[Hashable, Floats] = defaultdict(lambda: np.zeros((2, _ROWS)))
        self._row_of: dict[Hashable, int] = {}
        self.users = self._row = 0

    def turn_to(self, user: Hashable | None) -> None:
        """What is added next belongs to this user. None is somebody who never comes again."""
        if user in self._row_of:
            self._row = self._row_of[user]
            return
        self._row, self.users = self.users % _ROWS, self.users + 1
        if user is not None:
            self._row_of[user] = self._row

    def add(self, key: Hashable, amount: float | None, out_of: float = 1.0) -> None:
        """The mean is the sum of the amounts over the sum of `out_of`. None adds nothing."""
        if amount is not None:
            sums = self._sums[key]
            sums[0, self._row] += amount
            sums[1, self._row] += out_of

    def value(self, key: Hashable) -> float | None:
        amount, out_of = self._sums[key].sum(axis=1)
        return float(amount / out_of) if out_of else None

    def mean(self, key: Hashable) -> Estimate | None:
        return _estimate(self._resampled(key))

    def difference(self, key: Hashable, base: Hashable) -> Estimate | None:
        return _estimate(self._resampled(key) - self._resampled(base))

    def ratio(self, key: Hashable, base: Hashable) -> Estimate | None:
        with np.errstate(invalid="ignore", divide="ignore"):
            return _estimate(self._resampled(key) / self._resampled(base))

    def _resampled(self, key: Hashable) -> Floats:
        """The mean itself, then that of each resample if there are enough users for any."""
        sums = self._sums[key][:, : min(self.users, _ROWS)]
        amounts, out_of = sums @ _multiplicities(sums.shape[1]).T
        with np.errstate(invalid="ignore", divide="ignore"):
            means = np.asarray(amounts / out_of)
        means[1:] += 0 if np.count_nonzero(sums[1]) >= FEWEST_USERS else np.nan
        return means


@lru_cache(maxsize=1)
def _multiplicities(users: int) -> Floats:
    """How often each resample holds each user, under a first row of ones. Seeded, so that runs agree."""
    if not users:
        return np.zeros((1, 0))
    drawn = np.random.default_rng(0).multinomial(users, np.full(users, 1 / users), RESAMPLES)
    return np.vstack((np.ones(users), drawn))


def _estimate(means: Floats) -> Estimate | None:
    value, resampled = float(means[0]), means[1:][np.isfinite(means[1:])]
    if not np.isfinite(value):
        return None
    return Estimate(value, *np.quantile(resampled, (0.025, 0.975)).tolist() if len(resampled) else ())
