"""From users' own field names, types and envelopes to ours. The same for topics, files and HTTP.

A packed message is opened only one level deep, so its candidates or its embedding never become objects.
"""

import json
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from feedrank.formats.mapping_file import (
    ITEM_FIELDS,
    TRUTH_FIELDS,
    EventNames,
    ItemNames,
    MappingFile,
    Names,
    RequestNames,
    read_mapping_file,
)
from feedrank.messages import MAX_MESSAGE_BYTES, BadInput, Format, pack
from feedrank.messages.candidate_forms import Renaming, as_rows
from feedrank.messages.encoding import to_msgpack, unpack
from feedrank.messages.event import EVENT_FIELDS
from feedrank.messages.request import REQUEST_FIELDS
from feedrank.messages.times import as_datetime, lacks_zone, seconds_of
from feedrank.messages.values import as_flag, canonical

type Message = dict[str, Any]  # a value may still be packed
type Kind = Literal["items", "events", "requests", "truth"]

_TIMES = ("time", "deadline", "until", "published_at", "updated_at", "expires_at")
_IDS = ("request_id", "user_id", "session_id", "item_id", "event_id", "id", "title")
_OUR_NAMES = {*ITEM_FIELDS, *EVENT_FIELDS, *REQUEST_FIELDS, *TRUTH_FIELDS, "score"}
_ABSENT = object()
_shallow = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])


def _opened(value: Any) -> Any:
    return msgspec.msgpack.decode(value) if isinstance(value, msgspec.Raw) else value


def _at(value: Any, path: str) -> Any:
    """`author.id` is the key of that name, or else `id` inside `author`, as in the rules."""
    if isinstance(value, list):
        found = (_at(each, path) for each in value)
        return [each for each in found if each is not _ABSENT]
    if not isinstance(value, dict):
        return None if value is None else _ABSENT
    if path in value:
        return value[path]
    head, dot, rest = path.partition(".")
    return _at(_opened(value[head]), rest) if dot and head in value else _ABSENT


def _renamed(message: Message, fields: dict[str, str]) -> Message:
    """A message that lacks their name keeps any field of ours, so a recording passes through unchanged."""
    found = [
        (ours, message[theirs] if theirs in message else _at(message, theirs))
        for ours, theirs in fields.items()
    ]
    for theirs in fields.values():
        message.pop(theirs, None)
    for ours, value in found:
        if value is not _ABSENT:
            message[ours] = value
    return message


class Translator:
    """For one kind of message."""

    def __init__(self, names: Names, zone: tzinfo | None) -> None:
        self.names, self._zone = names, zone
        self.changes_nothing = zone is None and names == type(names)()
        self._fields, self._lists, self._defaults = names.fields, names.lists.items(), names.defaults.items()
        renamed = [*names.fields.items(), *getattr(names, "candidate_fields", {}).items()]
        self.known_names = {*_OUR_NAMES, *(theirs for _, theirs in renamed)}  # for the headings of a table
        self.id_names = {*_IDS, *(theirs for ours, theirs in renamed if ours in _IDS)}

    def __call__(self, data: bytes | None, format: Format) -> tuple[bytes | None, Format]:
        """Raises BadInput. What is no message comes back as it is, for its decoder to name the cause."""
        if self.changes_nothing:
            return data, format
        try:
            message = unpack(_shallow, to_msgpack(data, format), format)
        except BadInput:
            return self._renamed_with_its_fault(data) if format == "json" else data, format
        try:
            return pack(self.translate(message)), "msgpack"
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadInput("undecodable", f"not valid MessagePack: {error}") from None

    def translate(self, message: Message) -> Message:
        """It may change `message`. Raises BadInput."""
        message = _renamed(message, self._fields)
        for name, separator in self._lists:
            if isinstance(text := _opened(message.get(name)), str):
                message[name] = [part.strip() for part in text.split(separator) if part.strip()]
        for name, value in self._defaults:
            if _opened(message.get(name)) is None:
                message[name] = value
        for name in _TIMES if self._zone else ():
            if name in message:
                message[name] = self._in_zone(_opened(message[name]), name)
        return message

    def translate_whole(self, message: Message) -> Message:
        """With nothing left packed, and also for a row that is one candidate."""
        return self.translate(message)

    def _renamed_with_its_fault(self, data: bytes | None) -> bytes | None:
        """A row with half an emoji or a huge number is refused, but a withdrawal in it must be found."""
        with suppress(ValueError, RecursionError):
            if data and len(data) <= MAX_MESSAGE_BYTES and isinstance(message := json.loads(data), dict):
                return json.dumps(self.translate(message), default=str).encode()
        return data

    def _in_zone(self, value: Any, name: str) -> Any:
        moment = as_datetime(value) if lacks_zone(value) else value
        if not isinstance(moment, datetime) or moment.tzinfo:
            return value
        if name == "expires_at" and isinstance(value, str) and ":" not in value:  # a date includes that day
            moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
        return seconds_of(moment.replace(tzinfo=self._zone))


