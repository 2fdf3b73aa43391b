"""Candidates' unit vectors rounded to bytes, for a quick lower bound on their dot products with one vector.

Where every candidate must be looked at for every pick, the time goes on reading memory, and these take a
quarter of it, which makes MSD twice as fast over `make bench-diversify` and four times in its largest hard
cases. They only rule candidates out: whatever is picked has been worked out in float32.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline, summation
from feedrank.jit.arrays import counting
from feedrank.jit.dots import ROUNDED_LANES, rounded_dots
from feedrank.selection.pool import BATCH, Vectors, vector

_BYTE, _SHORT = 127, 32767


class Rounded(NamedTuple):
    values: Array
    starts: Array
    steps: Array  # what 1 stands for in each candidate's bytes; -1 until it is first wanted
    everyone: Array
    target: Array
    target_terms: Array  # its step, and the most that rounding takes off a product for each candidate's step
    products: Array


@allocating
def new_rounded(dimensions: int, candidates: int) -> Rounded:
    width = (dimensions + ROUNDED_LANES - 1) & -ROUNDED_LANES
    starts, steps = np.empty(candidates, np.int64), np.empty(candidates)
    for index in range(candidates):
        starts[index], steps[index] = index * width, -1.0
    return Rounded(
        np.empty(candidates * width, np.int8),  # padding meets the target's zeros
        starts,
        steps,
        counting(candidates),
        np.zeros(width, np.int16),
        np.zeros(2),
        np.empty(max(BATCH, candidates), np.int32),
    )


@inline
def _round(values: Array, out: Array, highest: int) -> float:
    """To whole numbers up to `highest` in size. Returns what 1 stands for."""
    largest = np.float32(1e-30).view(np.int32)
    for index in range(len(values)):  # the bits of positive floats are in order, and integers vectorise
        largest = max(largest, np.int32(np.float32(values[index]).view(np.int32) & 0x7FFFFFFF))
    scale = np.float32(highest) / np.int32(largest).view(np.float32)
    for index in range(len(values)):
        out[index] = np.int32(np.rint(values[index] * scale))
    return float(1 / np.float64(scale))


@summation
def _absolute_sum(values: Array) -> float:
    total = np.float32(0)
    for index in range(len(values)):
        total += abs(values[index])
    return float(total)


@inline
def aim(rounded: Rounded, target: Array) -> None:
    step = _round(target, rounded.target, min(_SHORT, (2**31 - 1) // (_BYTE * len(rounded.target))))
    # Each side is off by at most half a step in each dimension. The rest covers float32's own rounding.
    slack = 0.51 * (_absolute_sum(target) + _BYTE * len(target) * step)
    rounded.target_terms[0], rounded.target_terms[1] = step, slack


@inline
def multiply(rounded: Rounded, vectors: Vectors, batch: Array) -> None:
    for index in batch:
        if rounded.steps[index] < 0:
            row, scale = rounded.values[rounded.starts[index] :], vectors.scales[index]
            rounded.steps[index] = _round(vector(vectors, index), row, _BYTE) * scale if scale else 0.0
    rounded_dots(rounded.values, rounded.starts, batch, rounded.products, rounded.target)


@inline
def multiply_all(rounded: Rounded) -> None:
    """Slots are then the candidates' indices. Products mean nothing for those that were never wanted."""
    rounded_dots(rounded.values, rounded.starts, rounded.everyone, rounded.products, rounded.target)


@inline
def least_product(rounded: Rounded, slot: int, index: int) -> float:
    """Of the target with the unit vector of the candidate in that slot of the last batch."""
    step, slack = rounded.target_terms[0], rounded.target_terms[1]
    return float(rounded.steps[index] * (rounded.products[slot] * step - slack))
