"""The kernel that reads MessagePack items into columns. It leaves rare spellings for Python to finish."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.items.columns import (
    ABSENT,
    FLOATS,
    FLOATS_IN_A_VALUE,
    IS_FALSE,
    IS_NUMBER,
    IS_TIME,
    ROWS,
    VALUES,
    Columns,
)
from feedrank.jit import Array, inline, kernel, nonallocating
from feedrank.messages import wire
from feedrank.messages.errors import MAX_DIMENSIONS
from feedrank.messages.keys import BLANK, DIGITS, as_written, plain_text_key, scalar_value_key
from feedrank.messages.times import LAST_SECOND
from feedrank.rules.compile.columns import ID
from feedrank.selection.pool import inverse_length

# How to read a field. A name with dots is also a path: `paths[path_start:path_stop]`, in UTF-8.
READER = np.dtype([(name, np.int64) for name in ("name", "reads", "path_start", "path_stop")])
AS_ID, AS_VALUE, AS_NUMBER, AS_WEIGHT, AS_VECTOR, AS_OTHER_VECTOR, AS_DERIVED = range(
    7
)  # AS_DERIVED is plus the column
# Python reads `data[start:stop]` as `reads` says, into the value (or for a vector, the row) at `target`.
UNFINISHED = np.dtype([(name, np.int32) for name in ("reads", "target", "start", "stop")])
_LEVEL = np.dtype([(name, np.int64) for name in ("entries_left", "is_map", "path_at")])
_DEEPEST = 32
_NOT_BEGUN = -2
_DOT = ord(".")


class PackedItems(NamedTuple):
    """Items to append. Each is its base row, with the fields of the map at `starts` laid over it."""

    data: Array
    starts: Array  # -1 for no map
    keys: Array
    bases: Array


class _Scratch(NamedTuple):
    digits: Array
    levels: Array
    unfinished: Array
    unfinished_count: Array


@inline
def _leave_to_python(scratch: _Scratch, reads: int, target: int, start: int, stop: int) -> None:
    entry = scratch.unfinished[scratch.unfinished_count[0]]
    entry.reads, entry.target, entry.start, entry.stop = reads, target, start, stop
    scratch.unfinished_count[0] += 1


@inline
def _add_value(columns: Columns, key: int, number: float) -> int:
    target = int(columns.used[VALUES])
    columns.values[target].key, columns.values[target].number = key, number
    columns.used[VALUES] += 1
    return target


@inline
def _quantity(data: Array, wire_type: int, bits: int, content: int) -> tuple[int, float]:
    """(tag, number) of a value that is not text."""
    if wire_type == wire.EXTENSION:
        seconds = wire.timestamp(data, content, bits)
        return IS_TIME, LAST_SECOND if seconds > LAST_SECOND else seconds
    if wire_type == wire.BOOLEAN:
        return IS_FALSE + (bits != 0), np.nan
    number = wire.number(wire_type, bits)
    if wire_type == wire.INTEGER:
        return IS_NUMBER + (bits - int(number) if number < 2.0**63 else bits - (2**63 - 1) - 1), number
    if wire_type == wire.UNSIGNED:
        return IS_NUMBER + bits - (int(np.int64(np.uint64(number))) if number < 2.0**64 else 0), number
    return IS_NUMBER, as_written(number) if number == number else number


@inline
def _add_scalar(columns: Columns, data: Array, at: int, reads: int, weight: float, scratch: _Scratch) -> None:
    wire_type, bits, content = wire.head(data, at)
    number = weight
    if reads >= AS_DERIVED:
        key = IS_NUMBER
        _leave_to_python(scratch, reads, columns.used[VALUES], at, wire.skip(data, at))
    elif wire_type == wire.TEXT and reads == AS_ID:
        key = wire.text_key(data, content, bits, False) if bits else BLANK
    elif wire_type == wire.TEXT:
        key = plain_text_key(data, content, bits) if reads == AS_VALUE else BLANK
        if key == BLANK:
            _leave_to_python(scratch, reads, columns.used[VALUES], content, content + bits)
    elif reads == AS_NUMBER:
        key, number = _quantity(data, wire_type, bits, content)
    else:
        digits = scratch.digits
        key = (
            wire.scalar_key(wire_type, bits, digits)
            if reads == AS_ID
            else scalar_value_key(wire_type, bits, digits)
        )
        number = weight if key != BLANK else np.nan
    _add_value(columns, key, number)


@inline
def _dimensions(data: Array, start: int) -> int:
    """What is neither a list nor float32 bytes has none."""
    wire_type, length, _ = wire.head(data, start)
    return (
        length // 4
        if wire_type == wire.BINARY and length % 4 == 0
        else length
        if wire_type == wire.ARRAY
        else 0
    )


@nonallocating
def _read_floats(data: Array, start: int, target: Array) -> bool:
    """Returns whether any is in quotes."""
    wire_type, _, at = wire.head(data, start)
    is_quoted = False
    if wire_type == wire.BINARY:
        source, raw = data[at:], target.view(np.uint8)
        for index in range(len(raw)):
            raw[index] = source[index]
    else:
        for index in range(len(target)):
            wire_type, bits, content = wire.head(data, at)
            target[index], is_quoted = wire.number(wire_type, bits), is_quoted or wire_type == wire.TEXT
            at = wire.after(data, at, wire_type, bits, content)
    return is_quoted


@nonallocating
def _to_unit_length(vector: Array) -> float:
    """Returns the scale that makes up for float32's rounding, or 0 if it has no length."""
    scale = inverse_length(vector)
    for index in range(len(vector)):
        vector[index] *= scale
    return inverse_length(vector)


