"""The catalogue and the sample of requests that workers keep in Redis. Nothing here writes to it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

from feedrank.messages import BadInput, Request, decode_request
from feedrank.messages.keys import id_keys
from feedrank.service.options import Options
from feedrank.state.catalogue.expiry import whole_records
from feedrank.state.catalogue.items import stored_items
from feedrank.state.catalogue.record import read_item
from feedrank.state.keys import Keys
from feedrank.state.memory import MemoryStore
from feedrank.state.redis import RedisStore
from feedrank.state.request_sample import RequestSample
from feedrank.state.store import Store

type Fields = dict[str, Any]


class StoredItems(Protocol):
    @property
    def store(self) -> Store: ...

    @property
    def keys(self) -> Keys: ...


class LiveData:
    """Every call may raise StoreUnavailable."""

    def __init__(self, store: RedisStore, keys: Keys) -> None:
        self.store, self.keys = store, keys

    def requests(self) -> Iterator[Request]:
        """As if they came now."""
        for packed in RequestSample(self.store, self.keys).read():
            with suppress(BadInput):
                yield decode_request(packed, "msgpack", time.time())

    def items_with(self, ids: Sequence[str]) -> list[Fields]:
        records = stored_items(self.store, self.keys, id_keys(ids).tolist())
        return [read_item(record).fields for record in records if record]

    def items(self) -> Iterator[list[Fields]]:
        """All of them, some at a time."""
        prefix = self.keys.item_prefix
        for names in self.store.scan(prefix + b"{????????????????}"):
            keys = [int(name[len(prefix) + 1 : -1], 16) for name in names]
            records = whole_records(self.store, self.keys, keys, self.store.read(names))
            yield [read_item(record).fields for record in records if record]


class LiveCatalogue(MemoryStore):
    """A store for a replay, whose users are its own and whose items are the live ones."""

    def __init__(self, live: StoredItems) -> None:
        super().__init__()
        self._live, self._prefix = live, Keys(Options.namespace).item_prefix

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        values = super().read(keys)
        places = [
            at for at, key in enumerate(keys) if key.startswith(self._prefix) and not key.endswith(_COUNTS)
        ]
        names = [self._live.keys.item_prefix + keys[at].removeprefix(self._prefix) for at in places]
        for at, value in zip(places, self._live.store.read(names), strict=True):
            values[at] = value
        return values


_COUNTS = b":counts", b":sketch"  # the replay's own events write these
