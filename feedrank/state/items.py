"""The catalogue's records: updates merged field by field, and announced to every worker."""

from collections.abc import Sequence
from typing import Any

import msgspec

from feedrank.messages import MAX_MESSAGE_BYTES, BadInput, ItemUpdate
from feedrank.messages.errors import over_limit
from feedrank.messages.keys import id_keys
from feedrank.state.keys import Keys
from feedrank.state.retry import transact
from feedrank.state.store import FOREVER, STAMP_BYTES, Commit, Store, Write, new_stamp, stamp_of

CHANGE_LIFETIME = 600
FIELDS_AT = STAMP_BYTES + 1  # where the map of fields starts in a record: after the stamp and an array's head


class ItemRecord(msgspec.Struct, array_like=True):
    fields: dict[str, Any] = {}
    updated_at: dict[str, float] = {}  # also for cleared fields, so that an older update cannot restore one
    origins: dict[str, tuple[int, int]] = {}  # of the Kafka record that last set each field

    def merged(self, update: ItemUpdate) -> ItemRecord:
        merged = ItemRecord(dict(self.fields), dict(self.updated_at), dict(self.origins))
        for name, value in update.fields.items():
            if self._has_later(name, update):
                continue
            if update.updated_at is not None and name != "id":
                merged.updated_at[name] = update.updated_at
            if update.origin is not None and name != "id":
                merged.origins[name] = update.origin
            if value is None:
                merged.fields.pop(name, None)
            else:
                merged.fields[name] = value
        return merged

    def _has_later(self, name: str, update: ItemUpdate) -> bool:
        if update.updated_at is not None and update.updated_at != self.updated_at.get(name):
            return update.updated_at < self.updated_at.get(name, update.updated_at)
        if update.origin is None or name not in self.origins:
            return False
        # A replay is no later by either measure. Offsets alone would start again in a new topic.
        return all(its <= stored for its, stored in zip(update.origin, self.origins[name], strict=True))


_records = msgspec.msgpack.Decoder(ItemRecord)


def read_item(value: bytes | None) -> ItemRecord:
    return _records.decode(memoryview(value)[STAMP_BYTES:]) if value else ItemRecord()


def update_items(store: Store, keys: Keys, updates: Sequence[ItemUpdate]) -> list[BadInput | None]:
    refusals: list[BadInput | None] = [None] * len(updates)
    item_keys, by_item = id_keys(update.id for update in updates), dict[int, list[int]]()
    for index, key in enumerate(item_keys.tolist()):
        by_item.setdefault(key, []).append(index)

    def attempt(work: dict[int, list[int]]) -> dict[int, Commit]:
        names, commits = [keys.item(key) for key in work], {}
        for (key, indices), name, value in zip(work.items(), names, store.read(names), strict=True):
            record, packed = read_item(value), None
            for index in indices:
                merged = record.merged(updates[index])
                encoded, refusals[index] = msgspec.msgpack.encode(merged), None
                if len(encoded) > MAX_MESSAGE_BYTES:
                    refusals[index] = over_limit(len(encoded), MAX_MESSAGE_BYTES, "bytes in an item")
                else:
                    record, packed = merged, encoded
            if packed and (not value or packed != value[STAMP_BYTES:]):
                commits[key] = Commit(stamp_of(value), [Write(name, new_stamp() + packed, FOREVER)])
        return commits

    transact(store, by_item, attempt)
    if updates:  # also if nothing changed: this may be the retry of a crash between the write and here
        store.append(keys.item_changes, item_keys.astype("<i8").tobytes(), CHANGE_LIFETIME)
    return refusals
