"""Facility location: (1 - s) r + s sqrt(mean over candidates j of max(0, sim(i, j) - covered_j)).

covered_j is j's highest similarity to a pick, at least 0. The root spreads small means over 0..1.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating, summation
from feedrank.jit.arrays import aligned_rows
from feedrank.jit.dots import dot_table
from feedrank.selection.linalg.directions import GROUP, write_unit
from feedrank.selection.methods import MethodSpec
from feedrank.selection.pool import Gains, Pool, start_from_relevance

SPEC = MethodSpec(
    reads_vectors=True,
    reads_every_vector=True,
    is_tuned_by_default=False,  # it would take longer than all the others together
    work=lambda candidates, dimensions, size: candidates * candidates * (dimensions + size),
)
_AT_ONCE = 32


class Coverage(NamedTuple):
    units: Array  # a row for every entry, of zeros if it has no vector; then room for the new ones
    values: Array  # the same, end to end
    starts: Array
    embedded: int
    covered: Array
    similarities: Array  # a row for each entry that has been looked at
    row_of: Array
    rows_used: Array
    new: Array
    unknown: Array
    products: Array


@allocating
def start(pool: Pool) -> Coverage:
    entries, count, embedded = len(pool.relevance), pool.candidates, 0
    units, starts = aligned_rows(entries + _AT_ONCE, pool.vectors.dimensions), np.empty(entries, np.int64)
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
        np.empty((entries + GROUP, count), np.float32),
        np.full(entries, -1, np.int32),
        np.zeros(1, np.int64),
        np.empty(_AT_ONCE, np.uint32),
        np.empty(count, np.uint32),
        np.empty((_AT_ONCE, GROUP), np.float32),
    )


@inline
def _mirror(state: Coverage, new: Array, rows: Array) -> int:
    """Copy what earlier rows already hold, since similarity is symmetric. Lists the rest in `unknown`."""
    candidates, count = len(state.covered), 0
    for other in range(candidates):
        if 0 <= state.row_of[other] < state.rows_used[0] and new[0] < candidates:
            known = state.similarities[state.row_of[other]]
            for row in range(len(new)):
                rows[row, other] = known[new[row]]
        else:
            state.unknown[count] = other
            count += 1
    return count


@inline
def _add_rows(state: Coverage, new: Array) -> None:
    """Several rows are filled from one reading of the vectors."""
    rows, together = state.similarities[state.rows_used[0] :], state.units[len(state.starts) :]
    products, width, count = state.products, state.units.shape[1], _mirror(state, new, rows)
    for row in range(len(new)):
        source, target = state.units[new[row]], together[row]
        for dimension in range(width):
            target[dimension] = source[dimension]
    for first in range(0, count, _AT_ONCE):
        others = state.unknown[first : min(count, first + _AT_ONCE)]
        for row in range(0, len(new), GROUP):
            dot_table(state.values, state.starts, others, products, together[row:], width)
            a, b, c, d = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
            for slot in range(len(others)):
                at, found = others[slot], products[slot]
                a[at], b[at], c[at], d[at] = found[0], found[1], found[2], found[3]
    state.rows_used[0] += len(new)


@nonallocating
def _fill_rows(state: Coverage, batch: Array) -> None:
    """For candidates, or for one entry from the previous page."""
    count = 0
    for slot in range(len(batch)):
        if state.row_of[batch[slot]] < 0:
            state.row_of[batch[slot]], state.new[count] = state.rows_used[0] + count, batch[slot]
            count += 1
        if count == _AT_ONCE or (count and slot + 1 == len(batch)):
            _add_rows(state, state.new[:count])
            count = 0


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
    _fill_rows(state, state.new[:1])
    row = state.similarities[state.row_of[index]]
    for other in range(len(state.covered)):
        state.covered[other] = max(state.covered[other], row[other])


@inline
def refresh(state: Coverage, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    _fill_rows(state, batch)
    for index in batch:
        improvement = _improvement(state.similarities[state.row_of[index]], state.covered)
        gains.spread[index] = pool.strength * np.sqrt(min(1.0, improvement / max(1, state.embedded)))
