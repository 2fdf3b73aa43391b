"""What a record of the events topic is, and what becomes of one whose type means nothing here."""

from contextlib import suppress

import msgspec

from feedrank.formats.mapping_file import IGNORED
from feedrank.formats.record_reader import RecordReader
from feedrank.formats.records import Record, time_of
from feedrank.messages import BadInput, Event, Format, decode_event, pack
from feedrank.messages.encoding import to_msgpack
from feedrank.messages.errors import UnknownEventType
from feedrank.ops.dead_letters import REPLAY_HEADER
from feedrank.worker.health.metrics import Metrics

MOST_TYPES = 100
_LONGEST_NAME = 100


class _OnlyType(msgspec.Struct, gc=False):
    type: str | int


def read_event(record: Record, reader: RecordReader) -> Event:
    """Raises BadInput."""
    data, format = reader.message(record.value, record.headers, "events")
    try:
        return decode_event(data, format, time_of(record))
    except UnknownEventType:
        raise
    except BadInput as error:
        raise _unknown_type_in(data, format) or error from None


def _unknown_type_in(data: bytes | None, format: Format) -> UnknownEventType | None:
    """Another system's event need not have fields that we can read, such as one id for its `item_id`."""
    with suppress(ValueError, RecursionError):
        name = msgspec.msgpack.decode(to_msgpack(data, format), type=_OnlyType).type
        try:
            decode_event(pack({"type": str(name)}), "msgpack", 0)
        except UnknownEventType as error:
            return error
    return None


class UnknownTypes:
    """Counts such events. The first of each type is also a dead letter, so that a typo can be found."""

    def __init__(self, metrics: Metrics) -> None:
        self._ignored, self._unknown = map(metrics.unused_events.labels, ("ignored", "unknown"))
        self._firsts: dict[str, tuple[int, int]] = {}

    def to_set_aside(self, record: Record, error: BadInput | None) -> BadInput | None:
        """The error, if the record is to be a dead letter."""
        if not isinstance(error, UnknownEventType):
            return error
        if error.name == IGNORED:
            self._ignored.inc()
            return None
        self._unknown.inc()
        # By its place, since a record is read again if a rebalance came before its letter was sent.
        name, place = error.name[:_LONGEST_NAME], (record.partition, record.offset)
        if len(self._firsts) < MOST_TYPES:
            self._firsts.setdefault(name, place)
        return error if self._firsts.get(name) == place or REPLAY_HEADER in dict(record.headers) else None
