"""Tells ordinary scores from those that were set by hand: masks and padding far below, overrides far above.

An outlier lies beyond an empty stretch of magnitudes, which a ranker's own scores do not leave.
"""

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating

_BINADE = np.dtype([("count", np.int64), ("least", np.float64), ("most", np.float64)])
_BINADE_BITS = np.dtype([(name, np.int64) for name in ("count", "least", "most")])
_POSITIVE, _NEGATIVE = range(2)
_MAGNITUDE, _MANTISSA_BITS, _INFINITY = 2**63 - 1, 52, 0x7FF << 52
_POWERS_IN_A_GAP = 3
_LEAST_GAP = 8.0
_GAP_FOR_FEW = 400.0  # over their number squared: a few scores leave wide gaps by chance
_MOST_OVERRIDES = 20  # more than these are the ranker's top
_ONE_MASK = 1.05  # a mask that is added to the scores leaves them this close together
_MARKERS = (-999.0, -9999.0)
_FAR_FROM_MARKERS = -100.0


@nonallocating
def _magnitudes(bits: Array) -> tuple[int, int]:
    """The least that is not zero, and the greatest. Floats' bits are in order, and integers vectorise."""
    least, most = _MAGNITUDE, 0
    for index in range(len(bits)):
        size = bits[index] & _MAGNITUDE
        least, most = min(least, size if size else _MAGNITUDE), max(most, size)
    return least, most


@nonallocating
def _fill_binades(bits: Array, first_exponent: int, binades: Array) -> None:
    for index in range(len(bits)):
        size = bits[index] & _MAGNITUDE
        if size:
            binade = binades[np.uint64((size >> _MANTISSA_BITS) - first_exponent), np.uint64(bits[index] < 0)]
            binade.count += 1
            binade.least, binade.most = min(binade.least, size), max(binade.most, size)


@allocating
def _binades(scores: Array) -> Array:
    """[power of two, sign], from the least magnitude that is not zero to the greatest."""
    bits = scores.view(np.int64)
    least, most = _magnitudes(bits)
    first, last = least >> _MANTISSA_BITS, most >> _MANTISSA_BITS
    binades = np.zeros((last - first + 1 if last - first >= _POWERS_IN_A_GAP else 0, 2), _BINADE_BITS)
    for power in range(len(binades)):
        binades[power, _POSITIVE].least = binades[power, _NEGATIVE].least = _INFINITY
    if len(binades):
        _fill_binades(bits, first, binades)
    return binades.view(_BINADE)


@inline
def _distinct(binades: Array, power: int, sign: int, within: float) -> int:
    """How many scores a binade holds, with those that are all but equal counting as one."""
    binade = binades[power, sign]
    return int(min(1, binade.count) if binade.most <= within * binade.least else binade.count)


@allocating
def least_outlier(scores: Array) -> float:
    """The magnitude from which scores are outliers, or infinity."""
    binades, overrides, masks = _binades(scores), 0, 0
    for power in range(len(binades)):
        overrides += binades[power, _POSITIVE].count
        masks += _distinct(binades, power, _NEGATIVE, _ONE_MASK)
    ordinary, greatest = 0, 0.0
    for power in range(len(binades)):
        positive, negative = binades[power, _POSITIVE], binades[power, _NEGATIVE]
        least = min(positive.least, negative.least)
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
    markers = low_scores = 0
    for index in range(len(scores)):
        score = scores[index]
        is_low = (-outlier < score) & (score <= _FAR_FROM_MARKERS)
        low_scores += is_low
        markers += is_low & ((score == _MARKERS[0]) | (score == _MARKERS[1]))
    return _MARKERS[0] if 0 < markers == low_scores else -outlier


@inline
def is_padding(scores: Array, mask: float) -> bool:
    """Whether a group that is scaled apart holds nothing else, as when padding has no `source`."""
    low, high = np.inf, -np.inf
    for score in scores:
        if score > mask:
            low, high = min(low, score), max(high, score)
    return bool(high <= _MARKERS[0] and low >= _ONE_MASK * high)
