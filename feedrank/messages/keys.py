"""Ids and field values as 64-bit keys: the form in which they are compared, cached and kept in history.

The compiled functions here give what `values.canonical` gives, for the spellings that need no Python.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from feedrank.jit import Array, inline, kernel, nonallocating
from feedrank.jit.keys import mix
from feedrank.messages import wire
from feedrank.messages.encoding import Id, pack
from feedrank.messages.values import FLAG_LETTERS, FLAG_WORDS, canonical

DIGITS = 24  # scratch bytes for the text of any 64-bit integer
BLANK = 0  # the key of empty text, and of whatever is no value


def _mixed_for(text: str) -> int:
    """What `wire.text_key` mixes for a text of under 8 bytes."""
    return len(text) << 56 | int.from_bytes(text.encode())


_ZERO, _ONE = _mixed_for("0"), _mixed_for("1")
_TRUE_WORDS, _FALSE_WORDS, _TRUE_LETTERS, _FALSE_LETTERS = (
    tuple(_mixed_for(text) for text, flag in spellings.items() if flag == wanted)
    for spellings in (FLAG_WORDS, FLAG_LETTERS)
    for wanted in (True, False)
)
_POINT, _PLUS, _MINUS, _DIGIT_ZERO, _DIGIT_NINE, _SPACE = b".+-09 "


def as_array(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


@inline
def flag_key(flag: bool) -> int:
    return mix(0, _ONE if flag else _ZERO)


@inline
def _is_among(key: int, texts: tuple[int, ...]) -> bool:
    found = False
    for text in texts:
        found |= key == mix(0, text)
    return found


@inline
def means(key: int, flag: bool) -> bool:
    """Whether a value's key is some spelling of this flag."""
    return key == flag_key(flag) or _is_among(key, _TRUE_LETTERS if flag else _FALSE_LETTERS)


@kernel
def as_written(number: float) -> float:
    """4.1 for 4.099999904632568, which is what a float32 column makes of it."""
    if number == np.floor(number) or np.float64(np.float32(number)) != number:
        return number
    scale = 10.0 ** (5 - np.floor(np.log10(abs(number))))
    for _ in range(2):  # six digits, then seven
        short = np.rint(number * scale) / scale
        if np.float64(np.float32(short)) == number:
            return float(short)
        scale *= 10
    return number


@nonallocating
def scalar_value_key(wire_type: int, bits: int, digits: Array) -> int:
    """The key of a number or a boolean as a value, or BLANK."""
    if wire_type == wire.BOOLEAN:
        return flag_key(bits != 0)
    if wire_type not in (wire.FLOAT32, wire.FLOAT64):
        return wire.scalar_key(wire_type, bits, digits)
    number = as_written(wire.number(wire_type, bits))
    if abs(number) < 2.0**63 and number == np.floor(number):
        return wire.scalar_key(wire.INTEGER, int(number), digits)
    return wire.scalar_key(wire.FLOAT64, int(np.float64(number).view(np.int64)), digits)


@inline
def plain_text_key(data: Array, at: int, length: int) -> int:
    """The key of a text as a value. BLANK if it is empty, or needs `canonical`."""
    if length == 0 or min(data[at], data[at + length - 1]) <= _SPACE or data[at + length - 1] == _POINT:
        return BLANK
    bits, letters, has_point, signs = 0, 0, False, 0
    for byte in data[at : at + length]:
        bits |= byte
        letters += byte > _DIGIT_NINE
        has_point |= byte == _POINT
        signs += byte in (_PLUS, _MINUS)
    is_negative_zero = length == 2 and data[at] == _MINUS and data[at + 1] == _DIGIT_ZERO
    may_be_number = data[at] <= _DIGIT_NINE and letters <= 1  # the letter of an exponent
    if bits >= 0x80 or (may_be_number and (has_point or letters * signs > 0 or is_negative_zero)):
        return BLANK
    key = wire.text_key(data, at, length, True)
    if _is_among(key, _TRUE_WORDS):
        return flag_key(True)
    return flag_key(False) if _is_among(key, _FALSE_WORDS) else key


@kernel
def _keys_of(data: Array, are_values: bool) -> Array:
    _, count, at = wire.head(data, 0)
    keys = np.empty(count, np.int64)
    digits = np.empty(DIGITS, np.uint8)
    for index in range(count):
        wire_type, bits, content = wire.head(data, at)
        if wire_type == wire.TEXT:
            keys[index] = BLANK if are_values and bits == 0 else wire.text_key(data, content, bits, False)
        elif are_values:
            keys[index] = scalar_value_key(wire_type, bits, digits)
        else:
            keys[index] = wire.scalar_key(wire_type, bits, digits)
        at = wire.skip(data, at)
    return keys


def id_keys(ids: Iterable[Any]) -> Array:
    """`42` and `"42"` have one key, and letter case counts. What is no text, number or boolean gives 0."""
    return _keys_of(as_array(pack(list(ids))), False)


def id_key(identifier: Id) -> int:
    return int(id_keys((identifier,))[0])


def value_keys(values: Iterable[Any]) -> Array:
    """Like `id_keys`, with all spellings of a value alike."""
    return _keys_of(as_array(pack([canonical(v) if isinstance(v, str) else v for v in values])), True)


def with_flag_spellings(keys: Array) -> Array:
    """These values' keys, and those that equal them though they differ: `t` for true, and true for `t`."""
    letters = value_keys(FLAG_LETTERS)
    flags = value_keys(FLAG_LETTERS.values())
    held = set(keys.tolist())
    pairs = zip([*letters.tolist(), *flags.tolist()], [*flags.tolist(), *letters.tolist()], strict=True)
    return np.append(keys, np.array([other for key, other in pairs if key in held], np.int64))
