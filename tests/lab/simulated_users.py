"""Simulations on arrays, for the tests and for benchmarks/decisions.py."""

import numpy as np
from scipy.stats import ttest_ind_from_stats

from feedrank.lab.experiments.sequential import difference
from feedrank.lab.metrics.intervals import estimate, jackknife

DAYS = 28


def coverage(population, users, samples):
    """The share of the intervals given that hold the population's value, or None if none is given.

    `population` has each user's (amount, out of): one array for a mean, or two for their difference.
    """

    def measured(rows):
        first, *second = jackknife(*(sums[rows] for sums in population))
        return estimate(first - sum(second))

    random, truth = np.random.default_rng(0), measured(slice(None)).value
    found = (measured(random.integers(len(population[0]), size=users)) for _ in range(samples))
    held = [each.low <= truth <= each.high for each in found if each and each.low is not None]
    return np.mean(held) if held else None


def daily_clicks(random, users, share, lift):
    """(the variant's, the control's) clicks so far, each day. Users join over time, and differ much."""
    joined = np.sort(random.geometric(0.12, users).clip(max=DAYS))
    is_varied = random.random(users) < share
    rates = random.lognormal(-2, 1.2, users) * np.where(is_varied, 1 + lift, 1)
    clicks = np.zeros(users)
    for day in range(1, DAYS + 1):
        count = np.searchsorted(joined, day, "right")
        clicks[:count] += random.poisson(rates[:count])
        yield clicks[:count][is_varied[:count]], clicks[:count][~is_varied[:count]]


def share_with_a_winner(tests, users, share, lift):
    """Of tests that are looked at daily: by our intervals, and by Welch's t-test."""
    random, winners = np.random.default_rng(0), np.zeros(2)
    for _ in range(tests):
        is_called, moments = False, []
        for groups in daily_clicks(random, users, share, lift):
            change = difference(*groups)
            if change and change.low is not None:
                is_called |= not change.low <= 0 <= change.high
                moments.append([x for each in groups for x in (each.mean(), each.std(ddof=1), len(each))])
        winners += (
            is_called,
            (ttest_ind_from_stats(*np.array(moments).T, equal_var=False).pvalue < 0.05).any(),
        )
    return winners / tests
