"""Protobuf, read with the schema that it was written with. A field that is not on the wire is absent."""

import logging
from typing import Any

from google.protobuf.descriptor_pool import DescriptorPool  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.protobuf.message_factory import GetMessageClass  # type: ignore[import-untyped]

from feedrank.formats.registry.errors import RegistryUnavailable
from feedrank.formats.registry.own_schemas import is_own
from feedrank.formats.registry.proto_files import NOT_RUN, compiled_files
from feedrank.formats.registry.proto_values import first_choices, value_of, without_presence
from feedrank.messages import BadInput

log = logging.getLogger(__name__)

_ROOT = "feedrank-root.proto"
_DEEPEST = 100
_LONGEST_VARINT = 5
_FIRST_MESSAGE = b"\0"  # short for the indexes [0]


class ProtobufSchema:
    format = "protobuf"

    def __init__(self, name: str, text: str, imports: dict[str, str]) -> None:
        """Blocks. Raises BadInput and `RegistryUnavailable`."""
        self._name, self._pool = name, DescriptorPool()
        try:
            files = compiled_files({**imports, _ROOT: text})
            for file in files.values():
                self._pool.Add(file)
        except (ValueError, TypeError, DecodeError) as error:
            raise BadInput("undecodable", f"{name} is not a valid Protobuf schema: {error}") from None
        except NOT_RUN as error:  # such as a full disk, which no record is to blame for
            raise RegistryUnavailable(f"cannot compile {name} in a temporary folder: {error}") from None
        self._file = files[_ROOT]
        self._classes: dict[tuple[int, ...], Any] = {}

    def read(self, body: bytes, kind: str) -> tuple[str, Any]:
        try:
            indexes, start = _indexes(body)
            message = self._class_at(indexes, kind).FromString(body[start:])
            value = value_of(message)
        except IndexError:
            raise BadInput("undecodable", f"its message indexes name no message of {self._name}") from None
        except (DecodeError, ValueError) as error:
            raise BadInput("undecodable", f"not valid Protobuf of {self._name}: {error}") from None
        descriptor = message.DESCRIPTOR
        # No event merges with another, so `VIEW = 0` can safely mean a view.
        if kind == "events" and isinstance(value, dict):
            value = first_choices(descriptor) | value
        return descriptor.full_name, value

    def write(self, message: dict[str, Any]) -> bytes:
        body: bytes = self._class_at((0,), "slates")(**message).SerializeToString(deterministic=True)
        return _FIRST_MESSAGE + body

    def _class_at(self, indexes: tuple[int, ...], kind: str) -> Any:
        if indexes not in self._classes:
            names, messages = [self._file.package], self._file.message_type
            for index in indexes:
                names.append(messages[index].name)
                messages = messages[index].nested_type
            descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
            self._classes[indexes] = GetMessageClass(descriptor)
            if kind in ("items", "requests") and not is_own(descriptor.full_name):
                self._warn_of_zeros(descriptor)
        return self._classes[indexes]

    def _warn_of_zeros(self, descriptor: Any) -> None:
        if names := without_presence(descriptor, {descriptor}):
            log.warning(
                "%s: a 0, a false or an enum's first value is read as absent in %s; declare them `optional`",
                self._name,
                ", ".join(names[:20]),
            )


def _indexes(body: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of the file it is, and where that starts. Raises IndexError."""
    count, at = _index(body, 0)
    if count > _DEEPEST:
        raise IndexError
    indexes = []
    for _ in range(count):
        index, at = _index(body, at)
        indexes.append(index)
    return tuple(indexes) or (0,), at


def _index(body: bytes, at: int) -> tuple[int, int]:
    """A zigzag varint that is not negative."""
    number = 0
    for place in range(_LONGEST_VARINT):
        number |= (body[at + place] & 0x7F) << 7 * place
        if body[at + place] < 0x80 and not number & 1:
            return number >> 1, at + place + 1
    raise IndexError
