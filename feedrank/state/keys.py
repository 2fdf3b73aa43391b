"""The key layout. Ids reach a key only as digests, so no id can change a hash tag or fake a name."""

from hashlib import blake2b

from feedrank.messages import Id, Request, pack
from feedrank.messages.values import fold

FORMAT_VERSION = 1
_PAGE_STEP = 0x9E3779B97F4A7C15  # odd, so that no two pages add the same


def digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True) or 1


def session_digest(session_id: Id | None) -> int:
    return digest("" if session_id is None else str(session_id))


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
    if request.owner is None:
        asked = request.size, request.context, request.followed, request.intents, request.experiments
        contents = blake2b(request.candidates.packed + pack((*asked, request.explain)), digest_size=8)
        combined += int.from_bytes(contents.digest())
    return (combined + 2**63) % 2**64 - 2**63 or 1


def _hex(number: int) -> int:
    return number & 0xFFFFFFFFFFFFFFFF


class UserKeys:
    """All of one user's keys share a hash tag, so they can be read and written together on a cluster."""

    __slots__ = ("_prefix", "choices", "history")

    def __init__(self, root: bytes, owner: str) -> None:
        self._prefix = b"%b:user:{%b}" % (root, blake2b(owner.encode(), digest_size=12).hexdigest().encode())
        self.history = self._prefix + b":history"
        self.choices = self._prefix + b":choices"

    def session(self, digest: int) -> bytes:
        return b"%b:session:%016x" % (self._prefix, _hex(digest))

    def slate(self, digest: int) -> bytes:
        return b"%b:slate:%016x" % (self._prefix, _hex(digest))


class Keys:
    """Feeds with different namespaces can share one Redis."""

    def __init__(self, namespace: str) -> None:
        self.root = b"%b:v%d" % (namespace.encode(), FORMAT_VERSION)
        self.item_changes = self.root + b":{item-changes}"
        self.count_changes = self.root + b":{count-changes}"
        self._item = self.root.replace(b"%", b"%%") + b":item:{%016x}"

    def user(self, owner: str) -> UserKeys:
        return UserKeys(self.root, owner)

    def item(self, key: int) -> bytes:
        return self._item % _hex(key)

    def counts(self, key: int) -> bytes:
        return self.item(key) + b":counts"

    def sketch(self, key: int) -> bytes:
        return self.item(key) + b":sketch"