class ItemTranslator(Translator):
    names: ItemNames

    def translate(self, message: Message) -> Message:
        if not self.names.envelope:
            return super().translate(message)
        if "payload" in message and "schema" in message:
            message = self._row(message, "payload")
        if "op" not in message or not ("after" in message or "before" in message):  # already unwrapped
            is_deleted = as_flag(_opened(message.pop("__deleted", None)))
            return self._takedown(message) if is_deleted else super().translate(message)
        operation = _opened(message["op"])
        if operation == "d":
            return self._takedown(
                {} if _opened(message.get("before")) is None else self._row(message, "before")
            )
        if operation not in ("c", "r", "u"):
            raise BadInput("invalid", f"Debezium's operation {operation!r:.20} names no row")
        item = super().translate(self._row(message, "after"))
        if operation == "c" and _opened(item.get("deleted")) is None:  # a row that is inserted again is back
            item["deleted"] = False
        return item

    def _takedown(self, row: Message) -> Message:
        """The row's own times are from before it was deleted. Without its id, the record's key names it."""
        found = _at(row, self._fields.get("id", "id"))
        return {"id": None if found is _ABSENT else found, "deleted": True}

    def _row(self, envelope: Message, key: str) -> Message:
        row = envelope.get(key)
        try:
            return _shallow.decode(row if isinstance(row, msgspec.Raw) else pack(row))
        except msgspec.ValidationError:
            raise BadInput("invalid", f"Debezium's envelope has no row in `{key}`") from None


class EventTranslator(Translator):
    def __init__(self, names: EventNames, zone: tzinfo | None) -> None:
        super().__init__(names, zone)
        types = {canonical(theirs): ours for theirs, ours in names.types.items()}
        self._ours = lru_cache(maxsize=256)(lambda theirs: types.get(canonical(theirs), theirs))

    def translate(self, message: Message) -> Message:
        message = super().translate(message)
        if isinstance(theirs := _opened(message.get("type")), str | int | float):
            message["type"] = self._ours(str(theirs))
        return message


class RequestTranslator(Translator):
    def __init__(self, names: RequestNames, zone: tzinfo | None) -> None:
        super().__init__(names, zone)
        self.candidate_fields = fields = names.candidate_fields
        is_plain = len(set(fields.values())) == len(fields) and not any(
            "." in each for each in fields.values()
        )
        self._renaming = Renaming.of(fields) if fields and is_plain else None
        self._context_keys = [
            name for name in (*names.fields, *names.defaults) if name.startswith("context.")
        ]

    def translate(self, message: Message) -> Message:
        message = super().translate(message)
        if keys := [name for name in self._context_keys if name in message]:
            given = _opened(message.get("context"))
            moved = {name.removeprefix("context."): message.pop(name) for name in keys}
            message["context"] = (given if isinstance(given, dict) else {}) | moved
        if self.candidate_fields and "candidates" in message:
            try:
                message["candidates"] = self._candidates(message["candidates"])
            except BadInput as error:
                request_id = _opened(message.get("request_id"))
                error.request_id = request_id if type(request_id) in (str, int) else None
                raise
        return message

    def translate_whole(self, message: Message) -> Message:
        message = self.translate(message)
        if "candidates" in message:
            return message | {"candidates": _opened(message["candidates"])}
        return _renamed(message, self.candidate_fields)

    def _candidates(self, given: Any) -> Any:
        rows = as_rows(bytes(given) if isinstance(given, msgspec.Raw) else pack(given))
        if self._renaming:
            return msgspec.Raw(self._renaming.applied_to(rows))
        listed = msgspec.msgpack.decode(rows)
        if not isinstance(listed, list):
            return listed
        return [_renamed(each, self.candidate_fields) if isinstance(each, dict) else each for each in listed]


class Mapping:
    def __init__(self, file: MappingFile) -> None:
        self.items, self.events = (
            ItemTranslator(file.items, file.timezone),
            EventTranslator(file.events, file.timezone),
        )
        self.requests, self.truth = (
            RequestTranslator(file.requests, file.timezone),
            Translator(file.truth, None),
        )

    def of(self, kind: Kind) -> Translator:
        translator: Translator = getattr(self, kind)
        return translator


NO_MAPPING = Mapping(MappingFile())
# A command has one mapping for all the files that it reads.
mapping_of_files = ContextVar("mapping_of_files", default=NO_MAPPING)


def load_mapping(path: Path | None) -> Mapping:
    """Raises RulesError."""
    return NO_MAPPING if path is None else Mapping(read_mapping_file(path))
