"""Finishes the values that the compiled reader cannot: text to fold, and quoted numbers and times."""

import math
from contextlib import suppress
from datetime import timedelta, tzinfo
from functools import lru_cache

import msgspec
import numpy as np

from feedrank.engine.items.columns import IS_NOT_A_QUANTITY, IS_NUMBER, IS_TIME, VALUE, Columns
from feedrank.engine.items.packed_items import AS_NUMBER, AS_VALUE, AS_VECTOR, AS_WEIGHT, normalise
from feedrank.jit import Array
from feedrank.messages.item import vector_of
from feedrank.messages.keys import BLANK, as_written, value_keys
from feedrank.messages.times import as_datetime, seconds_of
from feedrank.messages.values import as_flag, as_number, is_blank

_LONGEST_TIME = 100


def finish(columns: Columns, data: Array, unfinished: Array, zone: tzinfo | None) -> None:
    def entries(reads: int) -> tuple[Array, list[bytes]]:
        chosen = unfinished[unfinished["reads"] == reads]
        spans = zip(chosen["start"].tolist(), chosen["stop"].tolist(), strict=True)
        return chosen["target"], [packed[start:stop] for start, stop in spans]

    packed, values = data.tobytes(), columns.values
    for reads in np.unique(unfinished["reads"]).tolist():  # a weight of 0 comes after its key, and removes it
        targets, raw = entries(reads)
        if reads == AS_VALUE:
            distinct = list(set(raw))
            keys = dict(zip(distinct, value_keys(map(_text, distinct)).tolist(), strict=True))
            values["key"][targets] = [keys[each] for each in raw]
        elif reads == AS_NUMBER:
            values[targets] = np.array([_quantity(each[:_LONGEST_TIME], zone) for each in raw], VALUE)
        elif reads == AS_WEIGHT:
            weights = np.array([_weight(_text(each)) for each in raw])
            values["number"][targets] *= weights
            values["key"][targets[weights == 0]] = BLANK
        elif reads == AS_VECTOR:
            _set_vectors(columns, targets, raw)


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


@lru_cache(maxsize=16384)
def _quantity(raw: bytes, zone: tzinfo | None) -> tuple[int, float]:
    """(tag, number)"""
    text = _text(raw)
    number = as_number(text)
    if isinstance(number, int):
        return IS_NUMBER + number - int(float(number)), float(number)
    if number is not None:
        return IS_NUMBER, as_written(number)
    moment = as_datetime(text)
    if moment is None or not (moment.tzinfo or zone):
        return BLANK if is_blank(text) else IS_NOT_A_QUANTITY, math.nan
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    start, day_length = seconds_of(moment), 0.0
    if ":" not in text and moment.year < 9999:
        day_length = seconds_of(moment + timedelta(days=1)) - start
    return IS_TIME + int(day_length), start


def _weight(text: str) -> float:
    number = as_number(text)
    if number is None or number == math.inf:
        return float(as_flag(text) is not False)
    return max(0.0, number)


def _set_vectors(columns: Columns, rows: Array, packed: list[bytes]) -> None:
    for row, numbers in zip(rows.tolist(), packed, strict=True):
        with suppress(ValueError):  # it stays unusable, like any other broken embedding
            vector, start = vector_of(msgspec.msgpack.decode(numbers)), columns.rows[row]["vector"]
            if len(vector) == columns.rows[row]["dimensions"]:  # a map can repeat the key
                columns.vectors[start : start + len(vector)] = vector
    normalise(columns, np.ascontiguousarray(rows))
