"""The items, from a file or from Redis, with an index of some of them for search and completion."""

import re
import time
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from feedrank.formats.files import OnRefusal
from feedrank.messages.keys import id_keys
from feedrank.messages.values import fold
from feedrank.ops.progress import Progress
from feedrank.ops.replay import Replay
from feedrank.ops.review.census import texts_at
from feedrank.ops.review.live_data import Fields, LiveData
from feedrank.rules import load_rules
from feedrank.state.catalogue.items import stored_items
from feedrank.state.catalogue.record import read_item
from feedrank.state.keys import Keys
from feedrank.state.store import Store

MOST_INDEXED = 10_000
_FRESH_SECONDS = 60
_IMAGE_FIELDS = ("image", "image_url", "thumbnail", "thumbnail_url")
_IMAGE = re.compile(r"https?://|data:image/", re.IGNORECASE)
_LONGEST_LIST = 50  # a longer list of numbers is a vector


class Index(NamedTuple):
    items: list[Fields]  # without their vectors
    is_whole: bool
    read_at: float


class Catalogue:
    def __init__(self, store: Store, keys: Keys, live: LiveData | None, ids: Sequence[str] = ()) -> None:
        self.store, self.keys, self._live, self._ids = store, keys, live, ids
        self._index: Index | None = None

    @classmethod
    def of_file(cls, path: Path | None, on_refusal: OnRefusal, progress: Progress) -> Catalogue:
        ids: dict[str, None] = {}
        replay = Replay(load_rules(None), path, None, on_refusal, progress, lambda u: ids.setdefault(u.id))
        return cls(replay.service.store, replay.service.keys, None, list(ids))

    def fields_of(self, ids: Sequence[str]) -> list[Fields]:
        """Empty for an id that the catalogue lacks."""
        return [read_item(each).fields for each in stored_items(self.store, self.keys, id_keys(ids).tolist())]

    def index(self) -> Index:
        if self._index is None or (self._live and time.monotonic() - self._index.read_at > _FRESH_SECONDS):
            parts = self._live.items() if self._live else [self.fields_of(self._ids[-MOST_INDEXED - 1 :])]
            items = list(map(without_vectors, islice(chain.from_iterable(parts), MOST_INDEXED + 1)))
            self._index = Index(items, len(items) <= MOST_INDEXED, time.monotonic())
        return self._index

    def search(self, typed: str, others: Iterable[Fields], most: int) -> list[Fields]:
        """The item with this id, and then those that have all these words in their id, title or creator."""
        words = fold(typed).split()

        def matches(fields: Fields) -> bool:
            text = fold(" ".join(str(fields.get(name, "")) for name in ("id", "title", "creator")))
            return all(word in text for word in words)

        found: dict[str, Fields] = {}
        for fields in chain(self.fields_of([typed]), filter(matches, chain(others, self.index().items))):
            if len(found) == most:
                break
            if fields:
                found.setdefault(str(fields["id"]), fields)
        return sorted(found.values(), key=lambda fields: str(fields["id"]) != typed)


def without_vectors(fields: Fields) -> Fields:
    """Their names stay, since a rule may ask whether an item has one."""
    return {name: b"" if _is_vector(value) else value for name, value in fields.items()}


def _is_vector(value: object) -> bool:
    is_long = isinstance(value, list) and len(value) > _LONGEST_LIST and isinstance(value[0], float)
    return is_long or isinstance(value, bytes)


def card_of(item_id: object, fields: Fields) -> dict[str, Any]:
    """What a page shows of an item."""
    images = (each for name in _IMAGE_FIELDS for each in texts_at(fields, name) if _IMAGE.match(each))
    return {
        "id": str(item_id),
        "title": _title_in(fields.get("title")),
        "creators": list(texts_at(fields, "creator")),
        "image": next(images, None),
    }


def _title_in(value: object) -> str | None:
    """Of a title in several languages, the first."""
    return next(texts_at(list(value.values()) if isinstance(value, dict) else value, ""), None)
