"""Tells ordinary scores from those that were set by hand: masks and padding far below, overrides far above.

An outlier lies beyond an empty stretch of magnitudes, which a ranker's own scores do not leave.
"""

import numpy as np

from feedrank.jit import Array, inline, stage

_BINADE = np.dtype([("count", np.int64), ("least", np.float64), ("most", np.float64)])
_POSITIVE, _NEGATIVE = range(2)
_LEAST_GAP = 8.0
_GAP_FOR_FEW = 400.0  # over their number squared: a few scores leave wide gaps by chance
_MOST_OVERRIDES = 20  # more than these are the ranker's top
_ONE_MASK = 1.05  # a mask that is added to the scores leaves them this close together
_MARKERS = (-999.0, -9999.0)
_FAR_FROM_MARKERS = -100.0


@inline
def _exponent(score: float) -> int:
    return int((np.float64(score).view(np.int64) >> 52) & 0x7FF)


@stage
def _binades(scores: Array) -> Array:
    """[power of two, sign], from the least magnitude that is not zero to the greatest."""
    least, most = np.inf, 0.0
    for score in scores:
        least, most = min(least, abs(score)) if score else least, max(most, abs(score))
    first = _exponent(least)
    binades = np.zeros((_exponent(most) - first + 1 if most > _LEAST_GAP * least else 0, 2), _BINADE)
    if len(binades):
        for score in scores:
            if score:
                binade, size = (
                    binades[_exponent(score) - first, _NEGATIVE if score < 0 else _POSITIVE],
                    abs(score),
                )
                binade.least, binade.most = min(binade.least or size, size), max(binade.most, size)
                binade.count += 1
    return binades


@inline
def _distinct(binades: Array, power: int, sign: int, within: float) -> int:
    """How many scores a binade holds, with those that are all but equal counting as one."""
    binade = binades[power, sign]
    return int(min(1, binade.count) if binade.most <= within * binade.least else binade.count)


@stage
def least_outlier(scores: Array) -> float:
    """The magnitude from which scores are outliers, or infinity."""
    binades, overrides, masks = _binades(scores), 0, 0
    for power in range(len(binades)):
        overrides += binades[power, _POSITIVE].count
        masks += _distinct(binades, power, _NEGATIVE, _ONE_MASK)
    ordinary, greatest = 0, 0.0
    for power in range(len(binades)):
        positive, negative = binades[power, _POSITIVE], binades[power, _NEGATIVE]
        least = min(positive.least or np.inf, negative.least or np.inf)
        are_few = overrides <= min(ordinary, _MOST_OVERRIDES) and masks <= max(ordinary, len(_MARKERS))
        if ordinary and are_few and np.inf > least > greatest * (_LEAST_GAP + _GAP_FOR_FEW / ordinary**2):
            return float(least)
        ordinary += _distinct(binades, power, _POSITIVE, 1.0) + _distinct(binades, power, _NEGATIVE, 1.0)
        overrides -= positive.count
        masks -= _distinct(binades, power, _NEGATIVE, _ONE_MASK)
        greatest = max(greatest, positive.most, negative.most)
    return np.inf


@inline
def highest_mask(scores: Array, outlier: float) -> float:
    """Scores up to this one are masks: negative outliers, and the usual markers if no other score is near."""
    has_marker = is_near = False
    for score in scores:
        if -outlier < score <= _FAR_FROM_MARKERS:
            has_marker, is_near = has_marker or score in _MARKERS, is_near or score not in _MARKERS
    return _MARKERS[0] if has_marker and not is_near else -outlier


@inline
def is_padding(scores: Array, mask: float) -> bool:
    """Whether a group that is scaled apart holds nothing else, as when padding has no `source`."""
    low, high = np.inf, -np.inf
    for score in scores:
        if score > mask:
            low, high = min(low, score), max(high, score)
    return bool(high <= _MARKERS[0] and low >= _ONE_MASK * high)
