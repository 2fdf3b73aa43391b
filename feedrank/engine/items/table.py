"""The items that a worker holds: the catalogue's rows, then for one request the rows of its inline fields."""

from functools import lru_cache

import numpy as np

from feedrank.engine.items.columns import (
    ABSENT,
    BLANK_ROW,
    FLOATS,
    ROW,
    ROWS,
    VALUE,
    VALUES,
    Columns,
    index_row,
    row_of,
)
from feedrank.engine.items.packed_items import (
    AS_DERIVED,
    AS_ID,
    AS_NUMBER,
    AS_OTHER_VECTOR,
    AS_VALUE,
    AS_VECTOR,
    READER,
    PackedItems,
    append,
)
from feedrank.engine.items.spellings import finish
from feedrank.jit import Array, kernel
from feedrank.jit.keys import empty_slots
from feedrank.messages.errors import MAX_DIMENSIONS, over_limit
from feedrank.messages.keys import as_array, id_key
from feedrank.rules.compile.columns import AS_IT_IS, VECTOR, ItemFields

_LARGE_BYTES = 64 * 1024**2


class ItemTable:
    def __init__(self, fields: ItemFields, expected_bytes: int) -> None:
        self.fields, self._expected_bytes = fields, expected_bytes
        self._readers, self._paths = _readers_of(fields)
        self._readings = 2 + sum(column.derivation != AS_IT_IS for column in fields.columns)
        spans = np.full((1, len(fields.columns), 2), (0, ABSENT), np.int32)
        used, index = np.array([1, 0, 0]), (empty_slots(1), np.zeros(len(empty_slots(1)), np.int32))
        self.columns = Columns(
            np.zeros(1, ROW), spans, np.zeros(0, VALUE), np.zeros(0, np.float32), used, *index
        )

    def __len__(self) -> int:
        return int(self.columns.used[ROWS]) - 1

    @property
    def bytes_used(self) -> int:
        rows, values, floats = self.columns.used.tolist()
        index = self.columns.slots.nbytes + self.columns.slot_rows.nbytes
        return int(
            rows * (ROW.itemsize + 8 * len(self.fields.columns))
            + values * VALUE.itemsize
            + floats * 4
            + index
        )

    def find(self, keys: Array) -> Array:
        return _find(self.columns, keys)

    def add(self, items: PackedItems) -> Array:
        """Append rows that `find` will not return until they are indexed. Raises BadInput."""
        first = int(self.columns.used[ROWS])
        self._reserve(len(items.keys), len(items.data))
        widest, unfinished = append(self.columns, items, self._readers, self._paths)
        if widest > MAX_DIMENSIONS:
            raise over_limit(widest, MAX_DIMENSIONS, "dimensions")
        if len(unfinished):
            finish(self.columns, items.data, unfinished, self.fields)
        return np.arange(first, first + len(items.keys), dtype=np.int32)

    def add_records(self, records: list[bytes], keys: Array, bases: Array, map_at: int = 0) -> Array:
        """`add` for items in separate records, each with its map at `map_at`. An empty one has no map."""
        lengths = np.fromiter(map(len, records), np.int64, len(records))
        starts = np.where(lengths, lengths.cumsum() - lengths + map_at, -1)
        return self.add(PackedItems(as_array(b"".join(records)), starts, keys, bases))

    def index(self, rows: Array) -> None:
        if 2 * len(self) >= len(self.columns.slots):
            self.reindex()
        _index(self.columns, rows)

    def reindex(self) -> None:
        slots = empty_slots(len(self) + 1)
        self.columns = self.columns._replace(slots=slots, slot_rows=np.zeros(len(slots), np.int32))
        current = self.columns.rows["is_current"][: len(self) + 1]
        _index(self.columns, np.flatnonzero(current).astype(np.int32))

    def _reserve(self, items: int, packed_bytes: int) -> None:
        """A byte makes at most one float, or one value in each of the columns that read a field."""
        rows, spans, values, vectors, used, *_ = self.columns
        row_count, value_count, float_count = used.tolist()
        most_values = self._readings * packed_bytes + items * len(self.fields.columns)
        wanted = row_count + items, value_count + most_values, float_count + packed_bytes
        if wanted[ROWS] > len(rows) or wanted[VALUES] > len(values) or wanted[FLOATS] > len(vectors):
            self.columns = self.columns._replace(
                rows=self._grown(rows, row_count, wanted[ROWS]),
                spans=self._grown(spans, row_count, wanted[ROWS]),
                values=self._grown(values, value_count, wanted[VALUES]),
                vectors=self._grown(vectors, float_count, wanted[FLOATS]),
            )

    def _grown(self, array: Array, filled: int, wanted: int) -> Array:
        """Unwritten pages take no memory, but a copy does. So a large array grows just once more."""
        if wanted <= len(array):
            return array
        at_once = self._expected_bytes * len(array) // array.nbytes if array.nbytes > _LARGE_BYTES else 0
        grown = np.empty((max(wanted, 2 * len(array), at_once + at_once // 4), *array.shape[1:]), array.dtype)
        grown[:filled] = array[:filled]
        return grown


@lru_cache(maxsize=256)
def _readers_of(fields: ItemFields) -> tuple[Array, Array]:
    readers, paths = [], b""
    for number, column in enumerate(fields.columns):
        reads = AS_NUMBER if column.is_numeric else AS_ID if column.is_exact else AS_VALUE
        if column.derivation != AS_IT_IS:
            reads = AS_OTHER_VECTOR if column.derivation == VECTOR else AS_DERIVED + number
        path = column.field.encode() if "." in column.field else b""
        readers.append((id_key(column.field), reads, len(paths), len(paths) + len(path) if path else 0))
        paths += path
    return np.array([*readers, (id_key("embedding"), AS_VECTOR, 0, 0)], READER), as_array(paths)


@kernel
def _find(columns: Columns, keys: Array) -> Array:
    rows = np.empty(len(keys), np.int32)
    for index in range(len(keys)):
        rows[index] = row_of(columns, keys[index])
    return rows


@kernel
def _index(columns: Columns, rows: Array) -> None:
    for row in rows:
        if row != BLANK_ROW:
            index_row(columns, row)
