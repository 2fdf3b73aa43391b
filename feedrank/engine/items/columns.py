"""Items as arrays."""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, inline, view
from feedrank.jit.keys import slot_of
from feedrank.jit.prefetch import prefetch
from feedrank.messages import times

ROW = np.dtype(
    [("key", np.int64), ("vector", np.int64), ("scale", np.float64)]
    + [(name, np.int32) for name in ("first_value", "last_used", "impressions", "clicks")]
    + [("dimensions", np.int16), ("is_catalogued", np.bool_), ("is_current", np.bool_)],
    align=True,
)
# In a column of keys, the number is the key's weight. In a column of numbers, the key is a tag from below.
# In both, NaN marks a value that cannot be read.
VALUE = np.dtype([("key", np.int64), ("number", np.float64)], align=True)
IS_NOT_A_QUANTITY = 1  # text that is not blank, and neither a number nor a time that can be placed
IS_FALSE, IS_TRUE = 2, 3  # no number to a bound, but 0 and 1 to arithmetic
IS_NUMBER = 1 << 16  # plus what a whole number lost when it became a float
IS_TIME = 1 << 32  # in Unix seconds; plus the length of its day, for a date alone
# A vector other than the embedding is a value with its dimensions and scale, then values with its floats.
FLOATS_IN_A_VALUE = VALUE.itemsize // 4
ROWS, VALUES, FLOATS = range(3)
BLANK_ROW = 0
_AHEAD = 16
ABSENT = -1  # the count of a field that an item lacks; an empty list has 0

unix_seconds = inline(times.unix_seconds)


class Columns(NamedTuple):
    rows: Array
    spans: Array  # [row, column] = (first, count) in `values`
    values: Array
    vectors: Array  # float32, each of length 1 as nearly as float32 allows
    used: Array  # how much of ROWS, VALUES and FLOATS is filled
    slots: Array  # the index from an item's key...
    slot_rows: Array  # ...to its row


@view
def values_of(columns: Columns, row: int, column: int) -> Array:
    first = columns.spans[row, column, 0]
    return columns.values[first : first + max(0, columns.spans[row, column, 1])]


@inline
def row_of(columns: Columns, key: int) -> int:
    """BLANK_ROW if the item is not held, or has changed since it was read."""
    row = columns.slot_rows[slot_of(columns.slots, key)]
    return int(row) if columns.rows[row].is_current else BLANK_ROW


@inline
def row_at(columns: Columns, keys: Array, index: int) -> int:
    """`row_of` for a loop over the keys, which asks memory for what later turns will read."""
    if index + _AHEAD < len(keys):
        later = keys[index + _AHEAD] & (len(columns.slots) - 1)
        prefetch(columns.slots, later)
        prefetch(columns.slot_rows, later)
        prefetch(columns.rows, columns.slot_rows[keys[index + _AHEAD // 2] & (len(columns.slots) - 1)])
    return row_of(columns, keys[index])


@inline
def index_row(columns: Columns, row: int) -> None:
    slot = slot_of(columns.slots, columns.rows[row].key)
    columns.rows[columns.slot_rows[slot]].is_current = False
    columns.slots[slot], columns.slot_rows[slot] = columns.rows[row].key, row
    columns.rows[row].is_current = True
