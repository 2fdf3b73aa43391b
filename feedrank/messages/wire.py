"""Walks MessagePack in compiled code, so that candidates and items become arrays without becoming objects.

Nothing here checks bounds: pass only bytes whose structure msgspec has already accepted or written.
"""

import numpy as np

from feedrank.jit import Array, inline, nonallocating
from feedrank.jit.keys import mix

NIL, BOOLEAN, INTEGER, UNSIGNED, FLOAT32, FLOAT64, TEXT, BINARY, EXTENSION, ARRAY, MAP = range(11)
_TRUE_TEXT, _FALSE_TEXT = 0x04000000_74727565, 0x05000066_616C7365  # what `text_key` mixes for each


@inline
def _byte(data: Array, at: int) -> int:
    """An unsigned index spares the test for a negative one, and lets neighbouring reads merge."""
    return int(np.int64(data[np.uint64(at)]))


@inline
def big_endian(data: Array, at: int, width: int) -> int:
    value = 0
    for index in range(width):
        value = (value << 8) | _byte(data, at + index)
    return value


@inline
def head(data: Array, at: int) -> tuple[int, int, int]:
    """The value at `at`: (type, its bits or else its length, where its content or the next value starts)."""
    tag = _byte(data, at)
    if 0xA0 <= tag <= 0xBF:
        return TEXT, tag & 0x1F, at + 1
    if tag == 0xCB:
        return FLOAT64, big_endian(data, at + 1, 8), at + 9
    if tag == 0xCA:
        return FLOAT32, big_endian(data, at + 1, 4), at + 5
    if 0x80 <= tag <= 0x9F:
        return MAP if tag < 0x90 else ARRAY, tag & 0x0F, at + 1
    return _rarer_head(data, at, tag)


@nonallocating
def _rarer_head(data: Array, at: int, tag: int) -> tuple[int, int, int]:
    if tag <= 0x7F or tag >= 0xE0:
        return INTEGER, tag if tag <= 0x7F else tag - 256, at + 1
    if tag <= 0xC3:
        return NIL if tag == 0xC0 else BOOLEAN, tag & 1, at + 1
    if 0xD4 <= tag <= 0xD8:
        return EXTENSION, 1 + (1 << (tag - 0xD4)), at + 1  # the content starts with the extension's type
    wire_type, width = _sized_type(tag)
    value = big_endian(data, at + 1, width)
    if wire_type == INTEGER:
        unused = 64 - 8 * width
        value = (value << unused) >> unused
    elif wire_type == EXTENSION:
        value += 1
    return wire_type, value, at + 1 + width


@inline
def _sized_type(tag: int) -> tuple[int, int]:
    if tag <= 0xC6:
        return BINARY, 1 << (tag - 0xC4)
    if tag <= 0xC9:
        return EXTENSION, 1 << (tag - 0xC7)
    if tag <= 0xD3:
        return UNSIGNED if tag <= 0xCF else INTEGER, 1 << (tag & 3)
    if tag <= 0xDB:
        return TEXT, 1 << (tag - 0xD9)
    return ARRAY if tag <= 0xDD else MAP, 2 << (tag & 1)


@inline
def after(data: Array, at: int, wire_type: int, bits: int, content: int) -> int:
    """Like `skip`, and quicker for a value whose `head` has been read."""
    if wire_type in (ARRAY, MAP):
        return skip(data, at)
    return content + bits if _has_bytes(wire_type) else content


@inline
def _has_bytes(wire_type: int) -> bool:
    return (wire_type == TEXT) | (wire_type == BINARY) | (wire_type == EXTENSION)


@nonallocating
def skip(data: Array, at: int) -> int:
    """Where the value after the one at `at` starts."""
    remaining = 1
    while remaining:
        wire_type, length, at = head(data, at)
        remaining -= 1
        if wire_type == ARRAY:
            tag, width = (0xCA, 5) if length and _byte(data, at) == 0xCA else (0xCB, 9)
            while length and _byte(data, at) == tag:  # an embedding is a long run of floats
                at, length = at + width, length - 1
            remaining += length
        elif wire_type == MAP:
            remaining += 2 * length
        elif _has_bytes(wire_type):
            at += length
    return at


@inline
def is_nil(data: Array, at: int) -> bool:
    return _byte(data, at) == 0xC0


@inline
def number(wire_type: int, bits: int) -> float:
    """The number that `head` found, or NaN."""
    if wire_type == FLOAT64:
        return float(np.int64(bits).view(np.float64))
    if wire_type == FLOAT32:
        return float(np.float64(np.uint32(bits).view(np.float32)))
    if wire_type == UNSIGNED:
        return float(np.uint64(bits))
    return float(bits) if wire_type == INTEGER else np.nan


@inline
def timestamp(data: Array, at: int, length: int) -> float:
    """The Unix seconds in an extension's content, or NaN if it is no timestamp."""
    if data[at] == 0xFF and length == 5:
        return float(big_endian(data, at + 1, 4))
    if data[at] == 0xFF and length == 9:
        bits = big_endian(data, at + 1, 8)
        return (bits & (2**34 - 1)) + ((bits >> 34) & (2**30 - 1)) * 1e-9
    if data[at] == 0xFF and length == 13:
        return big_endian(data, at + 5, 8) + big_endian(data, at + 1, 4) * 1e-9
    return np.nan


@inline
def text_key(data: Array, at: int, length: int, lower: bool) -> int:
    """The key of a run of UTF-8, with ASCII letters in lower case if asked. Stored data depends on it."""
    key, word = 0, 0
    for index in range(length):
        byte = _byte(data, at + index)
        if lower and 65 <= byte <= 90:
            byte += 32
        word = (word << 8) | byte
        if index & 7 == 7:
            key, word = mix(key, word), 0
    return mix(key, word | (length << 56))


@nonallocating
def scalar_key(wire_type: int, bits: int, digits: Array) -> int:
    """The key of a number or boolean, or 0. Whole numbers and booleans have the key of their text."""
    if wire_type == BOOLEAN:
        return mix(0, _TRUE_TEXT if bits else _FALSE_TEXT)
    if wire_type in (FLOAT32, FLOAT64):
        value = number(wire_type, bits)
        if not is_whole(value):
            return mix(1, int(np.float64(value).view(np.int64))) if value == value else 0
        wire_type, bits = INTEGER, int(value)
    if wire_type not in (INTEGER, UNSIGNED):
        return 0
    negative = wire_type == INTEGER and bits < 0
    magnitude = ~np.uint64(bits) + np.uint64(1) if negative else np.uint64(bits)
    start = len(digits)
    while magnitude or start == len(digits):
        start -= 1
        digits[start] = np.uint64(48) + magnitude % np.uint64(10)
        magnitude //= np.uint64(10)
    if negative:
        start -= 1
        digits[start] = 45
    return text_key(digits, start, len(digits) - start, False)


@inline
def is_whole(value: float) -> bool:
    return bool(abs(value) <= 2.0**53 and value == np.floor(value))
