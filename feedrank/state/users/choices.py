"""What a user has chosen, which does not expire: follows, mutes, dismissals, and to be forgotten."""

import math

import msgspec

from feedrank.engine.history import DISMISSED, FOLLOWS, MUTES, entries_of
from feedrank.messages import Event
from feedrank.messages.errors import over_limit
from feedrank.messages.keys import id_keys

MAX_CHOICES = 20_000  # of each kind

_EFFECTS = {
    "follow": (FOLLOWS, True),
    "unfollow": (FOLLOWS, False),
    "mute": (MUTES, True),
    "unmute": (MUTES, False),
    "dismiss": (DISMISSED, True),
}
CHOICE_EVENTS = frozenset(_EFFECTS)

type Decisions = dict[int, dict[str, tuple[float, bool]]]  # kind -> id -> (when, whether it is on)


class StoredChoices(msgspec.Struct, array_like=True, gc=False):
    """Requests read only the first two fields."""

    forgotten_at: float = -math.inf
    entries: bytes = b""
    decisions: msgspec.Raw = msgspec.Raw(b"\x80")


_stored = msgspec.msgpack.Decoder(StoredChoices)
_decisions = msgspec.msgpack.Decoder(Decisions)
_NONE_MADE = StoredChoices()


def read_choices(value: bytes | None) -> StoredChoices:
    return _stored.decode(value) if value else _NONE_MADE


class Choices:
    """The later event wins, whichever arrives first."""

    def __init__(self, stored: StoredChoices) -> None:
        self.forgotten_at = stored.forgotten_at
        self.decisions = _decisions.decode(stored.decisions)

    def apply(self, event: Event) -> None:
        """Raises BadInput if the user is at the limit."""
        kind, is_on = _EFFECTS[event.type]
        decided = self.decisions.setdefault(kind, {})
        if event.subject not in decided and len(decided) >= MAX_CHOICES:
            undone = [(time, subject) for subject, (time, on) in decided.items() if not on]
            if not undone:
                raise over_limit(len(decided) + 1, MAX_CHOICES, f"{event.type} events of one user")
            del decided[min(undone)[1]]
        time, _ = decided.get(event.subject, (-math.inf, False))
        if event.time > time or (event.time == time and (is_on or event.is_dated_by_receipt)):
            decided[event.subject] = event.time, is_on

    def bound_times(self, clock: float, just_before: float) -> None:
        """Format 1 can hold a producer's time as it was sent. One after `clock` becomes `just_before`."""
        for decided in self.decisions.values():
            for subject, (time, is_on) in decided.items():
                if time > clock:
                    decided[subject] = just_before, is_on
        if self.forgotten_at > clock:
            self.forgotten_at = just_before

    def forget(self, until: float) -> None:
        self.forgotten_at = until
        for kind, decided in self.decisions.items():
            self.decisions[kind] = {
                subject: choice for subject, choice in decided.items() if choice[0] > until
            }

    def stored(self) -> StoredChoices:
        entries = b"".join(
            entries_of(id_keys(subject for subject, (_, on) in decided.items() if on), kind).tobytes()
            for kind, decided in self.decisions.items()
        )
        return StoredChoices(self.forgotten_at, entries, msgspec.Raw(msgspec.msgpack.encode(self.decisions)))
