"""What a session has been shown."""

import msgspec

from feedrank.engine.history import SESSION_TALLY, EarlierPick
from feedrank.engine.rerank import Result
from feedrank.messages import Request
from feedrank.state.users.ledger import SESSION_LIMITS, merge, read_entries


class Session(msgspec.Struct, array_like=True, gc=False):
    pages: int = 0  # the number of the last page; 0 after a refresh
    time: float = 0.0
    length: int = 0  # positions shown
    entries: bytes = b""
    tail: list[EarlierPick] = []

    def before(self, request: Request, lifetime: int) -> Session:
        """As this request finds it. Without a session id, only an explicit later page follows on."""
        starts_anew = request.session_id in (None, "") and (request.page or 1) == 1
        if (
            not self.pages
            or not request.personalize
            or starts_anew
            or request.history_time - self.time > lifetime
        ):
            return NEW_SESSION
        if request.page != 1:
            return self
        entries = read_entries(self.entries)  # a refresh does not reset caps over the session
        return Session(0, self.time, self.length, entries[entries["kind"] == SESSION_TALLY].tobytes())

    def after(self, request: Request, result: Result, clock: float) -> Session:
        added = read_entries(result.entries)
        entries = merge(read_entries(self.entries), added, SESSION_LIMITS, 0.0, 0.0, 0.0).tobytes()
        time, length = max(min(self.time, clock), request.history_time), self.length + len(result.slate.items)
        return Session(self.page_of(request), time, length, entries, result.tail)

    def page_of(self, request: Request) -> int:
        return request.page or self.pages + 1

    def packed(self) -> bytes:
        return msgspec.msgpack.encode(self)


NEW_SESSION = Session()
_sessions = msgspec.msgpack.Decoder(Session)


def read_session(value: bytes | None) -> Session:
    return _sessions.decode(value) if value else NEW_SESSION
