"""Array helpers for compiled code, which take far less time to compile than numba's general ones."""

import numpy as np

from feedrank.jit import Array, allocating


@allocating
def counting(count: int) -> Array:
    numbers = np.empty(count, np.uint32)
    for index in range(count):
        numbers[index] = index
    return numbers


@allocating
def joined(first: Array, second: Array) -> Array:
    both = np.empty(len(first) + len(second), first.dtype)
    for index in range(len(first)):
        both[index] = first[index]
    for index in range(len(second)):
        both[len(first) + index] = second[index]
    return both


@allocating
def falling_order(values: Array) -> Array:
    """The indices from the highest value down. Equal values keep their order, and NaN comes last."""
    negated = np.empty(len(values), values.dtype)
    for index in range(len(values)):
        negated[index] = -values[index]
    return np.argsort(negated, kind="mergesort")


@allocating
def aligned_rows(count: int, dimensions: int) -> Array:
    """Float32 zeros, each row padded to whole cache lines: a read that straddles two takes twice as long."""
    width = (dimensions + 15) & -16
    floats = np.zeros(count * width + 15, np.float32)
    first = -(np.int64(floats.ctypes.data) // 4) & 15
    return floats[first : first + count * width].reshape((count, width))
