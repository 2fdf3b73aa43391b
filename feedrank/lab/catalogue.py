"""What the measures need to know of an item, whichever fields the rules happen to read."""

import contextlib
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from feedrank.jit import Array
from feedrank.messages import BadInput
from feedrank.messages.candidates import Candidates
from feedrank.messages.times import read_time
from feedrank.messages.values import fold
from feedrank.state.items import read_item
from feedrank.state.keys import Keys
from feedrank.state.store import Store

_ITEMS_HELD = 50_000


class Item(NamedTuple):
    id: str  # empty if nothing is known of it
    title: str
    creators: tuple[str, ...]
    topics: Mapping[str, float]
    published_at: float | None
    vector: Array | None
    is_catalogued: bool


class Catalogue:
    """Reads the items that a service has loaded."""

    def __init__(self, store: Store, keys: Keys, size: int) -> None:
        self._store, self._keys, self.size = store, keys, size
        self.item = lru_cache(maxsize=_ITEMS_HELD)(self._item)

    def items_of(self, candidates: Candidates) -> list[Item]:
        """With their inline fields."""
        keys, starts = candidates.keys.tolist(), candidates.starts
        items = list(map(self.item, keys))
        for index in candidates.inline.tolist():
            inline = msgspec.msgpack.decode(candidates.packed[starts[index] : starts[index + 1]])
            items[index] = self._item(keys[index], {k: v for k, v in inline.items() if v is not None})
        return items

    def _item(self, key: int, inline: Mapping[str, Any] | None = None) -> Item:
        stored = read_item(self._store.read([self._keys.item(key)])[0]).fields
        fields = {**stored, **(inline or {})}
        return Item(
            str(fields.get("id", "")),
            str(fields.get("title", "")),
            tuple(_weighted(fields.get("creator"))),
            {fold(topic): weight for topic, weight in _weighted(fields.get("topics")).items()},
            _time(fields.get("published_at")),
            _vector(fields.get("embedding")),
            bool(stored),
        )


def _weighted(field: Any) -> dict[str, float]:
    """Inline fields are unchecked, and here as in the engine what makes no sense counts as missing."""
    if not isinstance(field, dict):
        field = dict.fromkeys(filter(_is_name, field if isinstance(field, list) else [field]), 1.0)
    usable = (pair for pair in field.items() if isinstance(pair[1], int | float) and 0 < pair[1] < math.inf)
    return {str(name): float(weight) for name, weight in usable}


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int | float) and value != ""


def _time(field: Any) -> float | None:
    with contextlib.suppress(BadInput):
        return None if field is None else read_time(field, "published_at")
    return None


def _vector(field: Any) -> Array | None:
    with contextlib.suppress(ValueError, TypeError), np.errstate(over="ignore"):
        vector = np.frombuffer(field, "<f4") if isinstance(field, bytes) else np.array(field, np.float32)
        if vector.ndim == 1 and vector.any() and np.isfinite(vector).all():
            return vector
    return None
