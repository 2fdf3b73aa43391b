"""Freeing the storage of an item with `expires_at`.

Its record goes under a second key, which Redis drops at that time. Its usual key holds a remnant that lasts
longer, so that the item stays withdrawn for a ranker that still sends it.
"""

import math
from datetime import UTC
from typing import Any

import msgspec

from feedrank.messages import BadInput
from feedrank.messages.times import as_datetime, lacks_zone, read_optional_time, seconds_of
from feedrank.messages.values import as_flag
from feedrank.state.catalogue.record import ItemRecord
from feedrank.state.keys import Keys
from feedrank.state.store import FOREVER, STAMP_BYTES, Store, Write, new_stamp

_DAY = 86400
_AS_GOOD_AS_NEVER = 3650 * _DAY
# An item that comes in already expired is most likely part of a replay, whose requests are as old as it is.
_SECONDS_FOR_A_REPLAY = 3600
_LIST_OF_FOUR = 0x94  # in MessagePack


class _Remnant(ItemRecord):
    is_remnant: bool = True


def is_remnant(value: bytes) -> bool:
    return value[STAMP_BYTES] == _LIST_OF_FOUR


def whole_records(store: Store, keys: Keys, item_keys: list[int], values: list[bytes | None]) -> list[bytes]:
    """From the values of the items' usual keys. Empty for an unknown item; the remnant for an expired one."""
    records = [value or b"" for value in values]
    if expiring := [index for index, record in enumerate(records) if record and is_remnant(record)]:
        found = store.read([keys.expiring_item(item_keys[index]) for index in expiring])
        for index, value in zip(expiring, found, strict=True):
            records[index] = value or records[index]
    return records


def expiring_writes(
    keys: Keys, key: int, record: ItemRecord, packed: bytes, clock: float, remnant_seconds: int
) -> list[Write] | None:
    """None for an item that does not expire. `packed` is the record."""
    left = _latest_end(record.fields.get("expires_at")) - clock
    if left > _AS_GOOD_AS_NEVER:
        return None
    lifetime, stamp = math.ceil(left) if left > 0 else _SECONDS_FOR_A_REPLAY, new_stamp()
    is_taken_down = record.fields.get("deleted") is True
    return [
        Write(
            keys.item(key), stamp + _remnant(record), FOREVER if is_taken_down else lifetime + remnant_seconds
        ),
        Write(keys.expiring_item(key), stamp + packed, lifetime),
    ]


def _latest_end(expires_at: Any) -> float:
    if lacks_zone(expires_at) and (moment := as_datetime(expires_at)):
        return seconds_of(moment.replace(tzinfo=UTC)) + 1.5 * _DAY  # the end of that day, in any time zone
    try:
        return read_optional_time(expires_at, "expires_at") or math.inf
    except BadInput:
        return math.inf


def _remnant(record: ItemRecord) -> bytes:
    """Flags and the creator stay, so that a new `expires_at` alone cannot slip an item past a rule."""
    fields = {
        name: value
        for name, value in record.fields.items()
        if name in ("id", "creator", "expires_at") or as_flag(value) is not None
    }
    updated_at = {name: time for name, time in record.updated_at.items() if name in fields}
    origins = {name: origin for name, origin in record.origins.items() if name in fields}
    return msgspec.msgpack.encode(_Remnant(fields, updated_at, origins))
