"""Requests, items, events and slates, and their encodings."""

# Lazy, because reading a rules file needs `values` and `times`, and must not wait for numba.
lazy from feedrank.messages.encoding import Format, Id, encode_answer, pack
lazy from feedrank.messages.errors import MAX_MESSAGE_BYTES, BadInput
lazy from feedrank.messages.event import Event, decode_event
lazy from feedrank.messages.item import ItemUpdate, decode_item
lazy from feedrank.messages.request import Request, decode_request
lazy from feedrank.messages.slate import Slate, error_answer

__all__ = [
    "MAX_MESSAGE_BYTES",
    "BadInput",
    "Event",
    "Format",
    "Id",
    "ItemUpdate",
    "Request",
    "Slate",
    "decode_event",
    "decode_item",
    "decode_request",
    "encode_answer",
    "error_answer",
    "pack",
]
