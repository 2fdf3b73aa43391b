"""A recorded user's events: those from the topic, and earlier ones rebuilt from what the store remembers."""

from collections.abc import Iterator, Mapping

from feedrank.formats.json_lines import Message
from feedrank.messages import Event, Request
from feedrank.messages.times import read_time
from feedrank.ops.users.report import report_on
from feedrank.state.keys import Keys
from feedrank.state.store import Store
from feedrank.state.users.choices import read_choices

# A list in the report on a user, and the event that puts something on it.
_CAUSES = {
    "follows": "follow",
    "mutes": "mute",
    "dismissals": "dismiss",
    "clicked": "click",
    "seen": "impression",
}
_ABOUT_ITEMS = ("impression", "click", "dismiss")


class RecordedUser:
    """`since` is the time of the earliest recorded request."""

    def __init__(self, store: Store, keys: Keys, request: Request) -> None:
        owner = request.owner or ""
        self.since, self._store, self._choices_key = request.now, store, keys.user(owner).choices
        self._who = (
            {"session_id": request.session_id}
            if request.user_id in (None, "")
            else {"user_id": request.user_id}
        )
        # Read now, as the store keeps only the latest time of each thing.
        self._remembered = report_on(store, keys, owner) or {}
        self._events: list[Event] = []

    def add(self, event: Event) -> None:
        self._events.append(event)

    def was_forgotten(self) -> bool:
        """Since the earliest request, also if no worker has applied the event yet."""
        stored = read_choices(self._store.read([self._choices_key])[0]).forgotten_at
        return max([stored, *(event.time for event in self._events if event.type == "forget")]) >= self.since

    def events(self, ids: Mapping[int, str]) -> Iterator[Message]:
        """`ids` names, by their keys, items that the catalogue may lack."""
        forgotten_at = max((event.time for event in self._events if event.type == "forget"), default=-1)
        known = {(event.type, event.subject, int(event.time)) for event in self._events}
        for event_type, subject, time in self._rebuilt(ids):
            causes = (
                ("click", event_type) if event_type == "impression" else (event_type,)
            )  # a click counts as seen too
            if time > forgotten_at and known.isdisjoint((cause, subject, int(time)) for cause in causes):
                known.add((event_type, subject, int(time)))
                yield self._message(event_type, subject, time)
        for event in self._events:
            if event.time > forgotten_at:
                repeatable = {} if event.event_id is None else {"event_id": event.event_id}
                yield self._message(event.type, event.subject, event.time) | repeatable

    def _rebuilt(self, ids: Mapping[int, str]) -> Iterator[tuple[str, str, float]]:
        for name, event_type in _CAUSES.items():
            for entry in reversed(self._remembered.get(name, ())):
                subject = entry.get("id") or ids.get(int.from_bytes(bytes.fromhex(entry["key"]), signed=True))
                if subject and entry.get("in_force", True):
                    yield event_type, subject, read_time(entry["time"], "time")

    def _message(self, event_type: str, subject: str, time: float) -> Message:
        return {
            "type": event_type,
            **self._who,
            "item_id" if event_type in _ABOUT_ITEMS else "creator": subject,
            "time": time,
        }
