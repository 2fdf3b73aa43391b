"""Whose events can reach a slate of a replay. In a long log, most users make none of its requests."""

from collections.abc import Callable, Sequence
from functools import cached_property

from feedrank.formats.files import Line
from feedrank.messages import BadInput, Event, Request
from feedrank.messages.owner import visitor_of
from feedrank.service.service import Service


class Audience:
    """Those who ask, and whoever has shared a session with one of them. Add every request first."""

    def __init__(self, events: Sequence[tuple[Line, Event]]) -> None:
        self._events, self._askers = events, dict[str, None]()
        self._parents: dict[str, str] = {}  # a union-find of owners

    def add(self, request: Request) -> None:
        if request.owner:
            self._askers[request.owner] = None
            self._link(request.owner, request.visitor)

    def circle_of(self, request: Request) -> int | None:
        """Numbered from 0. Users of different circles share no history, not even by signing in."""
        return self._circles.get(self._root(request.owner or ""))

    def apply_events(
        self, service: Service, events: Sequence[Event], is_wanted: Callable[[int], bool] = lambda _: True
    ) -> list[BadInput | None]:
        """Those of the wanted circles. For rules that do not explore, since items' counts are not kept."""
        circles = (self._circles.get(self._root(each.owner)) for each in events)
        pairs = zip(events, circles, strict=True)
        service.apply_events([e for e, at in pairs if at is not None and is_wanted(at)], counts_items=False)
        return [None] * len(events)

    def _root(self, owner: str) -> str:
        while parent := self._parents.get(owner):
            grandparent = self._parents.get(parent, parent)
            self._parents[owner], owner = grandparent, grandparent
        return owner

    def _link(self, owner: str, visitor: str | None) -> None:
        if visitor and (theirs := self._root(visitor)) != (own := self._root(owner)):
            self._parents[theirs] = own

    @cached_property
    def _circles(self) -> dict[str, int]:
        """By their roots."""
        for _, event in self._events:
            self._link(event.owner, visitor_of(event.user_id, event.session_id))
        return {root: number for number, root in enumerate(dict.fromkeys(map(self._root, self._askers)))}
