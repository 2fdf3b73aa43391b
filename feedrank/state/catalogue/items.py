"""The catalogue's records: updates merged field by field, and announced to every worker."""

from collections.abc import Sequence
from typing import Any

import msgspec

from feedrank.messages import MAX_MESSAGE_BYTES, BadInput, ItemUpdate
from feedrank.messages.errors import over_limit
from feedrank.messages.item import NO_OFFSET, Origin
from feedrank.messages.keys import id_keys
from feedrank.messages.times import CLOCK_SKEW
from feedrank.state.keys import Keys
from feedrank.state.retry import transact
from feedrank.state.store import FOREVER, STAMP_BYTES, Commit, Store, Write, new_stamp, stamp_of

CHANGE_LIFETIME = 600
FIELDS_AT = STAMP_BYTES + 1  # where the map of fields starts in a record: after the stamp and an array's head


class ItemRecord(msgspec.Struct, array_like=True):
    fields: dict[str, Any] = {}
    updated_at: dict[str, float] = {}  # also for cleared fields, so that an older update cannot restore one
    origins: dict[str, Origin] = {}  # of the last Kafka record or file that set each field

    def merged(self, update: ItemUpdate, clock: float) -> ItemRecord:
        """Sets `update.is_outdated`."""
        merged = ItemRecord(dict(self.fields), dict(self.updated_at), dict(self.origins))
        update.is_outdated = False
        for name, value in update.fields.items():
            if name == "id":
                merged.fields[name] = value
                continue
            merged._bound_time(name, clock)
            if merged._has_later(name, update):
                update.is_outdated |= self.fields.get(name) != value
            else:
                merged._set(name, value, update)
        return merged

    def _bound_time(self, name: str, clock: float) -> None:
        """Format 1 can hold a producer's time as it was sent, however far ahead."""
        if self.updated_at.get(name, clock) > clock + CLOCK_SKEW:
            del self.updated_at[name]
            if name in self.origins and self.origins[name].milliseconds <= clock * 1000:
                self.updated_at[name] = self.origins[name].milliseconds / 1000

    def _has_later(self, name: str, update: ItemUpdate) -> bool:
        time, stored_time = update.updated_at, self._time_of(name)
        if time is not None and stored_time is not None and time != stored_time:
            return time < stored_time
        origin, stored = update.origin, self.origins.get(name)
        if origin is None:
            return False
        if stored is None:
            is_undated_past = update.is_from_the_past and time is None
            return is_undated_past and stored_time is not None and update.written_at < stored_time
        if not update.is_from_the_past:
            # Offsets start again in a new topic, so a record is old only if its timestamp says so too.
            is_read_again = origin.offset <= stored.offset and origin.milliseconds <= stored.milliseconds
            return is_read_again and (time is None or stored_time is not None)
        if origin.offset != NO_OFFSET:  # a dead letter
            return origin.offset < stored.offset or origin.milliseconds < stored.milliseconds
        if time is not None and stored_time is None and stored.offset != NO_OFFSET:
            return time * 1000 < stored.milliseconds  # however new its file, a row is as old as it says
        return origin.milliseconds < stored.milliseconds

    def _time_of(self, name: str) -> float | None:
        """A withdrawal always has one. Format 1 kept it only as the time of the record."""
        is_withdrawal = name == "deleted" and self.fields.get(name) is True
        if is_withdrawal and name in self.origins and name not in self.updated_at:
            return self.origins[name].milliseconds / 1000
        return self.updated_at.get(name)

    def _set(self, name: str, value: Any, update: ItemUpdate) -> None:
        is_withdrawal, is_change = name == "deleted" and value, self.fields.get(name) != value
        if update.updated_at is not None:
            self.updated_at[name] = update.updated_at
        elif is_withdrawal or (is_change and name in self.updated_at):  # so that no earlier time undoes it
            self.updated_at[name] = max(update.written_at, self.updated_at.get(name, 0.0))
        if update.origin is not None:
            offset, milliseconds = update.origin
            if update.is_from_the_past and name in self.origins:
                offset, milliseconds = map(max, update.origin, self.origins[name], strict=True)
            self.origins[name] = Origin(offset, milliseconds)
        if value is None:
            self.fields.pop(name, None)
        else:
            self.fields[name] = value


_records = msgspec.msgpack.Decoder(ItemRecord)


def read_item(value: bytes | None) -> ItemRecord:
    return _records.decode(memoryview(value)[STAMP_BYTES:]) if value else ItemRecord()


def known_ids(store: Store, keys: Keys, ids: Sequence[str]) -> set[str]:
    values = store.read([keys.item(key) for key in id_keys(ids).tolist()])
    return {item_id for item_id, value in zip(ids, values, strict=True) if value}


def update_items(
    store: Store, keys: Keys, updates: Sequence[ItemUpdate], clock: float
) -> list[BadInput | None]:
    refusals: list[BadInput | None] = [None] * len(updates)
    item_keys, by_item = id_keys(update.id for update in updates), dict[int, list[int]]()
    for index, key in enumerate(item_keys.tolist()):
        by_item.setdefault(key, []).append(index)

    def attempt(work: dict[int, list[int]]) -> dict[int, Commit]:
        names, commits = [keys.item(key) for key in work], {}
        for (key, indices), name, value in zip(work.items(), names, store.read(names), strict=True):
            record, packed = read_item(value), None
            for index in indices:
                merged = record.merged(updates[index], clock)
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
