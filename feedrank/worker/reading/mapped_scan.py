"""The scan of `urgent.py` under a mapping. Only the few fields that decide are decoded and translated."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from feedrank.formats.mapping import ItemTranslator, Message, Translator
from feedrank.messages import pack
from feedrank.messages.values import as_flag, fold
from feedrank.worker.reading.urgent import URGENT_TYPES, may_be_urgent_event, may_be_withdrawal

type Scan = Callable[[bytes | None], bool]  # false only where the record is surely not urgent
type Path = tuple[str, ...]

_Scalar: Any = Annotated[str, msgspec.Meta(max_length=200)] | int | float | bool
_VERDICTS_KEPT = 1024


def event_scan(translator: Translator) -> Scan:
    if translator.changes_nothing:
        return may_be_urgent_event
    paths = _paths_to("type", translator)
    return _scan(paths, translator, lambda event: fold(str(event.get("type"))) in URGENT_TYPES)


def item_scan(translator: ItemTranslator) -> Scan:
    if translator.changes_nothing:
        return may_be_withdrawal
    paths = _paths_to("deleted", translator)
    if translator.names.envelope:
        event = [*paths, ("__deleted",), ("op",), ("before", ""), *(("after", *path) for path in paths)]
        paths = [*event, ("schema", ""), *(("payload", *path) for path in event)]
    return _scan(paths, translator, lambda item: as_flag(item.get("deleted")) is True)


def _paths_to(field: str, translator: Translator) -> list[Path]:
    """Each place where it may be. `a.b` is the key of that name, or `b` inside `a`."""
    steps = translator.names.fields.get(field, field).split(".")
    return [(field,), *((*steps[:at], ".".join(steps[at:])) for at in range(len(steps)))]


def _scan(paths: list[Path], translator: Translator, is_urgent: Callable[[Message], bool]) -> Scan:
    outline = _outline(paths)
    packed, json = msgspec.msgpack.Decoder(outline).decode, msgspec.json.Decoder(outline).decode

    @lru_cache(_VERDICTS_KEPT)
    def verdict(fields: msgspec.Struct) -> bool:
        message = translator.translate(msgspec.to_builtins(fields))  # its values may come back packed
        return is_urgent(msgspec.msgpack.decode(pack(message)))

    def may_be_urgent(value: bytes | None) -> bool:
        try:
            return not value or verdict((json if value[0] < 0x80 else packed)(value))
        except ValueError, RecursionError:  # also Avro and Protobuf, which have to be read whole
            return True

    return may_be_urgent


def _outline(paths: Iterable[Path]) -> Any:
    """A type with just the fields on these paths."""
    inside: dict[str, list[Path]] = {}
    for name, *rest in paths:
        inside.setdefault(name, []).extend([tuple(rest)] if rest else [])
    fields = [
        (
            f"f{number}",
            (_outline(inner) | _Scalar if inner else _Scalar) | None | msgspec.UnsetType,
            msgspec.UNSET,
        )
        for number, inner in enumerate(inside.values())
    ]
    names = {f"f{number}": name for number, name in enumerate(inside)}
    return msgspec.defstruct("Outline", fields, rename=names, frozen=True, gc=False)
