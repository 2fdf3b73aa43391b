"""Refusing data of another format, and noticing that the store has lost what it held."""

from hashlib import blake2b
from itertools import count

from feedrank.state.keys import Keys
from feedrank.state.store import FOREVER, Store, StoreUnavailable, Write, new_stamp, replacing
lazy from feedrank.state.redis.cluster import SLOTS, slot_of

FORMAT_VERSION = 2
CURRENT = b"%d" % FORMAT_VERSION
OLDER, MIGRATING = b"1", b"1 to 2"  # the first release stops at the second, as it does at a higher number
# A cluster can lose one node's data alone, so there is a marker in each sixteenth of its slots.
_MARKERS = 16


class OtherFormat(Exception):
    """The store holds data that this version cannot read. The text is one line for the operator."""


def format_key(namespace: str) -> bytes:
    """Holds the version, in decimal. It is the one key that has the same name in every version."""
    return namespace.encode() + b":format"


def refuse_other_format(store: Store, namespace: str) -> None:
    """Writes nothing. Raises `OtherFormat` and `StoreUnavailable`."""
    _refuse_other(store.read([format_key(namespace)])[0], namespace)


class FormatCheck:
    """For whoever writes to the store: call `check` at the start, and now and then after it."""

    def __init__(self, store: Store, namespace: str) -> None:
        self._store, self._namespace = store, namespace
        root = Keys(namespace).root
        self._keys = [format_key(namespace), *(b"%b:witness:{%b}" % (root, tag) for tag in _spread_tags())]

    def check(self) -> bytes:
        """A digest of the markers. It changes when the store is emptied, even if someone refills it.

        One read, unless the store is new. Raises `OtherFormat` and `StoreUnavailable`.
        """
        values = self._read()
        if None in values:
            marks = [CURRENT, *(new_stamp() for _ in range(_MARKERS))]
            missing = [each for each in zip(self._keys, marks, values, strict=True) if each[2] is None]
            self._store.commit([replacing(None, Write(key, mark, FOREVER)) for key, mark, _ in missing])
            values = self._read()  # another worker's marks may have come first
        if None in values:
            raise StoreUnavailable("Redis lost keys as they were written; is maxmemory-policy noeviction?")
        return blake2b(b"".join(filter(None, values[1:])), digest_size=8).digest()

    def _read(self) -> list[bytes | None]:
        values = self._store.read(self._keys)
        _refuse_other(values[0], self._namespace)
        return values


def _refuse_other(version: bytes | None, namespace: str) -> None:
    if version is None or version == CURRENT:
        return
    data = f"the data under {namespace}: in Redis"
    command = "feedrank state migrate" + ("" if namespace == "feedrank" else f" --namespace {namespace}")
    if version == OLDER:
        raise OtherFormat(f"{data} has format 1; stop the older workers, and run {command}")
    if version == MIGRATING:
        raise OtherFormat(f"{data} is partly migrated; wait for {command} to end, or run it again")
    found = f"format {int(version)}" if version.isdigit() else "an unknown format"
    raise OtherFormat(
        f"{data} has {found}, and this feedrank reads format {FORMAT_VERSION}; upgrade feedrank, or set"
        " another FEEDRANK_NAMESPACE"
    )


def _spread_tags() -> list[bytes]:
    """For each equal part of a cluster's slots, the first number whose slot is in it."""
    tags: dict[int, bytes] = {}
    for number in count():
        tags.setdefault(slot_of(b"%d" % number) * _MARKERS // SLOTS, b"%d" % number)
        if len(tags) == _MARKERS:
            break
    return list(tags.values())
