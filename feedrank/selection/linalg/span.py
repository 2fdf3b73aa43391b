"""Each candidate's squared distance d² from the span of the picks, which is its Cholesky residual.

The picks are made orthonormal by Gram-Schmidt, so d² is 1 less the squared cosines with them.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline
from feedrank.jit.dots import dot32, four_dots
from feedrank.selection.linalg.directions import (
    GROUP,
    Directions,
    clear,
    compare,
    enlist,
    new_directions,
    write_unit,
)
from feedrank.selection.pool import BATCH, Pool, pick_capacity

# Under this, a residual is float32's rounding of a vector that lies in the span.
EXHAUSTED = 4e-6


class Span(NamedTuple):
    basis: Directions
    settled: Array  # each candidate's d² after the whole groups that it has met
    residuals: Array


@allocating
def start(pool: Pool) -> Span:
    rank = min(pick_capacity(pool), pool.vectors.dimensions)
    basis = new_directions(rank, pool.vectors.dimensions, pool.candidates)
    return Span(basis, np.empty(pool.candidates), np.empty(BATCH))


@inline
def reset(span: Span) -> None:
    clear(span.basis)
    span.settled[:] = 1.0


@inline
def catch_up(span: Span, pool: Pool, batch: Array) -> int:
    """Returns how many were behind. They are first in `basis.active`, and their d² first in `residuals`."""
    basis, count = span.basis, 0
    for first in range(enlist(basis, pool.vectors, batch), basis.filled[0], GROUP):
        count, is_whole = compare(basis, pool.vectors, first, count), first + GROUP <= basis.filled[0]
        for slot in range(count):
            index, products = basis.active[slot], basis.products[slot]
            scale = pool.vectors.scales[index]
            a, b, c, d = products[0] * scale, products[1] * scale, products[2] * scale, products[3] * scale
            span.residuals[slot] = span.settled[index] - ((a * a + b * b) + (c * c + d * d))
            if is_whole:
                span.settled[index] = span.residuals[slot]
    return count


@inline
def _project_out(row: Array, rows: Array, rank: int) -> None:
    for first in range(0, rank, GROUP):
        a, b, c, d = four_dots(row, rows[first:])
        one, two, three, four = rows[first], rows[first + 1], rows[first + 2], rows[first + 3]
        for at in range(len(row)):
            row[at] -= (a * one[at] + b * two[at]) + (c * three[at] + d * four[at])


@inline
def add(span: Span, pool: Pool, index: int) -> None:
    rows, rank = span.basis.rows, span.basis.filled[0]
    if pool.vectors.scales[index] == 0 or rank == pool.vectors.dimensions:
        return
    rest, row = rows[-1], rows[rank]
    write_unit(rest, pool.vectors, index)
    for _ in range(2):
        _project_out(rest, rows, rank)
        squared = dot32(rest, rest)
        if squared < EXHAUSTED:
            return
        if squared >= 0.25:  # otherwise the subtraction magnified rounding, which a second pass removes
            break
    scale = np.float32(1 / np.sqrt(squared))
    for dimension in range(len(row)):
        row[dimension] = rest[dimension] * scale
    span.basis.filled[0] += 1
