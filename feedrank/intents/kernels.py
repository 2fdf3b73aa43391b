"""The loops that a query goes through. As NumPy calls on arrays this small, their overhead would dominate."""

import numpy as np

from feedrank.jit import Array, kernel

_LOWEST_LOGIT = -50.0


@kernel
def run_keys(codes: Array, multipliers: Array, lengths: tuple[int, ...]) -> Array:
    """A key for each run of codes of each length. The runs of length n are weighed by `multipliers[n]`."""
    keys, count = np.zeros(len(lengths) * len(codes), np.uint64), 0  # unsigned, so as to wrap
    for length in lengths:
        for start in range(len(codes) - length + 1):
            for at in range(length):
                keys[count] += codes[start + at] * multipliers[length, at]
            count += 1
    return keys[:count].view(np.int64)


@kernel
def add_weights(wanted: Array, rows: Array, keys: Array, topics: Array, weights: Array, sums: Array) -> int:
    """Of each wanted key that is at its row of `keys`. Returns how many are."""
    found, scale = 0, 1 / np.sqrt(len(wanted))
    for at in range(len(wanted)):
        row = rows[at]
        if row < len(keys) and keys[row] == wanted[at]:
            found += 1
            for column in range(topics.shape[1]):
                sums[topics[row, column]] += scale * weights[row, column]
    return found


@kernel
def calibrated_shares(
    evidence: Array, biases: Array, prior: Array, evidence_scale: float, bias_scale: float, prior_odds: float
) -> Array:
    """Each topic's logistic chance, scaled to sum to 1, and mixed with the prior."""
    shares, total = np.zeros(len(prior)), 0.0
    for topic in range(len(prior)):
        logit = max(evidence_scale * evidence[topic] + bias_scale * biases[topic], _LOWEST_LOGIT)
        shares[topic] = 1 / (1 + np.exp(-logit))
        total += shares[topic]
    for topic in range(len(prior)):
        shares[topic] = (shares[topic] / total + prior_odds * prior[topic]) / (1 + prior_odds)
    return shares


@kernel
def highest(shares: Array, most: int, least_of_the_first: float) -> Array:
    """The indices of the highest shares, in order."""
    kept, count, floor = np.zeros(most + 1, np.int64), 0, 0.0
    for share in shares:
        floor = max(floor, least_of_the_first * share)
    for index in range(len(shares)):
        if shares[index] >= floor:
            place = count
            while place and shares[kept[place - 1]] < shares[index]:
                kept[place] = kept[place - 1]
                place -= 1
            kept[place], count = index, min(most, count + 1)
    return kept[:count]
