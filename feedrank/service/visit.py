"""One request with its user: the keys that it reads, what the engine is told, and what it records."""

import numpy as np

from feedrank.engine.history import FOLLOWS, TIMED_TALLY, History
from feedrank.engine.rerank import Result
from feedrank.engine.rulebook import ChosenPlan, Rulebook
from feedrank.jit import Array
from feedrank.messages import Request
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.state.keys import private_session_digest, repeat_digest, request_digest, session_digest
from feedrank.state.users.choices import choice_entries
from feedrank.state.users.ledger import chosen, read_entries
from feedrank.state.users.session import (
    NEW_SESSION,
    NEW_SURFACE,
    Session,
    Surface,
    read_session,
    starts_anew,
    surface_name,
)
from feedrank.state.users.sign_in import has_something_to_give
from feedrank.state.users.slates import StoredSlate, packed_slate
from feedrank.state.users.user import User
from feedrank.state.users.users import Users

_NO_ENTRIES, _NO_KEYS = read_entries(b""), np.frombuffer(b"", np.int64)


class Visit:
    """`keys` are those under which it is recorded: the user's, or for `personalize: false` the session's."""

    def __init__(self, order: int, request: Request, users: Users, rulebook: Rulebook) -> None:
        self.order, self.request, keys = order, request, users.keys
        self.keys = own = keys.user(request.owner or f"request:{request.request_id}")
        self.visitor = visitor = keys.user(request.visitor) if request.visitor else None
        self.is_personal = request.personalize and request.owner is not None
        self.session: int | None = None
        if self.is_personal:
            self.session = session_digest(request.session_id)
        elif request.session_id not in (None, ""):
            self.keys = visitor or own
            self.session = private_session_digest(request.session_id, request.user_id)
        by_id = request_digest(request)
        self._slate = repeat_digest(request, by_id)
        # Format 1 knew a slate by its request's id alone, and the migration can give it no other name.
        self._slate_keys = [self.keys.slate(self._slate)]
        if users.may_have_migrated_slates:
            self._slate_keys.append(own.slate(by_id))
        self._choice_keys = [own.choices, visitor.choices] if visitor else [own.choices]
        self._session_keys = [] if self.session is None else [self.keys.session(self.session)]
        if (
            visitor and not self.is_personal
        ):  # unpersonalised pages also carry on when the session gains a user
            self._session_keys.append(visitor.session(private_session_digest(request.session_id, None)))
        self.names = [
            self.keys.status,
            self.keys.history,
            *self._slate_keys,
            *self._choice_keys,
            *self._session_keys,
        ]
        if visitor:
            self.names.append(visitor.history)
        if rulebook.paces_impressions:
            self.names.append(self.keys.awaited)
        self._reads_caps = rulebook.has_timed_caps and self.is_personal
        if self._reads_caps:
            self.names.append(own.caps)
        self.recalled = b""  # the entries that the archive has for its candidates
        self.archived_events: Array | None = None  # of the types that rules count, if the user has an archive
        self._counted = _NO_ENTRIES

    def stored_slate(self, user: User) -> StoredSlate | None:
        for key in self._slate_keys:
            if value := user.read(key):
                slate = StoredSlate(value, self.request)
                return slate if key is self._slate_keys[0] or slate.fits_the_candidates() else None
        return None

    def signs_in(self, user: User) -> bool:
        """Whether the session has a history from before it had this user."""
        if not (self.visitor and self.is_personal):
            return False
        history, choices = user.read(self.visitor.history), user.read(self.visitor.choices)
        return bool(history or choices) and has_something_to_give(history, choices)

    def is_followed(self, user: User) -> bool:
        """Whether its impressions will be known for its own."""
        return self.session is not None and self.request.history_time > user.status.forgotten_at

    def session_before(self, user: User) -> tuple[Session, Surface]:
        for value in filter(None, map(user.read, self._session_keys)):
            return read_session(value).before(self.request, user.retention.session)
        return NEW_SESSION, NEW_SURFACE

    def count_events(self, user: User, rulebook: Rulebook) -> None:
        """Before its plan is chosen, since a `when` may ask how often the user did something to one item."""
        if not rulebook.counted_types:
            return
        if self.is_personal:
            self._counted = (
                read_entries(user.recent.entries) if self.archived_events is None else self.archived_events
            )
        counted, oldest = self._counted, self.request.history_time - user.retention.history
        self.request.event_counts = {
            name: int(
                np.count_nonzero(
                    (counted["key"] >> 32 == key >> 32)
                    & (counted["kind"] == EVENT_TYPES[type].code)
                    & (counted["time"] >= oldest)
                )
            )
            for name, (type, key) in rulebook.counted_items.items()
        }

    def history(
        self, user: User, rulebook: Rulebook, choice: ChosenPlan, session: Session, surface: Surface
    ) -> History:
        request, plan = self.request, choice.plan
        entries = b"".join(map(choice_entries, filter(None, map(user.read, self._choice_keys))))
        if self.is_personal:
            entries = b"".join((entries, user.recent.entries, self.recalled))
        elif entries:  # mutes and dismissals hold even so
            entries = chosen(read_entries(entries), read_entries(entries)["kind"] != FOLLOWS)
        shown = b"" if plan.novelty.repeat_in_session else surface.shown
        if plan.policy.feed and session is not NEW_SESSION:
            others = session.others_than(surface_name(request.surface))
            rows = rulebook.surfaces_sharing(plan.policy.feed, others, choice.experiments)
            shown = b"".join((shown, *(session.surfaces[row].shown for row in rows)))
        tallies = session.tallies + surface.tallies + (user.timed_tallies() if self._reads_caps else b"")
        return History(
            read_entries(entries),
            float(request.history_time - user.retention.history),
            np.frombuffer(shown, np.int64) if shown else _NO_KEYS,
            read_entries(tallies) if tallies else _NO_ENTRIES,
            surface.length,
            surface.tail,
            self._counted,
        )

    def record(
        self, user: User, result: Result, session: Session, surface: Surface, guards_session: bool
    ) -> None:
        request = self.request
        # Where the slate took nothing from the session, two workers need not wait for each other.
        guards_session &= self.session is not None and not (
            starts_anew(request) and not result.plan.policy.feed
        )
        if not guards_session:  # or two workers with the same request could both record it
            user.guard(self._slate_keys[0])
        user.put(self._slate_keys[0], packed_slate(result.slate, request.candidates), user.retention.slate)
        if self.session is None:
            return
        user.list_slate(self._slate)
        user.save_session(self.session, session.after(request, surface, result), guards_session)
        # A request from before the user was forgotten must not bring history back when it is replayed.
        if self.is_personal and request.history_time > user.status.forgotten_at:
            user.recent.add(result.entries)
            if result.tallies:
                self._count_against_caps(user, result.tallies)
        user.recent.sort(user.retention, request.history_time, user.clock)

    def _count_against_caps(self, user: User, tallies: bytes) -> None:
        entries = read_entries(tallies)
        if timed := chosen(entries, entries["kind"] == TIMED_TALLY):
            user.save_timed_tallies(user.timed_tallies() + timed, self.request.history_time)
