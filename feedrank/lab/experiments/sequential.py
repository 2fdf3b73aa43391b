"""Tests that stay valid however often somebody looks, and whenever they stop."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, ndtr, stdtrit

from feedrank.lab.metrics.intervals import FEWEST_USERS, Estimate, Floats

_RISK = 0.05
# The mixture's variance, which makes intervals tightest near 2,000 users. From 200 users to ten million they
# are then within a third of that.
_MIXING = 8.2 / 2000
_RATIO_PRIOR = 100  # a split that is wrong is taken to be wrong by about 5 points


def difference(variant: Floats, control: Floats, comparisons: int = 1) -> Estimate | None:
    """Of two groups' means, from one value for each user. `comparisons` share the risk of 5%.

    The interval is the asymptotic confidence sequence of a normal mixture: with a chance of 95%, it holds the
    true difference at every look.
    """
    if not (len(variant) and len(control)):
        return None
    value, sizes = float(variant.mean() - control.mean()), np.array([len(variant), len(control)])
    if sizes.min() < FEWEST_USERS:
        return Estimate(value)
    variances = np.array([variant.var(ddof=1), control.var(ddof=1)])
    # A small group that has not yet met a heavy user understates its variance, and the pooled one does not.
    pooled = np.average(variances, weights=sizes - 1)
    error = math.sqrt(max(np.sum(variances / sizes), pooled * np.sum(1 / sizes)))
    if error <= 1e-9 * max(1, abs(value)):
        return Estimate(value)
    information = _MIXING * 4 / np.sum(1 / sizes)
    reach = math.sqrt((1 + 1 / information) * math.log((1 + information) * (comparisons / _RISK) ** 2))
    margin = -error * float(stdtrit(sizes.min() - 1, ndtr(-reach)))
    return Estimate(value, value - margin, value + margin)


def sample_ratio_p(users: ArrayLike, shares: ArrayLike) -> float:
    """A p-value for the groups' sizes having come from these shares, none of which is 0.

    It is one over the Bayes factor of a Dirichlet mixture, valid at every look by Ville's inequality.
    """
    counts, expected = np.asarray(users, float), np.asarray(shares, float) / np.asarray(shares).sum()
    prior = _RATIO_PRIOR * expected
    mixture = np.sum(gammaln(prior + counts) - gammaln(prior))
    mixture -= gammaln(_RATIO_PRIOR + counts.sum()) - gammaln(_RATIO_PRIOR)
    return math.exp(min(0.0, counts @ np.log(expected) - mixture))
