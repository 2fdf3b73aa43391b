"""What the measures need to know of an item, whichever fields the rules happen to read."""

import math
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from feedrank.engine.items.columns import Columns
from feedrank.engine.items.table import ItemTable
from feedrank.jit import Array
from feedrank.messages.candidates import Candidates
from feedrank.messages.keys import id_keys, value_keys
from feedrank.messages.times import unix_seconds
from feedrank.messages.values import canonical, fold
from feedrank.rules.compile.columns import BUILT_IN_COLUMNS, ItemFields
from feedrank.state.catalogue.items import stored_items
from feedrank.state.catalogue.record import FIELDS_AT, read_item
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
    """The engine's reader gives each field its meaning. It keeps only keys, so the names are found here."""

    def __init__(self, store: Store, keys: Keys, zone: tzinfo | None) -> None:
        self._store, self._keys, self._fields = store, keys, ItemFields(BUILT_IN_COLUMNS, zone)
        self._held: dict[int, Item] = {}

    def items(self, keys: list[int]) -> list[Item]:
        if len(self._held) > _ITEMS_HELD:
            self._held.clear()
        if new := list(set(keys).difference(self._held)):
            self._held.update(zip(new, self._read(new, [b""] * len(new)), strict=True))
        return [self._held[key] for key in keys]

    def items_of(self, candidates: Candidates, indices: Sequence[int]) -> list[Item]:
        """With their inline fields."""
        keys, carriers = candidates.keys.tolist(), set(candidates.inline.tolist())
        items = self.items([keys[index] for index in indices])
        if inline := {at: index for at, index in enumerate(indices) if index in carriers}:
            read = self._read(
                [keys[index] for index in inline.values()], list(map(candidates.map_of, inline.values()))
            )
            for at, item in zip(inline, read, strict=True):
                items[at] = item
        return items

    def _read(self, keys: list[int], inline: list[bytes]) -> list[Item]:
        records = stored_items(self._store, self._keys, keys)
        table, key_array = ItemTable(self._fields, 0), np.array(keys, np.int64)
        rows = table.add_records(records, key_array, np.zeros(len(keys), np.int32), FIELDS_AT)
        rows = table.add_records(inline, key_array, rows)
        return [_item(table.columns, *each) for each in zip(rows.tolist(), records, inline, strict=True)]


def _item(columns: Columns, row: int, record: bytes, inline: bytes) -> Item:
    sent = msgspec.msgpack.decode(inline) if inline else {}
    fields = read_item(record).fields | {name: value for name, value in sent.items() if value is not None}
    _, creators, _, topics, published, _ = (
        columns.values[first : first + max(0, count)].tolist() for first, count in columns.spans[row].tolist()
    )
    start, scale, dimensions = columns.rows[["vector", "scale", "dimensions"]].item(row)
    time = unix_seconds(published[0][1]) if published else math.nan
    return Item(
        str(fields.get("id", "")),
        str(fields.get("title", "")),
        tuple(_named(creators, fields.get("creator"), True)),
        _named(topics, fields.get("topics"), False),
        None if math.isnan(time) else time,
        columns.vectors[start : start + dimensions].copy() if scale else None,
        bool(record),
    )


def _named(values: list[tuple[int, float]], field: Any, is_exact: bool) -> dict[str, float]:
    """The weights that the engine has read, each under the name in `field` that has its key."""
    spelled = field if isinstance(field, list | dict) else [field]
    names = dict(_key_and_name(each, is_exact) for each in spelled if isinstance(each, str | int | float))
    return {names[key]: weight for key, weight in values if key and key in names}


@lru_cache(maxsize=_ITEMS_HELD)
def _key_and_name(value: str | float, is_exact: bool) -> tuple[int, str]:
    return (
        (id_keys([value]).item(), str(value)) if is_exact else (value_keys([value]).item(), topic_name(value))
    )


def topic_name(topic: object) -> str:
    """The same for all spellings of a topic."""
    meant = canonical(str(topic))
    return meant if isinstance(meant, str) else fold(str(topic))
