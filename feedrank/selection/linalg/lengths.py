"""Lengths of vectors that nobody has measured yet. A call that never looks at a vector need not read it."""

import numpy as np

from feedrank.jit import Array, inline
from feedrank.jit.dots import squared_lengths
from feedrank.selection.pool import Vectors, inverse_length, vector

UNMEASURED = np.inf  # as a scale; until then the vector counts as usable


@inline
def measure(vectors: Vectors, batch: Array, new: Array, squares: Array) -> bool:
    """Set the batch's scales, and say whether all the new ones are usable. The last two are scratch."""
    count, all_usable = 0, True
    for index in batch:
        new[np.uint32(count)] = index
        count += vectors.scales[index] == UNMEASURED
    squared_lengths(vectors.values, vectors.starts, new[:count], squares, vectors.dimensions)
    for slot in range(count):
        if 1e-30 < squares[slot] < 1e30:
            vectors.scales[new[slot]] = 1 / np.sqrt(np.float64(squares[slot]))
        else:
            vectors.scales[new[slot]] = inverse_length(vector(vectors, new[slot]))
            all_usable &= vectors.scales[new[slot]] > 0
    return all_usable