@kernel
def to_unit_length(vector: Array) -> float:
    return _to_unit_length(vector)


@nonallocating
def _add_other_vector(columns: Columns, data: Array, start: int, scratch: _Scratch) -> None:
    dimensions = _dimensions(data, start)
    head = _add_value(columns, dimensions if dimensions <= MAX_DIMENSIONS else 0, 0.0)
    target = columns.values[head + 1 :].view(np.float32)[: columns.values[head].key]
    if _read_floats(data, start, target):
        _leave_to_python(scratch, AS_OTHER_VECTOR, head, start, wire.skip(data, start))
    columns.values[head].number = _to_unit_length(target)
    columns.used[VALUES] += -(-len(target) // FLOATS_IN_A_VALUE)


@nonallocating
def _add_field(columns: Columns, data: Array, at: int, reads: int, scratch: _Scratch) -> None:
    """A scalar, a list's elements, or a map's keys with their weights."""
    if reads == AS_OTHER_VECTOR:
        _add_other_vector(columns, data, at, scratch)
        return
    wire_type, count, content = wire.head(data, at)
    if wire_type == wire.ARRAY or (wire_type == wire.MAP and reads < AS_DERIVED):
        at = content
    else:
        wire_type, count = wire.NIL, 1
    for _ in range(count):
        after, weight = wire.skip(data, at), 1.0
        if wire_type == wire.MAP:
            weight_type, bits, content = wire.head(data, after)
            weight = (
                float(bits) if weight_type in (wire.NIL, wire.BOOLEAN) else wire.number(weight_type, bits)
            )
            weight = weight if weight < np.inf else 1.0
            after = wire.skip(data, after)
            if weight_type == wire.TEXT and reads < AS_NUMBER and not wire.is_nil(data, at):
                _leave_to_python(scratch, AS_WEIGHT, columns.used[VALUES], content, content + bits)
        if weight > 0 and not wire.is_nil(data, at):
            _add_scalar(columns, data, at, reads, weight, scratch)
        at = after


@inline
def _path_after(data: Array, at: int, path: Array, path_at: int) -> int:
    """Where the path goes on if the key at `at` is its next step or steps, or -1."""
    wire_type, length, content = wire.head(data, at)
    stop = path_at + length
    if wire_type != wire.TEXT or stop > len(path) or (stop < len(path) and path[stop] != _DOT):
        return -1
    for offset in range(length):
        if data[content + offset] != path[path_at + offset]:
            return -1
    return stop + 1


@nonallocating
def _add_nested(columns: Columns, data: Array, at: int, reads: int, path: Array, scratch: _Scratch) -> int:
    """Adds what lies at `path` below the map at `at`, through any lists. Returns the count for its span.

    That is ABSENT if the path breaks off, and _NOT_BEGUN if the map does not even have its first step.
    """
    levels, depth, first = scratch.levels, 0, columns.used[VALUES]
    _, levels[0].entries_left, at = wire.head(data, at)
    levels[0].is_map, levels[0].path_at = True, 0
    is_begun = is_found = is_blocked = False
    while depth >= 0:
        level = levels[depth]
        if level.entries_left == 0:
            depth -= 1
            continue
        level.entries_left -= 1
        path_at = level.path_at
        if level.is_map:
            path_at, at = _path_after(data, at, path, path_at), wire.skip(data, at)
        wire_type, count, content = wire.head(data, at)
        if path_at >= 0 and wire_type != wire.NIL:
            is_begun = True
            if path_at > len(path):
                is_found = True
                _add_field(columns, data, at, reads, scratch)
            elif wire_type in (wire.ARRAY, wire.MAP) and depth + 1 < len(levels):
                depth, at = depth + 1, content
                levels[depth].entries_left, levels[depth].is_map = count, wire_type == wire.MAP
                levels[depth].path_at = path_at
                continue
            else:
                is_blocked = True  # such as JSON in a string, which may well hold the field
        at = wire.skip(data, at)
    if is_blocked:
        _add_value(columns, BLANK, np.nan)
    if is_found or is_blocked:
        return int(columns.used[VALUES] - first)
    return ABSENT if is_begun else _NOT_BEGUN


@nonallocating
def _add_vector(columns: Columns, row: int, data: Array, start: int, scratch: _Scratch) -> int:
    """Returns its dimensions."""
    dimensions, record = _dimensions(data, start), columns.rows[row]
    if dimensions <= MAX_DIMENSIONS:
        record.vector, record.dimensions = columns.used[FLOATS], dimensions
        target = columns.vectors[record.vector : record.vector + dimensions]
        if _read_floats(data, start, target):
            _leave_to_python(scratch, AS_VECTOR, row, start, wire.skip(data, start))
        record.scale = _to_unit_length(target)
        columns.used[FLOATS] += dimensions
    return dimensions


@inline
def _start_row(columns: Columns, base: int, key: int) -> int:
    row = int(columns.used[ROWS])
    columns.used[ROWS] += 1
    columns.rows[row] = columns.rows[base]
    record = columns.rows[row]
    record.key, record.first_value, record.is_current = key, columns.used[VALUES], False
    for column in range(columns.spans.shape[1]):
        columns.spans[row, column, 0] = columns.spans[base, column, 0]
        columns.spans[row, column, 1] = columns.spans[base, column, 1]
    columns.spans[row, ID, 0], columns.spans[row, ID, 1] = _add_value(columns, key, 1.0), 1
    return row


@inline
def _add_top_fields(
    columns: Columns, row: int, data: Array, at: int, readers: Array, scratch: _Scratch
) -> int:
    """Returns the dimensions of its embedding."""
    _, fields, at = wire.head(data, at)
    dimensions = 0
    for _ in range(fields):
        wire_type, length, content = wire.head(data, at)
        name = wire.text_key(data, content, length, False) if wire_type == wire.TEXT else 0
        at = content + length if wire_type == wire.TEXT else wire.skip(data, at)
        for column in range(ID + 1, len(readers)):
            if readers[column].name != name or wire.is_nil(data, at):
                continue
            if readers[column].reads == AS_VECTOR:
                dimensions = max(dimensions, _add_vector(columns, row, data, at, scratch))
            else:
                first = columns.spans[row, column, 0] = columns.used[VALUES]
                _add_field(columns, data, at, readers[column].reads, scratch)
                columns.spans[row, column, 1] = columns.used[VALUES] - first
        at = wire.skip(data, at)
    return dimensions


@nonallocating
def _add_items(columns: Columns, items: PackedItems, readers: Array, paths: Array, scratch: _Scratch) -> int:
    widest = 0
    for item in range(len(items.keys)):
        row, at = _start_row(columns, items.bases[item], items.keys[item]), items.starts[item]
        if at < 0:
            continue
        widest = max(widest, _add_top_fields(columns, row, items.data, at, readers, scratch))
        if not len(paths):
            continue
        for column in range(columns.spans.shape[1]):
            reader, first = readers[column], columns.used[VALUES]
            has_key_of_that_name = columns.spans[row, column, 0] > columns.rows[row].first_value
            if reader.path_stop and not has_key_of_that_name:
                path = paths[reader.path_start : reader.path_stop]
                count = _add_nested(columns, items.data, at, reader.reads, path, scratch)
                if count != _NOT_BEGUN:
                    columns.spans[row, column, 0], columns.spans[row, column, 1] = first, count
    return widest


@kernel
def append(columns: Columns, items: PackedItems, readers: Array, paths: Array) -> tuple[int, Array]:
    """(the most dimensions met, what Python must finish)

    There is a reader for each column, and a last one for the embedding. The arrays must have room.
    """
    derived = 0
    for reader in readers:
        derived += reader.reads >= AS_DERIVED
    unfinished = np.empty((3 + derived) * len(items.data), UNFINISHED)
    scratch = _Scratch(
        np.empty(DIGITS, np.uint8), np.empty(_DEEPEST, _LEVEL), unfinished, np.zeros(1, np.int64)
    )
    widest = _add_items(columns, items, readers, paths, scratch)
    return widest, unfinished[: scratch.unfinished_count[0]]
