"""Click logs and items' topics, read from files."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from feedrank.formats.files import OnRefusal, decode_lines
from feedrank.intents.errors import IntentsError
from feedrank.intents.text import normalised
from feedrank.messages import Format, Id, decode_item
from feedrank.messages.encoding import to_msgpack, unpack
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.messages.values import as_flag, as_number, canonical, fold

type Shares = dict[str, float]  # by topic, summing to 1
type Progress = Callable[[Iterable[Any], str], Iterable[Any]]

_NO_CLICKS = {name for name, effect in EVENT_TYPES.items() if effect.counts_as != "click"}


class _Line(msgspec.Struct):
    query: Any = None
    item_id: Id | None = None
    clicks: Annotated[int, msgspec.Meta(ge=0, le=10**12)] | None = None
    type: Any = None


_line = msgspec.msgpack.Decoder(_Line, strict=False)


@dataclass
class Clicks:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by normalised query and item id
    left_out: Counter[str] = field(default_factory=Counter)  # lines, by the reason

    def left_out_in_words(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.most_common())


class TopicNames:
    """Gives all spellings of a topic the first one's name, as the engine takes them for one topic."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._names = {canonical(name): name for name in known}

    def shares(self, topics: object) -> Shares:
        """From an item's `topics`: one, a list, or a map to weights."""
        listed = topics if isinstance(topics, list | dict) else [topics]
        weights: Shares = {}
        for topic in listed:
            weight = _weight(listed[topic]) if isinstance(listed, dict) else 1.0
            if topic is not None and weight > 0 and (meant := canonical(str(topic))) != "":
                weights.setdefault(self._names.setdefault(meant, str(topic)), weight)
        total = sum(weights.values())
        return {name: share for name, weight in weights.items() if (share := weight / total)}


def _weight(value: object) -> float:
    number = as_number(value)
    if number is None:
        return float(as_flag(value) is True)
    return number if number < math.inf else 1.0


def read_topics(
    path: Path, on_refusal: OnRefusal, progress: Progress, names: TopicNames
) -> dict[str, Shares]:
    """By item id. Of an item's rows, the last that has `topics` counts. Raises IntentsError if none has."""
    now, found = time.time(), dict[str, Shares]()
    items = decode_lines(path, "items", lambda data, format: decode_item(data, format, now), on_refusal)
    for _, item in progress(items, "items"):
        if "topics" in item.fields:
            found[item.id] = names.shares(item.fields["topics"])
    if not any(found.values()):
        raise IntentsError(f"{path}: no item has `topics`")
    return {item: shares for item, shares in found.items() if shares}


def read_clicks(
    path: Path, has_topics: Callable[[str], bool], on_refusal: OnRefusal, progress: Progress
) -> Clicks:
    """Raises IntentsError if no click can be used."""

    def decode(data: bytes, format: Format) -> _Line:
        return unpack(_line, to_msgpack(data, format), format)

    clicks = Clicks()
    for _, line in progress(decode_lines(path, None, decode, on_refusal), "clicks"):
        text = normalised(str(line.query)) if type(line.query) in (str, int) else ""
        if not text:
            clicks.left_out["without a `query`"] += 1
        elif line.item_id in (None, ""):
            clicks.left_out["without an `item_id`"] += 1
        elif line.clicks == 0 or fold(str(line.type)) in _NO_CLICKS:
            clicks.left_out["without a click"] += 1
        elif not has_topics(str(line.item_id)):
            clicks.left_out["whose item is unknown or has no known topic"] += 1
        else:
            clicks.counts[text, str(line.item_id)] += line.clicks or 1
    if not clicks.counts:
        lines = f"Lines: {clicks.left_out_in_words()}. " if clicks.left_out else ""
        example = '{"query": "apple", "item_id": "a"}'
        raise IntentsError(f"{path}: no click can be used. {lines}Each line should be like {example}")
    return clicks
