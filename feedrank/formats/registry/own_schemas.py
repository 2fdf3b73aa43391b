"""Between our messages and the schemas that we ship, which cannot have fields of any name or type."""

from importlib.resources import files
from typing import Any

import msgspec

type Message = dict[str, Any]

_ENDINGS = {"avro": "avsc", "protobuf": "proto"}
_PREFIXES = tuple(f"feedrank.{format}." for format in _ENDINGS)
_IDS = ("request_id", "user_id", "session_id", "id")
_ALWAYS_IN_A_SLATE: Message = dict.fromkeys(("user_id", "session_id", "surface")) | {
    "experiments": [],
    "items": [],
    "unmet": [],
    "dropped": {},
    "unreadable": {},
}


def own_schema(name: str, format: str) -> str:
    """`name` is request, slate, item or event."""
    return (files(__package__) / "schemas" / f"{name}.{_ENDINGS[format]}").read_text("utf-8")


def is_own(type_name: str) -> bool:
    return type_name.startswith(_PREFIXES)


def from_own_schema(message: Message, kind: str) -> Message:
    if kind == "slates":
        return _whole_slate(_unfolded(message))
    message = _unfolded(message)
    if kind == "requests":  # Protobuf leaves out a list that is empty
        message["candidates"] = list(map(_unfolded, message.get("candidates", ())))
    return message


def flat_slate(packed: bytes) -> Message:
    """A slate or an error answer, as the slate's schemas have it."""
    slate = _flat(msgspec.msgpack.decode(packed))
    slate["items"] = list(map(_flat, slate["items"]))
    return slate


def _unfolded(record: Message) -> Message:
    """A null among the attributes stays, since that is how an update clears a field."""
    given = {name: value for name, value in record.items() if value is not None}
    if "payload_bytes" in given:
        given["payload"] = given.pop("payload_bytes")
    return given.pop("attributes") | given if "attributes" in given else given


def _flat(record: Message) -> Message:
    flat = {name: value for name, value in record.items() if value is not None}
    flat.update((name, str(flat[name])) for name in _IDS if name in flat)
    if isinstance(flat.get("payload"), bytes):
        flat["payload_bytes"] = flat.pop("payload")
    for name in ("payload", "explain"):
        if not isinstance(flat.get(name, ""), str):
            flat[f"{name}_json"] = msgspec.json.encode(flat.pop(name)).decode()
    return flat


def _whole_slate(flat: Message) -> Message:
    if "error" in flat:
        return {"request_id": flat.get("request_id"), "items": [], "error": flat["error"]}
    slate = _ALWAYS_IN_A_SLATE | _with_json_read(flat)
    slate["items"] = [
        {"source_rank": None, "score": None} | _with_json_read(_unfolded(each)) for each in slate["items"]
    ]
    if not slate.get("degraded"):
        slate.pop("degraded", None)
    return slate


def _with_json_read(record: Message) -> Message:
    for name in ("payload", "explain"):
        if (text := record.pop(f"{name}_json", None)) is not None:
            record[name] = msgspec.json.decode(text)
    return record
