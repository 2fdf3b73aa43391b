"""A few recent requests, without whatever says whose they were, for trying new rules on."""

from feedrank.state.keys import Keys
from feedrank.state.store import Commit, Store, Write

SLOTS = 200
SAMPLE_SECONDS = 86400


class RequestSample:
    """Every call may raise StoreUnavailable."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store, self._prefix = store, keys.root + b":{sample}"

    def read(self) -> list[bytes]:
        return list(filter(None, self._store.read([self._key(slot) for slot in range(SLOTS)])))

    def put(self, requests: dict[int, bytes]) -> None:
        """By slot. The last to write one wins, so the commit is guarded by a key that never exists."""
        writes = [Write(self._key(slot), packed, SAMPLE_SECONDS) for slot, packed in requests.items()]
        self._store.commit([Commit({self._prefix: b""}, writes)])

    def _key(self, slot: int) -> bytes:
        return b"%b:%d" % (self._prefix, slot % SLOTS)
