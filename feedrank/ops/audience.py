"""Whose events can reach a slate of a replay. In a long log, most users make none of its requests."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from feedrank.formats.files import Line
from feedrank.messages import BadInput, Event, Request
from feedrank.messages.owner import owner_of, visitor_of
from feedrank.service.service import Service


class Audience:
    """Those who ask, and whoever has shared a session with one of them. Add every request first."""

    def __init__(self, events: Sequence[tuple[Line, Event]]) -> None:
        self._events, self._askers = events, set[str | None]()

    def add(self, request: Request) -> None:
        self._askers.update((request.owner, owner_of(None, request.session_id)))

    def apply_events(self, service: Service, events: Sequence[Event]) -> list[BadInput | None]:
        """For rules that do not explore, since the items' counts are not kept."""
        service.apply_events([each for each in events if each.owner in self._owners], counts_items=False)
        return [None] * len(events)

    @cached_property
    def _owners(self) -> set[str | None]:
        linked = defaultdict[str | None, set[str]](set)
        for _, event in self._events:
            if visitor := visitor_of(event.user_id, event.session_id):
                linked[visitor].add(event.owner)
                linked[event.owner].add(visitor)
        owners, unexplored = set(self._askers), list(self._askers)
        while unexplored:
            new = linked[unexplored.pop()] - owners
            owners |= new
            unexplored += new
        return owners
