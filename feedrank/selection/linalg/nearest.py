"""Each candidate's highest cosine with a list of directions, at least 0, worked out only as far as needed."""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline
from feedrank.selection.linalg.directions import GROUP, Directions, clear, compare, enlist, new_directions
from feedrank.selection.pool import Vectors


class Nearest(NamedTuple):
    others: Directions
    cosines: Array  # the highest among the directions that each candidate has met


@allocating
def new_nearest(capacity: int, dimensions: int, candidates: int) -> Nearest:
    return Nearest(new_directions(capacity, dimensions, candidates), np.zeros(candidates))


@inline
def forget(nearest: Nearest) -> None:
    if nearest.others.filled[0]:
        nearest.cosines[:] = 0.0
    clear(nearest.others)


@inline
def catch_up(
    nearest: Nearest, vectors: Vectors, batch: Array, base: Array, weight: float, floor: float
) -> None:
    """A candidate stops early once its `base` less `weight` times its cosine is under `floor`."""
    others, count = nearest.others, 0
    for first in range(enlist(others, vectors, batch), others.filled[0], GROUP):
        compared, count, end = compare(others, vectors, first, count), 0, min(first + GROUP, others.filled[0])
        for slot in range(compared):
            index, products = others.active[slot], others.products[slot]
            highest = max(max(products[0], products[1]), max(products[2], products[3]))
            nearest.cosines[index] = max(nearest.cosines[index], highest * vectors.scales[index])
            others.active[count], others.met[index] = index, end
            count += base[index] - weight * nearest.cosines[index] >= floor
