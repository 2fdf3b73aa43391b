"""Messages from Kafka and Redis as JSON that means the same when it is read back."""

from typing import Any

import msgspec
import numpy as np

from feedrank.messages import BadInput, Format
from feedrank.messages.encoding import check_length, to_msgpack, unpack

type Message = dict[str, Any]

_messages = msgspec.msgpack.Decoder(Message)


def _opaque(value: object) -> object:
    if isinstance(value, msgspec.msgpack.Ext):
        return bytes(value.data)
    raise TypeError(f"{type(value).__name__} has no form in JSON")


def json_line(message: Message) -> bytes:
    """Bytes become base64, as in a slate in JSON, and NaN becomes null. Raises BadInput."""
    try:
        line = msgspec.json.encode(message, enc_hook=_opaque)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput("invalid", f"cannot be written as JSON: {error}") from None
    check_length(line)
    return line + b"\n"


def unpacked(data: bytes | None, format: Format) -> Message:
    """Raises BadInput."""
    return unpack(_messages, to_msgpack(data, format), format)


def plain_item(fields: Message) -> Message:
    """An item or a candidate. In base64 its embedding would be lost, and an unusable id would turn usable."""
    plain, embedding = dict(fields), fields.get("embedding")
    if isinstance(embedding, bytes):
        plain["embedding"] = [] if len(embedding) % 4 else np.frombuffer(embedding, "<f4").tolist()
    if not isinstance(fields.get("id"), str | int | float):
        plain["id"] = None
    return plain
