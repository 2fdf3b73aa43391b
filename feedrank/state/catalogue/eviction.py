"""Kernels that keep the item cache: what is missing from it, and what to drop when it is full."""

import numpy as np

from feedrank.engine.items.columns import BLANK_ROW, FLOATS, ROWS, VALUES, Columns, row_at
from feedrank.jit import Array, kernel, with_fixed_types


@with_fixed_types
@kernel
def touch(columns: Columns, keys: Array, tick: int) -> Array:
    """Mark the held items as used, and return the keys of the others."""
    missing, count = np.empty(len(keys), np.int64), 0
    for index in range(len(keys)):
        key, row = keys[index], row_at(columns, keys, index)
        columns.rows[row].last_used = tick
        if row == BLANK_ROW and key:
            missing[count] = key
            count += 1
    return missing[:count]


@kernel
def compact(columns: Columns, keep: Array) -> None:
    """Slide the rows to keep down over the others, in place. The index must then be rebuilt."""
    rows, kept, values, floats = columns.rows, 1, 0, 0
    for row in range(1, columns.used[ROWS]):
        if not keep[row]:
            continue
        first, vector = rows[row].first_value, rows[row].vector
        last = rows[row + 1].first_value if row + 1 < columns.used[ROWS] else columns.used[VALUES]
        for offset in range(last - first):
            columns.values[values + offset] = columns.values[first + offset]
        for offset in range(rows[row].dimensions):
            columns.vectors[floats + offset] = columns.vectors[vector + offset]
        for column in range(columns.spans.shape[1]):
            columns.spans[kept, column, 0] = max(0, columns.spans[row, column, 0] - first + values)
            columns.spans[kept, column, 1] = columns.spans[row, column, 1]
        rows[kept] = rows[row]
        rows[kept].first_value, rows[kept].vector = values, floats
        kept, values, floats = kept + 1, values + last - first, floats + rows[kept].dimensions
    columns.used[ROWS], columns.used[VALUES], columns.used[FLOATS] = kept, values, floats
