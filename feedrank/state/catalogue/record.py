"""An item as it is stored, and which of two updates wins, field by field."""

from typing import Any

import msgspec

from feedrank.messages import ItemUpdate
from feedrank.messages.item import NO_OFFSET, NO_PARTITION, Origin
from feedrank.state.store import STAMP_BYTES

FIELDS_AT = STAMP_BYTES + 1  # where the map of fields starts in a record: after the stamp and an array's head


class ItemRecord(msgspec.Struct, array_like=True):
    fields: dict[str, Any] = {}
    updated_at: dict[str, float] = {}  # also for cleared fields, so that an older update cannot restore one
    origins: dict[str, Origin] = {}  # of the last Kafka record or file that set each field

    def merged(self, update: ItemUpdate) -> ItemRecord:
        """Sets `update.is_outdated`."""
        merged = ItemRecord(dict(self.fields), dict(self.updated_at), dict(self.origins))
        update.is_outdated = False
        for name, value in update.fields.items():
            if name == "id":
                merged.fields[name] = value
                continue
            if merged._has_later(name, update):
                update.is_outdated |= self.fields.get(name) != value
            else:
                merged._set(name, value, update)
        return merged

    def _has_later(self, name: str, update: ItemUpdate) -> bool:
        time, stored_time = update.updated_at, self.updated_at.get(name)
        if time is not None and stored_time is not None and time != stored_time:
            return time < stored_time
        origin, stored = update.origin, self.origins.get(name)
        if origin is None:
            return False
        if stored is None:
            is_undated_past = update.is_from_the_past and time is None
            return is_undated_past and stored_time is not None and update.written_at < stored_time
        if NO_OFFSET not in (origin.offset, stored.offset) and origin.partition != stored.partition:
            is_older = _is_older_across_partitions(origin, stored, name, update)
            return is_older and (update.is_from_the_past or time is None or stored_time is not None)
        if not update.is_from_the_past:
            # Offsets start again in a new topic, so a record is old only if its timestamp says so too.
            is_read_again = origin.offset <= stored.offset and origin.milliseconds <= stored.milliseconds
            return is_read_again and (time is None or stored_time is not None)
        if origin.offset != NO_OFFSET:  # a dead letter
            return origin.offset < stored.offset or origin.milliseconds < stored.milliseconds
        if time is not None and stored_time is None and stored.offset != NO_OFFSET:
            return time * 1000 < stored.milliseconds  # however new its file, a row is as old as it says
        return origin.milliseconds < stored.milliseconds

    def _set(self, name: str, value: Any, update: ItemUpdate) -> None:
        is_withdrawal, is_change = name == "deleted" and value, self.fields.get(name) != value
        if update.updated_at is not None:
            self.updated_at[name] = update.updated_at
        elif is_withdrawal or (is_change and name in self.updated_at):  # so that no earlier time undoes it
            self.updated_at[name] = max(update.written_at, self.updated_at.get(name, 0.0))
        if (origin := update.origin) is not None:
            stored = self.origins.get(name, origin)
            if update.is_from_the_past and origin.partition in (NO_PARTITION, stored.partition):
                latest = max(origin.milliseconds, stored.milliseconds)
                origin = Origin(max(origin.offset, stored.offset), latest, stored.partition)
            self.origins[name] = origin
        if value is None:
            self.fields.pop(name, None)
        else:
            self.fields[name] = value


def _is_older_across_partitions(origin: Origin, stored: Origin, name: str, update: ItemUpdate) -> bool:
    """An item's key moves when partitions are added, and then its offsets no longer compare."""
    if stored.partition == NO_PARTITION:  # format 1 did not note it, and it is most likely the same
        is_withdrawal = name == "deleted" and update.fields[name] and not update.is_from_the_past
        if origin.offset > stored.offset and is_withdrawal:
            return False
        return (origin.milliseconds, origin.offset) <= (stored.milliseconds, stored.offset)
    if origin.milliseconds != stored.milliseconds:
        return origin.milliseconds < stored.milliseconds
    if name == "deleted":
        return not update.fields[name]
    return origin.partition < stored.partition


_records = msgspec.msgpack.Decoder(ItemRecord)


def read_item(value: bytes | None) -> ItemRecord:
    return _records.decode(memoryview(value)[STAMP_BYTES:]) if value else ItemRecord()
