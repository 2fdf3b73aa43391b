"""The item that a record's key names, also where the key has a schema or the mapping's field names."""

import re
from contextlib import suppress

import msgspec

from feedrank.formats.mapping import ItemTranslator
from feedrank.formats.record_reader import RecordReader
from feedrank.formats.records import Headers
from feedrank.formats.registry.frames import KEY_HEADER, frame_of
from feedrank.messages import BadInput, pack
from feedrank.messages.tombstone import ids_in_key

_CONNECT_STRUCT = re.compile(rb"Struct\{(.*)\}")
_LONG_BYTES, _UUID_BYTES = 8, 16


def item_ids(key: bytes | None, headers: Headers, reader: RecordReader) -> list[str]:
    """Those that a tombstone's key can stand for, the likeliest first. Raises BadInput."""
    registry, translator = reader.registry, reader.mapping.items
    if not (registry and key and (frame := frame_of(key, headers, KEY_HEADER))):
        named = _mapped_id(_fields_in(key), translator) if key and "id" in translator.names.fields else None
        return ids_in_key(key) if named is None else [named]
    # A long integer or a UUID can start as a frame does.
    others = ids_in_key(key) if len(key) in (_LONG_BYTES, _UUID_BYTES) and key[0] < 2 else []
    try:
        _, value = registry.schema(frame.schema_id).read(frame.body, "keys")
        value = msgspec.msgpack.decode(pack(value))
        return list(dict.fromkeys([_mapped_id(value, translator) or _only_id(value), *others]))
    except BadInput:
        if others:
            return others
        raise


def _mapped_id(fields: object, translator: ItemTranslator) -> str | None:
    """In a key that has the mapping's name for the id."""
    names = translator.names
    if not isinstance(fields, dict) or "id" not in names.fields:
        return None
    if fields.keys() == {"schema", "payload"}:
        return _mapped_id(fields["payload"], translator)
    found = translator.translate({k: v for k, v in fields.items() if k != "id"}).get("id")
    if type(found) in (str, int) and found != "":
        return str(found)
    if names.envelope and names.fields["id"] != "id":  # the key is of other columns, which name no item
        raise BadInput(
            "invalid",
            f"the key lacks `{names.fields['id']}`; add it to the connector's message.key.columns",
        )
    return None


def _fields_in(key: bytes) -> object:
    if struct := _CONNECT_STRUCT.fullmatch(key):
        return dict(pair.partition("=")[::2] for pair in struct[1].decode(errors="replace").split(","))
    with suppress(ValueError, RecursionError, TypeError):
        return (msgspec.json if key[0] < 0x80 else msgspec.msgpack).decode(key)
    return None


def _only_id(value: object) -> str:
    if isinstance(value, dict):
        return _only_id(next(iter(value.values())) if len(value) == 1 else value.get("id"))
    if type(value) not in (str, int) or value == "":
        raise BadInput("invalid", "a tombstone's key needs one field, or the item's id among its fields")
    return str(value)
