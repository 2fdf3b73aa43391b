"""Rewrites packed candidates that come in another form: as columns, or under other names."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, inline, kernel
from feedrank.messages import wire
from feedrank.messages.encoding import pack
from feedrank.messages.errors import MAX_CANDIDATES, MAX_MESSAGE_BYTES, BadInput, over_limit
from feedrank.messages.keys import as_array, id_keys

_FINE, _NOT_COLUMNS, _UNEVEN, _TOO_MANY, _TOO_LONG = range(5)
_LONGEST_ROWS = 4 * MAX_MESSAGE_BYTES
_LIST, _MAP = (0x90, 0xDD), (0x80, 0xDF)  # the tags of a short one and of any other
_LONGEST_HEAD = 5


@inline
def _copy(data: Array, start: int, stop: int, into: Array, at: int) -> int:
    for offset in range(stop - start):
        into[np.uint64(at + offset)] = data[np.uint64(start + offset)]
    return at + stop - start


@inline
def _write_head(into: Array, at: int, tags: tuple[int, int], is_short: bool, count: int) -> int:
    if is_short:
        into[at] = tags[0] | count
        return at + 1
    into[at] = tags[1]
    for place in range(4):
        into[at + 1 + place] = (count >> (24 - 8 * place)) & 0xFF
    return at + _LONGEST_HEAD


@kernel
def _transposed(data: Array) -> tuple[int, int, Array]:
    _, fields, at = wire.head(data, 0)
    names, cursors, count, names_length = np.empty((fields, 2), np.int64), np.empty(fields, np.int64), 0, 0
    for field in range(fields):
        names[field, 0], names[field, 1] = at, wire.skip(data, at)
        wire_type, length, cursors[field] = wire.head(data, names[field, 1])
        if wire_type != wire.ARRAY or (field and length != count):
            return _NOT_COLUMNS if wire_type != wire.ARRAY else _UNEVEN, 0, data[:0].copy()
        count, names_length = length, names_length + names[field, 1] - at
        at = wire.skip(data, names[field, 1])
    room = len(data) + _LONGEST_HEAD + count * (names_length + _LONGEST_HEAD)
    if count > MAX_CANDIDATES or room > _LONGEST_ROWS:
        return _TOO_MANY if count > MAX_CANDIDATES else _TOO_LONG, count, data[:0].copy()
    rows = np.empty(room, np.uint8)
    end = _write_head(rows, 0, _LIST, False, count)
    for _ in range(count):
        end = _write_head(rows, end, _MAP, fields < 16, fields)
        for field in range(fields):
            start, cursors[field] = cursors[field], wire.skip(data, cursors[field])
            end = _copy(data, names[field, 0], names[field, 1], rows, end)
            end = _copy(data, start, cursors[field], rows, end)
    return _FINE, count, rows[:end]


def as_rows(packed: bytes) -> bytes:
    """From `{"id": [...], "score": [...]}`. Any other value stays as it is. Raises BadInput."""
    if not (0x81 <= packed[0] <= 0x8F or packed[0] in (0xDE, 0xDF)):
        return packed
    problem, count, rows = _transposed(as_array(packed))
    if problem == _NOT_COLUMNS:
        raise BadInput(
            "invalid", '`candidates` must be a list, or columns like {"id": [...], "score": [...]}'
        )
    if problem == _UNEVEN:
        raise BadInput("invalid", "the columns of `candidates` differ in length")
    if problem == _TOO_MANY:
        raise over_limit(count, MAX_CANDIDATES, "candidates")
    if problem == _TOO_LONG:
        raise BadInput("limit", f"as rows, the columns of `candidates` are over {_LONGEST_ROWS:,} bytes")
    return rows.tobytes()


class Renaming(NamedTuple):
    theirs: Array  # the keys of the names
    ours: Array
    names: Array  # ours, packed, one after another
    ends: Array

    @classmethod
    def of(cls, fields: Mapping[str, str]) -> Renaming:
        """`fields` has their name for each of ours."""
        packed = list(map(pack, fields))
        ends = np.cumsum([0, *map(len, packed)])
        return cls(id_keys(fields.values()), id_keys(fields), as_array(b"".join(packed)), ends)

    def applied_to(self, packed: bytes) -> bytes:
        return _renamed(as_array(packed), *self).tobytes()


@kernel
def _renamed(data: Array, theirs: Array, ours: Array, names: Array, ends: Array) -> Array:
    """A field with one of our names is dropped if the first candidate has the one that replaces it."""
    wire_type, count, at = wire.head(data, 0)
    if wire_type != wire.ARRAY or count > MAX_CANDIDATES:
        return data.copy()
    into, is_replaced = (
        np.empty(len(data) + count * (len(names) + _LONGEST_HEAD), np.uint8),
        np.zeros(len(ours), np.bool_),
    )
    end, written = _copy(data, 0, at, into, 0), np.full(len(ours), -1)
    for turn in range(count + (count > 0)):  # the first candidate is read twice
        start, head_at = at, end
        wire_type, fields, at = wire.head(data, at)
        if wire_type != wire.MAP:
            return data.copy()
        is_short, kept = fields < 16, 0
        end += 1 if is_short else _LONGEST_HEAD
        for _ in range(fields):
            wire_type, length, content = wire.head(data, at)
            key = wire.text_key(data, content, length, False) if wire_type == wire.TEXT else 0
            value_at, renamed, is_dropped = wire.after(data, at, wire_type, length, content), -1, False
            for field in range(len(ours)):
                renamed = field if theirs[field] == key else renamed
                is_dropped |= is_replaced[field] and ours[field] == key
            wire_type, length, content = wire.head(data, value_at)
            stop = wire.after(data, value_at, wire_type, length, content)
            if renamed >= 0 and written[renamed] == turn:  # a name that comes twice would overrun `into`
                return data.copy()
            if renamed >= 0:
                written[renamed] = turn
                is_replaced[renamed] |= turn == 0
                end = _copy(
                    data, value_at, stop, into, _copy(names, ends[renamed], ends[renamed + 1], into, end)
                )
            elif not is_dropped:
                end = _copy(data, at, stop, into, end)
            at, kept = stop, kept + (renamed >= 0 or not is_dropped)
        _write_head(into, head_at, _MAP, is_short, kept)
        if turn == 0:
            at, end = start, head_at
    return into[:end]
