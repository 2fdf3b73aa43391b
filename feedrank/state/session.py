"""What a session has been shown."""

import msgspec

from feedrank.engine.history import SESSION_TALLY, EarlierPick
from feedrank.engine.rerank import Result
from feedrank.messages import Request
from feedrank.state.ledger import SESSION_LIMITS, merge, read_entries


class Session(msgspec.Struct, array_like=True, gc=False):
    pages: int = 0  # since the last refresh
    time: float = 0.0
    length: int = 0  # positions shown
    entries: bytes = b""
    tail: list[EarlierPick] = []

    def before(self, request: Request, lifetime: int) -> Session:
        """As this request finds it. Without a session id, only an explicit later page follows on."""
        starts_anew = request.session_id in (None, "") and (request.page or 1) == 1
        if not self.pages or not request.personalize or starts_anew or request.now - self.time > lifetime:
            return NEW_SESSION
        if request.page != 1:
            return self
        entries = read_entries(self.entries)  # a refresh does not reset caps over the session
        return Session(0, self.time, self.length, entries[entries["kind"] == SESSION_TALLY].tobytes())

    def after(self, request: Request, result: Result) -> Session:
        added = read_entries(result.entries)
        entries = merge(read_entries(self.entries), added, SESSION_LIMITS, 0.0, 0.0, 0.0).tobytes()
        time, length = max(self.time, request.now), self.length + len(result.slate.items)
        return Session(self.pages + 1, time, length, entries, result.tail)

    def is_first_page(self, request: Request) -> bool:
        return request.page == 1 or (request.page is None and not self.pages)

    def packed(self) -> bytes:
        return msgspec.msgpack.encode(self)


NEW_SESSION = Session()
_sessions = msgspec.msgpack.Decoder(Session)


def read_session(value: bytes | None) -> Session:
    return _sessions.decode(value) if value else NEW_SESSION
