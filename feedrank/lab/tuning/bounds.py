"""The most relevance that each setting is likely to lose, allowing for the number of settings tried.

A few hundred users fix a loss of nDCG only to within several percent, but a loss of score to within a tenth
of one. Strong settings lose enough of both to show how much nDCG goes for each percent of score. So a mild
setting's loss of nDCG is bounded by its loss of score, times that rate.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from feedrank.lab.metrics.intervals import Floats, jackknife, standard_error
from feedrank.lab.tuning.sweep import SCORE, Trial

_RISK = 0.05  # that any of the bounds is too low


def loss_bounds(trials: Sequence[Trial], baseline: Trial, relevance: str, tried: int) -> list[float]:
    """For settings of one method. Each bound is a share of the baseline's relevance."""
    losses, score_losses = ([_loss(each, baseline, name) for each in trials] for name in (relevance, SCORE))
    reach = float(stdtrit(len(losses[0]) - 2, 1 - _RISK / tried))
    direct, scores = ([_range(each, reach) for each in some] for some in (losses, score_losses))
    if relevance == SCORE:
        return [most for _, most in direct]
    # For each setting that surely loses score: that loss, and the range of its rate.
    rates = [
        (least, loss[0] / most, loss[1] / least)
        for loss, (least, most) in zip(direct, scores, strict=True)
        if least > 0
    ]
    return [
        max(least, min(most, max(0.0, score[1]) * _rate(rates, score[0]))) if rates else most
        for (least, most), score in zip(direct, scores, strict=True)
    ]


def _rate(rates: list[tuple[float, float, float]], score_loss: float) -> float:
    """The tightest bound from a setting that is as strong or stronger, unless any setting refutes it.

    It is never under 1: a ranker's scores are taken to be worth at least what they say.
    """
    tightest = min(most for lost, _, most in rates if lost >= score_loss)
    return max(1.0, tightest, *(least for _, least, _ in rates))


def _loss(trial: Trial, baseline: Trial, measure: str) -> Floats:
    own, whole = jackknife(trial.sums[measure], baseline.sums[measure])
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(1 - own / whole)


def _range(replicates: Floats, reach: float) -> tuple[float, float]:
    if not np.isfinite(replicates).all():  # one user has all of the relevance
        return -np.inf, np.inf
    margin = reach * standard_error(replicates)
    return float(replicates[0] - margin), float(replicates[0] + margin)
