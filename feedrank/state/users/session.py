"""What a session has been shown, on each of its surfaces."""

from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from feedrank.engine.history import ENTRY, SESSION_TALLY, WINDOW_TALLY, EarlierPick
from feedrank.engine.rerank import Result
from feedrank.messages import Request
from feedrank.messages.values import fold
from feedrank.rules.model.scalars import MAX_WINDOW
from feedrank.state.keys import digest
from feedrank.state.store import STAMP_BYTES
from feedrank.state.users.ledger import chosen, read_entries, tallies_of_both
from feedrank.state.users.retention import MAX_TALLIES

MAX_SHOWN = 20_000  # over all surfaces
MAX_SURFACES = 256
# A surface with no record of its own carries on from this one's. No request can name it, as names are folded.
ANY_SURFACE = "ANY"
_KEY_BYTES = 8
_LONGEST_NAME = 100
_KEPT_FROM_BEFORE_A_REFRESH = 100
_MAX_WINDOW_TALLIES = 5000


class Surface(msgspec.Struct, array_like=True, gc=False):
    pages: int = 0  # the number of the last page; 0 after a refresh
    time: float = 0.0
    length: int = 0  # positions served
    shown: bytes = b""  # the items' keys, oldest first
    tallies: bytes = b""  # against caps in a window
    tail: list[EarlierPick] = []
    refreshed_at: float = 0.0
    shown_before: bytes = b""  # the last items before that refresh, whose impressions may still come
    page_one_at: int = 0  # its length at that refresh

    def refreshed(self, time: float) -> Surface:
        if not self.shown:
            return Surface(0, time, self.length, page_one_at=self.length)
        before = self.shown[-_KEPT_FROM_BEFORE_A_REFRESH * _KEY_BYTES :]
        return Surface(0, time, self.length, refreshed_at=time, shown_before=before, page_one_at=self.length)

    def page_of(self, request: Request) -> int:
        return request.page or self.pages + 1

    def positions_before(self, request: Request, size: int) -> int:
        """Since page 1. Pages that it has no record of are taken to have been full."""
        return self.length - self.page_one_at if self.pages else (self.page_of(request) - 1) * size


NEW_SURFACE = Surface()


def surface_name(surface: str | None) -> str:
    name = fold(surface) if surface else ""
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]} {digest(name):x}"


def starts_anew(request: Request) -> bool:
    """Without a session id, only an explicit later page follows on."""
    return request.session_id in (None, "") and (request.page or 1) == 1


class Session(msgspec.Struct, array_like=True, gc=False):
    time: float = 0.0
    tallies: bytes = b""  # against caps over the session, which a refresh does not reset
    surfaces: dict[str, Surface] = {}  # the least recently used first

    def before(self, request: Request, lifetime: int) -> tuple[Session, Surface]:
        """The session and the request's surface, as the request finds them."""
        now, session = request.history_time, self
        if not self.surfaces or now - self.time > lifetime:
            return NEW_SESSION, NEW_SURFACE
        if request.session_id in (None, ""):  # this session may never end, so each of its surfaces does
            live = {name: each for name, each in self.surfaces.items() if now - each.time <= lifetime}
            session = Session(self.time, b"" if starts_anew(request) else self.tallies, live)
        surface = session.surface(surface_name(request.surface))
        return session, surface.refreshed(now) if request.page == 1 or starts_anew(request) else surface

    def surface(self, name: str) -> Surface:
        return self.surfaces.get(name) or self.surfaces.get(ANY_SURFACE, NEW_SURFACE)

    def others_than(self, name: str) -> list[str]:
        return [other for other in self.surfaces if other not in (name, ANY_SURFACE)]

    def after(self, request: Request, surface: Surface, result: Result) -> Session:
        """`self` and `surface` are what `before` gave."""
        length, tallies, windows = surface.length + len(result.slate.items), self.tallies, surface.tallies
        if result.tallies:
            added, earlier = read_entries(result.tallies), read_entries(windows)
            tallies += chosen(added, added["kind"] == SESSION_TALLY)
            windows = chosen(earlier, earlier["time"] > length - MAX_WINDOW)
            windows += chosen(added, added["kind"] == WINDOW_TALLY)
        served = Surface(
            surface.page_of(request),
            request.history_time,
            length,
            surface.shown + result.shown,
            windows[-_MAX_WINDOW_TALLIES * ENTRY.itemsize :],
            result.tail,
            surface.refreshed_at,
            surface.shown_before,
            surface.length - surface.positions_before(request, result.plan.size),
        )
        return self._with(surface_name(request.surface), served, tallies)

    def after_impression(self, surface: str | None, key: int, time: float, lifetime: int) -> Session:
        """`self`, unless the impression tells the session something new."""
        session = NEW_SESSION if time - self.time > lifetime else self
        name, packed = surface_name(surface), key.to_bytes(_KEY_BYTES, "little", signed=True)
        old = session.surface(name)
        if packed in old.shown or self.time - time > lifetime:
            return self
        if time <= old.refreshed_at and packed in old.shown_before:
            return self
        return session._with(
            name, replace(old, time=max(old.time, time), shown=old.shown + packed), session.tallies
        )

    def joined(self, other: Session) -> Session:
        """Where both know a surface, the one that paged there last says where it stands."""
        session = self
        for name, theirs in other.surfaces.items():
            both = session.surfaces.get(name, NEW_SURFACE), theirs
            earlier, later = sorted(both, key=lambda each: (each.pages > 0, each.time))
            keys = dict.fromkeys(np.frombuffer(earlier.shown + later.shown, np.int64).tolist())
            session = session._with(name, replace(later, shown=np.array(list(keys), np.int64).tobytes()), b"")
        return replace(session, tallies=tallies_of_both(self.tallies, other.tallies))

    def within_bounds(self) -> tuple[Session, int]:
        """(without its oldest items, surfaces and tallies, how many items and tallies that was)"""
        excess = _shown_count(self.surfaces.values()) - MAX_SHOWN
        excess_tallies = max(0, len(self.tallies) // ENTRY.itemsize - MAX_TALLIES)
        if excess <= 0 and not excess_tallies and len(self.surfaces) <= MAX_SURFACES:
            return self, 0
        kept, room = dict[str, Surface](), MAX_SHOWN * _KEY_BYTES
        for name, surface in reversed(list(self.surfaces.items())[-MAX_SURFACES:]):
            kept[name] = replace(surface, shown=surface.shown[max(0, len(surface.shown) - room) :])
            room -= len(kept[name].shown)
        bounded = Session(
            self.time, self.tallies[excess_tallies * ENTRY.itemsize :], dict(reversed(kept.items()))
        )
        return bounded, excess + MAX_SHOWN - _shown_count(kept.values()) + excess_tallies

    def packed(self) -> bytes:
        """To go after a stamp."""
        return msgspec.msgpack.encode(self)

    def _with(self, name: str, surface: Surface, tallies: bytes) -> Session:
        surfaces = dict(self.surfaces)
        surfaces.pop(name, None)
        surfaces[name] = surface
        return Session(max(self.time, surface.time), tallies, surfaces)


def _shown_count(surfaces: Iterable[Surface]) -> int:
    length = 0
    for surface in surfaces:
        length += len(surface.shown)
    return length // _KEY_BYTES


NEW_SESSION = Session()
_sessions = msgspec.msgpack.Decoder(Session)


def read_session(value: bytes | None) -> Session:
    return _sessions.decode(value[STAMP_BYTES:]) if value else NEW_SESSION
