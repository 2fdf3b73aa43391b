"""MessagePack is the one form that feedrank reads; JSON and Python values are converted to it at the edge."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
import pydantic_core

from feedrank.messages.errors import MAX_MESSAGE_BYTES, BadInput, over_limit
from feedrank.messages.values import exact_number

type Format = Literal["msgpack", "json"]
Id = str | int


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a message cannot hold a {type(value).__name__}")


_encoder = msgspec.msgpack.Encoder(enc_hook=_plain, decimal_format=exact_number)


def pack(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise BadInput("invalid", f"cannot be encoded: {error}") from None


def to_msgpack(data: bytes | None, format: Format) -> bytes:
    if not data:
        raise BadInput("undecodable", "the message is empty")
    if format == "msgpack":
        return data
    check_length(data)
    try:
        # This parser takes NaN and Infinity, which Python's json module writes for a broken score.
        return pack(pydantic_core.from_json(data.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys"))
    except BadInput:
        raise
    except ValueError as error:
        raise BadInput("undecodable", f"not valid JSON: {error}") from None


def check_length(data: bytes) -> None:
    if len(data) > MAX_MESSAGE_BYTES:
        raise over_limit(len(data), MAX_MESSAGE_BYTES, "or more bytes in a message")  # a line may be cut


def unpack[Message](decoder: msgspec.msgpack.Decoder[Message], packed: bytes, format: Format) -> Message:
    """Decode `packed`, which arrived as `format`."""
    if format == "msgpack":
        check_length(packed)
        if packed[:1] == b"{":
            raise BadInput(
                "undecodable",
                "this looks like JSON, not MessagePack: add the header content-type: application/json",
            )
    try:
        return decoder.decode(packed)
    except msgspec.ValidationError as error:
        is_map = 0x80 <= packed[0] <= 0x8F or packed[0] in (0xDE, 0xDF)
        if is_map or format == "json":
            raise BadInput("invalid", str(error)) from None
        raise BadInput("undecodable", f"not a MessagePack map: {error}") from None
    except (ValueError, OverflowError, RecursionError, TypeError) as error:
        raise BadInput("undecodable", f"not valid MessagePack: {error}") from None


def encode_answer(packed: bytes, format: Format) -> bytes:
    """A MessagePack slate or error answer, in the format of its request."""
    return packed if format == "msgpack" else msgspec.json.encode(msgspec.msgpack.decode(packed))
