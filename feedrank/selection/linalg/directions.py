"""A growing list of unit vectors, which a batch of candidates catches up with four at a time.

`enlist` files each candidate under the first group of four that it has not met in full. `compare` then takes
the groups in order, and each group's candidates join those that are already under way.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline
from feedrank.jit.arrays import aligned_rows
from feedrank.jit.dots import dot_table
from feedrank.selection.pool import BATCH, Vectors, vector

GROUP = 4
_NONE = 0xFFFFFFFF


class Directions(NamedTuple):
    rows: Array  # zeros beyond those filled; the last is spare
    filled: Array
    met: Array  # for each candidate, how many of the rows it has met
    heads: Array  # for each group, a linked list of the enlisted
    links: Array
    active: Array  # the candidates under way
    products: Array  # of each of those with the current group


@allocating
def new_directions(capacity: int, dimensions: int, candidates: int) -> Directions:
    groups = capacity // GROUP + 1
    return Directions(
        aligned_rows(groups * GROUP + 1, dimensions),
        np.zeros(1, np.int64),
        np.zeros(candidates, np.uint32),
        np.full(groups, _NONE, np.uint32),
        np.empty(candidates, np.uint32),
        np.empty(BATCH, np.uint32),
        np.empty((BATCH, GROUP), np.float32),
    )


@inline
def clear(directions: Directions) -> None:
    if directions.filled[0]:
        for row in range(directions.filled[0]):
            directions.rows[row, :] = 0
        directions.filled[0] = 0
        directions.met[:] = 0


@inline
def write_unit(row: Array, vectors: Vectors, index: int) -> None:
    values, scale = vector(vectors, index), vectors.scales[index]
    for dimension in range(len(values)):
        row[dimension] = values[dimension] * scale


@inline
def append(directions: Directions, vectors: Vectors, index: int) -> None:
    if vectors.scales[index] > 0:
        write_unit(directions.rows[directions.filled[0]], vectors, index)
        directions.filled[0] += 1


@inline
def enlist(directions: Directions, vectors: Vectors, batch: Array) -> int:
    """Those with a vector and rows to meet, which then count as having met all. Returns the first row due."""
    filled = first = directions.filled[0]
    for index in batch:
        if directions.met[index] < filled and vectors.scales[index] > 0:
            group = np.uint32(directions.met[index] // GROUP)
            directions.links[index], directions.heads[group] = directions.heads[group], index
            directions.met[index], first = filled, min(first, group * GROUP)
    return int(first)


@inline
def compare(directions: Directions, vectors: Vectors, first: int, count: int) -> int:
    """Fill `products` for the group that starts at row `first`. Returns how many are now under way."""
    index, directions.heads[first // GROUP] = directions.heads[first // GROUP], _NONE
    while index != _NONE:
        directions.active[count], index = index, directions.links[index]
        count += 1
    chosen, rows = directions.active[:count], directions.rows[first:]
    dot_table(vectors.values, vectors.starts, chosen, directions.products, rows, vectors.dimensions)
    return count
