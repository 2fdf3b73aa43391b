"""What a record of the items topic does to the catalogue."""

from feedrank.formats.record_reader import RecordReader
from feedrank.formats.records import Record, time_of
from feedrank.messages import ItemUpdate, decode_item
from feedrank.messages.item import Origin, withdrawal, withdrawal_in
from feedrank.ops.dead_letters import REPLAY_HEADER
from feedrank.worker.reading.item_keys import item_ids
from feedrank.worker.reading.tombstones import Tombstone

type ItemChange = ItemUpdate | Tombstone


def read_item(record: Record, reader: RecordReader) -> ItemChange:
    """Raises BadInput."""
    if record.value is None:
        return _by_key(record, reader)
    data, format = reader.message(record.value, record.headers, "items")
    return _with_origin(decode_item(data, format, time_of(record)), record)


def read_withdrawal(record: Record, reader: RecordReader) -> ItemChange | None:
    """Ignores the rest of the row. If it has no usable id, its key names the item. May raise BadInput."""
    if record.value is None:
        return _by_key(record, reader)
    data, format = reader.remnant(record.value, record.headers, "items")
    if (update := withdrawal_in(data, format, time_of(record))) is None:
        return None
    return _with_origin(update, record) if update.id else _by_key(record, reader)


def _by_key(record: Record, reader: RecordReader) -> Tombstone:
    ids = item_ids(record.key, record.headers, reader)
    readings = [withdrawal(item_id, time_of(record)) for item_id in ids]
    return Tombstone(record.key or b"", [_with_origin(each, record) for each in readings])


def _with_origin(update: ItemUpdate, record: Record) -> ItemUpdate:
    first_offset = dict(record.headers).get(REPLAY_HEADER) or b""
    update.is_from_the_past = first_offset.isdigit() and len(first_offset) < 19
    offset = int(first_offset) if update.is_from_the_past else record.offset
    milliseconds = record.timestamp if record.timestamp >= 0 else int(update.received_at * 1000)
    update.origin = Origin(offset, milliseconds, record.partition)
    return update
