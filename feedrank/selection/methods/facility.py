"""Facility location: (1 - s) r + s sqrt(mean over candidates j of max(0, sim(i, j) - covered_j)).

covered_j is j's highest similarity to a pick, at least 0. The root spreads small means over 0..1.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, inline, routine, stage, summation
from feedrank.jit.arrays import aligned_rows
from feedrank.jit.dots import dot_table
from feedrank.selection.directions import GROUP, write_unit
from feedrank.selection.pool import Gains, Pool, start_from_relevance

READS = ("vectors", "every vector")
RESCORES = False
_ROWS_AT_ONCE = 32


class Coverage(NamedTuple):
    units: Array  # a row for every entry, of zeros if it has no vector
    values: Array  # the same, end to end
    starts: Array
    embedded: int
    covered: Array
    similarities: Array  # a row for each entry that has been looked at
    row_of: Array
    rows_used: Array
    new: Array
    products: Array


def work(candidates: int, dimensions: int, size: int) -> int:
    return candidates * candidates * (dimensions + size)


@stage
def start(pool: Pool) -> Coverage:
    entries, count, embedded = len(pool.relevance), pool.candidates, 0
    units, starts = aligned_rows(entries + GROUP, pool.vectors.dimensions), np.empty(entries, np.int64)
    for index in range(entries):
        starts[index] = index * units.shape[1]
        if pool.vectors.scales[index] > 0:
            write_unit(units[index], pool.vectors, index)
            embedded += index < count
    return Coverage(
        units,
        units.reshape(units.size),
        starts,
        embedded,
        np.zeros(count, np.float32),
        np.empty((entries, count + GROUP), np.float32),
        np.full(entries, -1, np.int32),
        np.zeros(1, np.int64),
        np.empty(_ROWS_AT_ONCE, np.uint32),
        np.empty((_ROWS_AT_ONCE, GROUP), np.float32),
    )


@routine
def _fill_rows(state: Coverage, candidates: int, batch: Array) -> None:
    """Several rows are filled from one reading of all the vectors."""
    count, products = 0, state.products
    for slot in range(len(batch)):
        if state.row_of[batch[slot]] < 0:
            state.row_of[batch[slot]], state.new[count] = state.rows_used[0] + count, batch[slot]
            count += 1
        if count == _ROWS_AT_ONCE or (count and slot + 1 == len(batch)):
            new, rows = state.new[:count], state.similarities[state.rows_used[0] :]
            for first in range(0, candidates, GROUP):
                dot_table(
                    state.values, state.starts, new, products, state.units[first:], state.units.shape[1]
                )
                for row in range(count):
                    found = products[row, 0], products[row, 1], products[row, 2], products[row, 3]
                    part = rows[row, first:]
                    part[0], part[1], part[2], part[3] = found
            state.rows_used[0], count = state.rows_used[0] + count, 0


@summation
def _improvement(similarities: Array, covered: Array) -> float:
    total = 0.0
    for other in range(len(covered)):
        gap = similarities[other] - covered[other]
        total += np.float64(gap if gap > 0 else np.float32(0))
    return total


@inline
def reset(state: Coverage, pool: Pool, gains: Gains) -> None:
    state.covered[:] = 0
    start_from_relevance(pool, gains, pool.strength)


@inline
def pick(state: Coverage, pool: Pool, gains: Gains, index: int) -> None:
    state.new[0] = index
    _fill_rows(state, pool.candidates, state.new[:1])
    row = state.similarities[state.row_of[index]]
    for other in range(len(state.covered)):
        state.covered[other] = max(state.covered[other], row[other])


@inline
def refresh(state: Coverage, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    _fill_rows(state, pool.candidates, batch)
    for index in batch:
        improvement = _improvement(state.similarities[state.row_of[index]], state.covered)
        gains.spread[index] = pool.strength * np.sqrt(min(1.0, improvement / max(1, state.embedded)))
