"""Finds the records that must not wait in a backlog, at a fraction of the cost of reading them all."""

import msgspec

from feedrank.messages.event_types import EVENT_TYPES

# What a user chose, and erasure. Each is dated, so it may be applied ahead of its turn and again in it.
URGENT_TYPES = frozenset(name for name, effect in EVENT_TYPES.items() if not effect.counts_as)
_ROUTINE_TYPES = EVENT_TYPES.keys() - URGENT_TYPES


class _Event(msgspec.Struct, gc=False):
    type: str


class _Item(msgspec.Struct, gc=False):
    deleted: bool | None = None


_event, _json_event = msgspec.msgpack.Decoder(_Event).decode, msgspec.json.Decoder(_Event).decode
_item, _json_item = msgspec.msgpack.Decoder(_Item).decode, msgspec.json.Decoder(_Item).decode


def may_be_urgent_event(value: bytes | None) -> bool:
    """Like the next, it is false only where that is sure. A MessagePack map starts with 0x80 or more."""
    try:
        return bool(value and (_json_event if value[0] < 0x80 else _event)(value).type not in _ROUTINE_TYPES)
    except ValueError, RecursionError:
        return True


def may_be_withdrawal(value: bytes | None) -> bool:
    try:
        return not value or bool((_json_item if value[0] < 0x80 else _item)(value).deleted)
    except ValueError, RecursionError:
        return True
