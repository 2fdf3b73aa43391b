"""The answer to a request that was answered before."""

import msgspec

from feedrank.jit import Array
from feedrank.messages import Id, Request, pack
from feedrank.messages.keys import id_keys


class _Item(msgspec.Struct, gc=False):
    id: Id
    source_rank: int | None


class _Slate(msgspec.Struct, gc=False):
    items: list[_Item]


_slates = msgspec.msgpack.Decoder(_Slate)
_fields = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])
_items = msgspec.msgpack.Decoder(list[msgspec.Raw])


def item_keys(stored: bytes) -> Array:
    return id_keys(item.id for item in _slates.decode(stored).items)


def could_answer(stored: bytes, request: Request) -> bool:
    """For a slate that 0.1.0 stored, under its request's id alone: whether it came from these candidates."""
    sent, items = request.candidates.keys.tolist(), _slates.decode(stored).items
    places = [(item.source_rank, key) for item, key in zip(items, item_keys(stored).tolist(), strict=True)]
    return bool(items) and all(rank is None or sent[rank - 1 : rank] == [key] for rank, key in places)


def without(stored: bytes, barred: set[int]) -> bytes:
    """The slate less the items with these keys. All else stays as it is, positions too."""
    keys = item_keys(stored).tolist()
    if barred.isdisjoint(keys):
        return stored
    fields = _fields.decode(stored)
    kept = [item for item, key in zip(_items.decode(fields["items"]), keys, strict=True) if key not in barred]
    return pack({**fields, "items": kept})
