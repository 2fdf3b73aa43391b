"""Chooses a strength under a relevance budget, from noisy measurements."""

from collections.abc import Sequence
from statistics import fmean


def falling_fit(values: Sequence[float]) -> list[float]:
    """The closest sequence that never rises (pool adjacent violators)."""
    runs: list[list[float]] = []
    for value in values:
        runs.append([value])
        while len(runs) > 1 and fmean(runs[-2]) < fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    return [fmean(run) for run in runs for _ in run]


def best_within(relevances: Sequence[float], diversities: Sequence[float], least: float) -> int | None:
    """The index of the most diverse of one method's results, given by rising strength, that keeps `least`.

    Past some point more strength only costs relevance, so a result that beats weaker ones there was lucky.
    It has to keep `least` after smoothing too.
    """
    pairs = enumerate(zip(relevances, falling_fit(relevances), strict=True))
    fitting = [index for index, pair in pairs if min(pair) >= least - 1e-12]
    return max(fitting, key=lambda index: diversities[index], default=None)
