"""Finishes the values that the compiled reader cannot: text to fold, and quoted numbers and times."""

import math
from contextlib import suppress
from datetime import timedelta, tzinfo
from functools import lru_cache

import msgspec
import numpy as np

from feedrank.engine.items.columns import IS_FALSE, IS_NOT_A_QUANTITY, IS_NUMBER, IS_TIME, VALUE, Columns
from feedrank.engine.items.packed_items import (
    AS_DERIVED,
    AS_NUMBER,
    AS_VALUE,
    AS_VECTOR,
    AS_WEIGHT,
    to_unit_length,
)
from feedrank.jit import Array
from feedrank.messages.item import vector_of
from feedrank.messages.keys import BLANK, as_written, value_keys
from feedrank.messages.times import as_datetime, seconds_of
from feedrank.messages.values import as_flag, as_number, is_blank
from feedrank.rules.compile.columns import Derivation, ItemFields

_LONGEST_TIME = 100


def finish(columns: Columns, data: Array, unfinished: Array, fields: ItemFields) -> None:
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
            values[targets] = np.array([_quantity(each[:_LONGEST_TIME], fields.zone) for each in raw], VALUE)
        elif reads == AS_WEIGHT:
            weights = np.array([_weight(_text(each)) for each in raw])
            values["number"][targets] *= weights
            values["key"][targets[weights == 0]] = BLANK
        elif reads < AS_DERIVED:
            for target, numbers in zip(targets.tolist(), raw, strict=True):
                _set_vector(columns, target, numbers, reads == AS_VECTOR)
        else:
            derivation = fields.columns[reads - AS_DERIVED].derivation
            values["number"][targets] = [_derived(each, derivation) for each in raw]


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
    if (flag := as_flag(text)) is not None:
        return IS_FALSE + flag, math.nan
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


def _derived(packed: bytes, derivation: Derivation) -> float:
    try:
        return _highest(msgspec.msgpack.decode(packed), derivation)
    except ValueError, RecursionError:
        return math.nan


def _highest(value: object, derivation: Derivation) -> float:
    """A map's keys and values both count, since it may hold topics, or a title in each language."""
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return max((_highest(each, derivation) for each in parts if each is not None), default=0.0)
    if derivation.number_of is None or not isinstance(value, str | int | float):
        return math.nan
    return derivation.number_of(str(value))


def _set_vector(columns: Columns, target: int, packed: bytes, is_embedding: bool) -> None:
    if is_embedding:
        record, scale = columns.rows[target], "scale"
        floats = columns.vectors[record["vector"] :][: record["dimensions"]]
    else:
        record, scale = columns.values[target], "number"
        floats = columns.values[target + 1 :].view(np.float32)[: record["key"]]
    with suppress(ValueError):  # it stays unusable, like any other broken embedding
        if len(vector := vector_of(msgspec.msgpack.decode(packed))) == len(
            floats
        ):  # a map can repeat the key
            floats[:] = vector
            record[scale] = to_unit_length(floats)
