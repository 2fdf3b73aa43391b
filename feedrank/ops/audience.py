"""Whose events can reach a slate of a replay. In a long log, most users make none of its requests."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from feedrank.formats.files import Line
from feedrank.messages import BadInput, Event, Request
from feedrank.messages.owner import visitor_of
from feedrank.service.service import Service


class Audience:
    """Those who ask, and whoever has shared a session with one of them. Add every request first."""

    def __init__(self, events: Sequence[tuple[Line, Event]]) -> None:
        self._events, self._askers = events, dict[str, None]()
        self._linked = defaultdict[str, set[str]](set)

    def add(self, request: Request) -> None:
        if request.owner:
            self._askers[request.owner] = None
            self._link(request.owner, request.visitor)

    def circle_of(self, request: Request) -> int | None:
        """Numbered from 0. Users of different circles share no history, not even by signing in."""
        return self._circles.get(request.owner or "")

    def apply_events(self, service: Service, events: Sequence[Event]) -> list[BadInput | None]:
        """For rules that do not explore, since the items' counts are not kept."""
        service.apply_events([each for each in events if each.owner in self._circles], counts_items=False)
        return [None] * len(events)

    def _link(self, owner: str, visitor: str | None) -> None:
        if visitor:
            self._linked[visitor].add(owner)
            self._linked[owner].add(visitor)

    @cached_property
    def _circles(self) -> dict[str, int]:
        for _, event in self._events:
            self._link(event.owner, visitor_of(event.user_id, event.session_id))
        circles: dict[str, int] = {}
        for number, asker in enumerate(each for each in self._askers if each not in circles):
            unexplored = [asker]
            while unexplored:
                if (owner := unexplored.pop()) not in circles:
                    circles[owner] = number
                    unexplored += self._linked.get(owner, ())
        return circles
