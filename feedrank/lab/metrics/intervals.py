"""Means with 95% intervals that take whole users as the unit, since a user's requests are alike."""

from array import array
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

FEWEST_USERS = 30  # with fewer, a 95% interval of a skewed measure holds the truth too seldom
_ROWS = 4096  # further users share rows, which keeps each one whole and memory bounded
_ROUNDING = 1e-9
# A small sample often lacks a measure's rare large values. Margins set by simulation make up for that.
# The first grows under 50 users, and fades past 100 degrees of freedom.
_EXTRA_QUANTILE, _SKEW_FACTOR = 0.01, 2

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """It has no interval if the users are too few, or all alike, to tell how much others would differ."""

    value: float
    low: float | None = None
    high: float | None = None

    def shifted(self, by: float) -> Estimate:
        return Estimate(*(each + by for each in (self.value, self.low, self.high) if each is not None))

    def scaled(self, by: float) -> Estimate:
        return Estimate(*(each * by for each in (self.value, self.low, self.high) if each is not None))


class Means:
    """Any number of running means over the same users, so that their differences are paired."""

    def __init__(self) -> None:
        self._sums: dict[Hashable, array[float]] = {}  # (amount, out of) for each row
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
            sums, at = self._sums.setdefault(key, array("d")), 2 * self._row
            sums.extend([0.0] * (at + 2 - len(sums)))
            sums[at] += amount
            sums[at + 1] += out_of

    def add_all[Key: Hashable](self, readings: Mapping[Key, tuple[float, float]]) -> None:
        for key, reading in readings.items():
            self.add(key, *reading)

    def sums(self, key: Hashable) -> Floats:
        """(amount, out of) for each user, in their order of arrival. Past 4,096, users share rows."""
        sums, given = np.zeros(2 * min(self.users, _ROWS)), self._sums.get(key, ())
        sums[: len(given)] = given
        return sums.reshape(-1, 2)

    def users_in(self, key: Hashable) -> int:
        """Those who count in this mean. It is an estimate if users share rows."""
        return round(np.mean(self.sums(key)[:, 1] != 0) * self.users) if self.users else 0

    def value(self, key: Hashable) -> float | None:
        amount, out_of = self.sums(key).sum(axis=0)
        return float(amount / out_of) if out_of else None

    def mean(self, key: Hashable) -> Estimate | None:
        return estimate(jackknife(self.sums(key))[0])

    def difference(self, key: Hashable, base: Hashable) -> Estimate | None:
        own, other = jackknife(self.sums(key), self.sums(base))
        return estimate(own - other)

    def ratio(self, key: Hashable, base: Hashable) -> Estimate | None:
        own, other = jackknife(self.sums(key), self.sums(base))
        with np.errstate(invalid="ignore", divide="ignore"):
            return estimate(own / other)


def jackknife(*sums: Floats) -> Floats:
    """For each array of users' (amount, out of): its mean, and then that without each user in turn."""
    stacked = np.stack(sums)
    stacked = stacked[:, stacked.any(axis=(0, 2))]
    totals = stacked.sum(axis=1, keepdims=True)
    left = np.concatenate((totals, totals - stacked), axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(left[..., 0] / left[..., 1])


def standard_error(replicates: Floats) -> float:
    """Of any function of the means from `jackknife`."""
    return float(np.std(replicates[1:]) * np.sqrt(len(replicates) - 2))


def estimate(replicates: Floats) -> Estimate | None:
    """Student's interval, widened where a few users cause most of the spread and on the side of the skew.

    The degrees of freedom are Satterthwaite's, and the term for skew is the first of Cornish and Fisher's.
    """
    value, users = float(replicates[0]), len(replicates) - 1
    if not np.isfinite(value):
        return None
    if users < FEWEST_USERS or not np.isfinite(replicates).all():
        return Estimate(value)
    if (error := standard_error(replicates)) <= _ROUNDING * max(1, abs(value)):
        return Estimate(value)
    influences = (replicates[1:].mean() - replicates[1:]) / replicates[1:].std()
    skew, kurtosis = np.mean(influences**3), np.mean(influences**4)
    freedom = min(users - 1, 2 * users / max(kurtosis - 1, _ROUNDING))
    t = float(stdtrit(freedom, 0.975 + _EXTRA_QUANTILE * min(1, 100 / freedom) * max(1, 50 / users)))
    lean = float(_SKEW_FACTOR * skew * (2 * 1.96**2 + 1) / (6 * np.sqrt(users)))
    return Estimate(value, value - error * (t - min(0, lean)), value + error * (t + max(0, lean)))
