"""Array helpers for compiled code, which take far less time to compile than numba's general ones."""

import numpy as np

from feedrank.jit import Array, allocating, inline

_RUN = 64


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


@inline
def _rank_runs(values: Array, order: Array, into_values: Array, into_order: Array) -> None:
    """Sorts each run by counting who goes before whom, which takes vector instructions and no branch."""
    for start in range(0, len(values), _RUN):
        run = values[start : start + _RUN]
        for at in range(len(run)):
            own, place = run[at], start
            for other in range(len(run)):
                place += (run[other] > own) | ((run[other] == own) & (other < at))
            into_values[place], into_order[place] = own, order[start + at]


@inline
def _merge_runs(values: Array, order: Array, into_values: Array, into_order: Array, width: int) -> None:
    for start in range(0, len(values), 2 * width):
        middle, stop = min(start + width, len(values)), min(start + 2 * width, len(values))
        left, right = start, middle
        for at in range(start, stop):
            is_higher = values[np.uint64(min(right, stop - 1))] > values[np.uint64(left)]
            takes_right = (left == middle) | ((right < stop) & is_higher) if middle < stop else False
            source = np.uint64(right if takes_right else left)
            into_values[np.uint64(at)], into_order[np.uint64(at)] = values[source], order[source]
            left, right = left + 1 - takes_right, right + takes_right


@allocating
def falling_order(values: Array) -> Array:
    """The indices from the highest value down. Equal values keep their order, and NaN comes last."""
    numbers, order, count = np.empty(len(values), values.dtype), np.empty(len(values), np.int64), 0
    for index in range(len(values)):
        numbers[count], order[count] = values[index], index
        count += values[index] == values[index]
    spare_numbers, spare_order, last = np.empty(count, values.dtype), np.empty(len(values), np.int64), count
    for index in range(len(values) * (count < len(values))):
        if values[index] != values[index]:
            order[last] = spare_order[last] = index
            last += 1
    numbers, width = numbers[:count], _RUN
    _rank_runs(numbers, order, spare_numbers, spare_order)
    while width < count:
        _merge_runs(spare_numbers, spare_order, numbers, order, width)
        numbers, order, spare_numbers, spare_order = spare_numbers, spare_order, numbers, order
        width *= 2
    return spare_order


@allocating
def aligned_rows(count: int, dimensions: int) -> Array:
    """Float32 zeros, each row padded to whole cache lines: a read that straddles two takes twice as long."""
    width = (dimensions + 15) & -16
    floats = np.zeros(count * width + 15, np.float32)
    first = -(np.int64(floats.ctypes.data) // 4) & 15
    return floats[first : first + count * width].reshape((count, width))
