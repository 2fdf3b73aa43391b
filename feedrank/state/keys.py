"""The key layout. Ids reach a key only as digests, so no id can change a hash tag or fake a name."""

from binascii import b2a_base64
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from feedrank.messages import Event, Id, Request, pack
from feedrank.messages.keys import id_keys, value_keys
from feedrank.messages.values import fold

USER_BYTES = 12
_64_BITS = 2**64 - 1
_PAGE_STEP = 0x9E3779B97F4A7C15  # odd, so that no two pages add the same


def digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True) or 1


@lru_cache(maxsize=256)  # a slate's impressions follow soon
def session_digest(session_id: Id | None) -> int:
    return digest("" if session_id is None else str(session_id))


def private_session_digest(session_id: Id | None, user_id: Id | None) -> int:
    """For `personalize: false`, whose pages are kept under the session and apart for each of its users."""
    return digest(f"private\0{session_id}\0{'' if user_id is None else user_id}")


def request_digest(request: Request) -> int:
    """Of its session and id alone."""
    session = "" if request.session_id is None else str(request.session_id)
    return digest(f"{len(session)}:{session}{request.request_id}")


def repeat_digest(request: Request, of_request: int) -> int:
    """The same for a request and its repeats: those with its id, surface, page and candidate ids.

    Nothing tells anonymous callers apart, so for them all that shapes the slate must be the same too.
    """
    combined = of_request + request.candidates.key_sum + (request.page or 0) * _PAGE_STEP
    if request.surface is not None:
        combined += digest(fold(request.surface))
    if not request.personalize:
        combined += private_session_digest(request.session_id, request.user_id)
    if request.owner is None:
        asked = request.size, request.context, request.followed, request.intents, request.experiments
        contents = blake2b(
            request.candidates.packed + pack((*asked, request.explain, *filter(None, [request.query]))),
            digest_size=8,
        )
        combined += int.from_bytes(contents.digest())
    return (combined + 2**63) % 2**64 - 2**63 or 1


class KeyedEvent(NamedTuple):
    event: Event
    subject: int
    identity: int


def with_keys(events: Sequence[Event]) -> list[KeyedEvent]:
    subjects = id_keys([event.subject for event in events]).tolist()
    return [
        KeyedEvent(
            event,
            value_keys([event.subject]).item() if event.subject_field == "topic" else key,
            digest(event.identity),
        )
        for event, key in zip(events, subjects, strict=True)
    ]


class UserKeys:
    """All of one user's keys share a hash tag, so they can be read and written together on a cluster."""

    __slots__ = ("_namespace", "_prefix", "_tag", "choices", "history", "status", "user")

    def __init__(self, namespace: bytes, user: bytes) -> None:
        """`user` is a digest of USER_BYTES."""
        text = user.hex().encode()
        self._namespace, self.user, self._tag = namespace, user, text[:4]
        self._prefix = prefix = b"%b:v2:user:{%b}%b:" % (namespace, self._tag, text[4:])
        self.status, self.history, self.choices = prefix + b"status", prefix + b"history", prefix + b"choices"

    @property
    def caps(self) -> bytes:
        return self._prefix + b"caps"

    @property
    def awaited(self) -> bytes:
        return self._prefix + b"awaited"

    @property
    def archive(self) -> bytes:
        return self._prefix + b"archive"

    @property
    def events(self) -> bytes:
        return self._prefix + b"events"

    def index(self, page: int) -> bytes:
        return b"%bindex:%d" % (self._prefix, page)

    def session(self, digest: int) -> bytes:
        return b"%bsession:%016x" % (self._prefix, digest & _64_BITS)

    def slate(self, digest: int) -> bytes:
        """Short, since each request has one: under 32 bytes in the default namespace."""
        both = (int.from_bytes(self.user) ^ digest & _64_BITS).to_bytes(USER_BYTES)
        return b"%b:{%b}%b" % (self._namespace, self._tag, b2a_base64(both[1:])[:15])


@lru_cache(maxsize=512)  # impressions and the next page follow soon
def _user_keys(namespace: bytes, owner: str) -> UserKeys:
    return UserKeys(namespace, blake2b(owner.encode(), digest_size=USER_BYTES).digest())


class Keys:
    """Feeds with different namespaces can share one Redis.

    The version in a key's name is the format in which keys of that kind last had to be moved.
    """

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace.encode()
        self.root = self.namespace + b":v1"
        self.item_changes = self.root + b":{item-changes}"
        self.integrity = self.item_changes + b":integrity"  # on the node that every batch reads anyway
        self.count_changes = self.root + b":{count-changes}"
        self.migrated_slates = self.namespace + b":v2:migrated-slates"  # there for as long as any of them is
        self.item_prefix = self.root + b":item:"
        self._item = self.root.replace(b"%", b"%%") + b":item:{%016x}"

    def user(self, owner: str) -> UserKeys:
        return _user_keys(self.namespace, owner)

    def item(self, key: int) -> bytes:
        return self._item % (key & _64_BITS)

    def expiring_item(self, key: int) -> bytes:
        return self.item(key) + b":expiring"

    def counts(self, key: int) -> bytes:
        return self.item(key) + b":counts"

    def sketch(self, key: int) -> bytes:
        return self.item(key) + b":sketch"

    def pace(self, salt: int, period_start: float, part: int) -> bytes:
        """The parts of a goal have tags of their own, so that they spread over a cluster."""
        return b"%b:v2:pace:{%016x:%d}:%d" % (self.namespace, salt & _64_BITS, part, period_start)
