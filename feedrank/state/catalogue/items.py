"""Reading and updating the catalogue. Each update is announced to every worker."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from feedrank.messages import MAX_MESSAGE_BYTES, BadInput, ItemUpdate
from feedrank.messages.errors import over_limit
from feedrank.messages.keys import id_keys
from feedrank.state.catalogue.expiry import expiring_writes, is_remnant, whole_records
from feedrank.state.catalogue.record import ItemRecord, read_item
from feedrank.state.keys import Keys
from feedrank.state.retry import transact
from feedrank.state.store import FOREVER, STAMP_BYTES, Commit, Store, Write, new_stamp, replacing

CHANGE_LIFETIME = 600


def stored_items(store: Store, keys: Keys, item_keys: list[int]) -> list[bytes]:
    """For `read_item`. Empty for an item that the catalogue lacks."""
    return whole_records(store, keys, item_keys, store.read(list(map(keys.item, item_keys))))


def known_ids(store: Store, keys: Keys, ids: Sequence[str]) -> set[str]:
    values = store.read([keys.item(key) for key in id_keys(ids).tolist()])
    return {item_id for item_id, value in zip(ids, values, strict=True) if value}


def update_items(
    store: Store, keys: Keys, updates: Sequence[ItemUpdate], clock: float, remnant_seconds: int | None
) -> list[BadInput | None]:
    """An expired item is known to be so for `remnant_seconds`. With None, it is kept whole."""
    refusals: list[BadInput | None] = [None] * len(updates)
    item_keys, by_item = id_keys(update.id for update in updates), dict[int, list[int]]()
    for index, key in enumerate(item_keys.tolist()):
        by_item.setdefault(key, []).append(index)

    def attempt(work: dict[int, list[int]]) -> dict[int, Commit]:
        values, commits = store.read(list(map(keys.item, work))), {}
        records = whole_records(store, keys, list(work), values)
        for (key, indices), value, stored in zip(work.items(), values, records, strict=True):
            record, packed = read_item(stored), None
            for index in indices:
                merged = record.merged(updates[index])
                encoded, refusals[index] = msgspec.msgpack.encode(merged), None
                if len(encoded) > MAX_MESSAGE_BYTES:
                    refusals[index] = over_limit(len(encoded), MAX_MESSAGE_BYTES, "bytes in an item")
                    if updates[index].fields.get("deleted"):
                        record = record.merged(replace(updates[index], fields={"deleted": True}))
                        packed = msgspec.msgpack.encode(record)
                else:
                    record, packed = merged, encoded
            if packed and packed != stored[STAMP_BYTES:]:
                commits[key] = item_commit(keys, key, value, record, packed, clock, remnant_seconds)
        return commits

    transact(store, by_item, attempt)
    if updates:  # also if nothing changed: this may be the retry of a crash between the write and here
        store.append(keys.item_changes, item_keys.astype("<i8").tobytes(), CHANGE_LIFETIME)
    return refusals


def item_commit(
    keys: Keys,
    key: int,
    old: bytes | None,
    record: ItemRecord,
    packed: bytes,
    clock: float,
    remnant_seconds: int | None,
) -> Commit:
    """`old` is what the item's usual key held, and `packed` is the new record."""
    may_expire = remnant_seconds is not None and "expires_at" in record.fields
    if may_expire and (writes := expiring_writes(keys, key, record, packed, clock, remnant_seconds or 0)):
        return replacing(old, *writes)
    leftovers = [Write(keys.expiring_item(key), b"", FOREVER)] if old and is_remnant(old) else []
    return replacing(old, Write(keys.item(key), new_stamp() + packed, FOREVER), *leftovers)
