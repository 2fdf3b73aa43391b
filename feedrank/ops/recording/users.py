"""A recorded user's events: those from the topic, and earlier ones rebuilt from what the store remembers."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from feedrank.formats.json_lines import Message
from feedrank.messages import Event, Request
from feedrank.messages.event_types import EVENT_NAMES
from feedrank.ops.users.report import remembered
from feedrank.state.users.archive import fingerprints, times
from feedrank.state.users.choices import CHOICE_KINDS
from feedrank.state.users.users import Users

_CHOICE_EVENTS = {kind: type_and_field for type_and_field, kind in CHOICE_KINDS.items()}


class RecordedUser:
    """`since` is the time of the earliest recorded request."""

    def __init__(self, users: Users, request: Request) -> None:
        self.since, self._users = request.now, users
        self._who = (
            {"session_id": request.session_id}
            if request.user_id in (None, "")
            else {"user_id": request.user_id}
        )
        # Read now, as the store keeps only the latest of each choice.
        user, self._past, self._choices, self._names = remembered(users, request.owner or "", time.time())
        self._keys = user.keys
        self._names.learn_from_catalogue(users)
        self._events: list[Event] = []

    def add(self, event: Event) -> None:
        """The user's own, or one from a session before the user signed in to it."""
        self._events.append(event)

    def was_forgotten(self) -> bool:
        """Since the earliest request, also if no worker has applied the event yet."""
        status = self._users.user(self._keys, self._users.values([self._keys.status]), 0.0).status
        return max([status.forgotten_at, self._last_forget()]) >= self.since

    def events(self, ids: Mapping[int, str]) -> Iterator[Message]:
        """`ids` names the recorded candidates, by their fingerprints."""
        forgotten_at = self._last_forget()
        recorded = Counter((event.type, event.subject, int(event.time)) for event in self._events)
        for subject, message in self._rebuilt(ids):
            if recorded[occasion := (message["type"], subject, int(message["time"]))]:
                recorded[occasion] -= 1
            elif message["time"] > forgotten_at:
                yield message
        yield from (_message_of(event) for event in self._events if event.time > forgotten_at)

    def _last_forget(self) -> float:
        return max((event.time for event in self._events if event.type == "forget"), default=-1)

    def _rebuilt(self, ids: Mapping[int, str]) -> Iterator[tuple[str, Message]]:
        for choice in reversed(self._choices):
            if choice.is_made:
                event_type, field = _CHOICE_EVENTS[choice.kind]
                message = {"type": event_type, **self._who, field: choice.subject, "time": choice.time}
                yield choice.subject, message | ({"until": choice.until} if choice.until else {})
        for code, marks in sorted(self._past.events.items()):
            for item, second in zip(fingerprints(marks).tolist(), times(marks).tolist(), strict=True):
                if subject := self._names.of_fingerprint(item).get("id") or ids.get(item):
                    yield (
                        subject,
                        {"type": EVENT_NAMES[code], **self._who, "item_id": subject, "time": second},
                    )


def _message_of(event: Event) -> Message:
    fields = {
        "type": event.type,
        "user_id": event.user_id,
        "session_id": event.session_id,
        event.subject_field or "": event.subject or None,
        "time": event.time,
        "event_id": event.event_id,
        "until": event.until,
        "surface": event.surface,
        "personalize": None if event.personalize else False,
    }
    return {name: value for name, value in fields.items() if value is not None}
