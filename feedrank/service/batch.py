"""One batch of requests: read their users, hold their items, rerank in order, commit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from feedrank.engine.history import History
from feedrank.engine.rerank import Result, barred_now, rerank
from feedrank.engine.rulebook import ChosenPlan, Rulebook
from feedrank.engine.scoring.pooling import remembered_keys
from feedrank.jit import Array
from feedrank.messages import BadInput, Request, pack
from feedrank.messages.errors import over_limit
from feedrank.rules.compile.plan import Plan
from feedrank.service import repeats
from feedrank.service.options import Options
from feedrank.service.refusals import as_bad_input
from feedrank.state.catalogue.cache import ItemCache
from feedrank.state.keys import Keys, repeat_digest, request_digest, session_digest
from feedrank.state.retry import transact
from feedrank.state.store import Commit, Store
from feedrank.state.users.session import NEW_SESSION, Session, read_session
from feedrank.state.users.user import User


class Answer(NamedTuple):
    packed: bytes  # the slate in MessagePack
    result: Result | None  # None for a repeated request, which gets its stored slate


class Setup(NamedTuple):
    """What a batch runs on. New rules make a new one, so that a request never sees two versions."""

    store: Store
    keys: Keys
    rulebook: Rulebook
    cache: ItemCache
    options: Options


class _Visit(NamedTuple):
    order: int
    request: Request
    session: int  # digests
    slate: int
    slate_by_id: int  # where release 0.1.0 stored it


class _Visitor(NamedTuple):
    """A user with the sessions and slates that this batch asks about, kept up to date as it goes."""

    user: User
    sessions: dict[int, Session]
    slates: dict[int, bytes | None]


class RequestBatch:
    """With a `plan`, every request gets that one, whatever the rules would choose."""

    def __init__(
        self, setup: Setup, requests: Sequence[Request], clock: float, plan: Plan | None = None
    ) -> None:
        self._is_measured = self._is_degraded = self._is_preview = False
        self._setup, self._requests, self._clock, self._plan = setup, requests, clock, plan
        self._answers: dict[int, Answer | BadInput] = {}

    def answers(self) -> list[Answer | BadInput]:
        by_owner: dict[str, list[_Visit]] = {}
        for index, request in enumerate(self._requests):
            by_id = request_digest(request)
            visit = _Visit(
                index, request, session_digest(request.session_id), repeat_digest(request, by_id), by_id
            )
            by_owner.setdefault(request.owner or f"request:{visit.slate}", []).append(visit)
        transact(self._setup.store, by_owner, self._attempt)
        return [self._answers[index] for index in range(len(self._requests))]

    def previews(self) -> list[Answer | BadInput]:
        """Worked out afresh and with their details, also for a repeat. Nothing is recorded."""
        self._is_preview = True
        return self.answers()

    def degraded_answers(self) -> list[Answer | BadInput]:
        """From the cached items alone: every user is taken to be new, and nothing is recorded."""
        self._is_degraded, answers = True, []
        for request in self._requests:
            user = User(self._setup.keys.user(""), None, None, self._setup.options.retention, self._clock)
            answers.append(
                self._answer(_Visitor(user, {0: NEW_SESSION}, {0: None}), _Visit(0, request, 0, 0, 0))
            )
        return answers

    def _attempt(self, work: dict[str, list[_Visit]]) -> dict[str, Commit]:
        visitors = self._read(work)
        pairs = [
            (visitor, visit)
            for visitor, visits in zip(visitors, work.values(), strict=True)
            for visit in visits
        ]
        self._setup.cache.hold([keys for pair in pairs for keys in self._wanted_items(*pair)])
        for visitor, visit in pairs:
            self._answers[visit.order] = self._answer(visitor, visit)
        commits = zip(work, (visitor.user.commit() for visitor in visitors), strict=True)
        return {owner: commit for owner, commit in commits if commit}

    def _read(self, work: dict[str, list[_Visit]]) -> list[_Visitor]:
        store, keys, rulebook, cache, options = self._setup
        user_keys, names = [keys.user(owner) for owner in work], list(cache.logs)
        for each, visits in zip(user_keys, work.values(), strict=True):
            names += each.history, each.choices
            for visit in visits:
                names += each.session(visit.session), each.slate(visit.slate), each.slate(visit.slate_by_id)
        values = iter(store.read(names))
        cache.catch_up([next(values) for _ in cache.logs])
        visitors = []
        for each, visits in zip(user_keys, work.values(), strict=True):
            user = User(
                each, next(values), next(values), options.retention, self._clock, rulebook.longest_cap
            )
            visitors.append(_Visitor(user, {}, {}))
            for visit in visits:
                visitors[-1].sessions[visit.session] = read_session(next(values))
                stored, by_id = next(values), next(values)
                if not stored and by_id and repeats.could_answer(by_id, visit.request):
                    stored = by_id
                visitors[-1].slates[visit.slate] = None if self._is_preview else stored
        return visitors

    def _prepare(self, visitor: _Visitor, visit: _Visit) -> tuple[Session, History, ChosenPlan]:
        request = visit.request
        session = visitor.sessions[visit.session].before(request, self._setup.options.retention.session)
        choice = self._setup.rulebook.choose(request, session.page_of(request) == 1)
        if self._plan:
            choice = choice._replace(plan=self._plan)
        return session, visitor.user.history(request, session), choice

    def _wanted_items(self, visitor: _Visitor, visit: _Visit) -> Iterator[Array]:
        yield visit.request.candidates.keys
        if stored := visitor.slates[visit.slate]:
            yield repeats.item_keys(stored)
        elif self._setup.rulebook.looks_beyond_candidates or self._plan:
            _, history, (plan, _, _) = self._prepare(visitor, visit)
            yield plan.pinned_keys
            yield from remembered_keys(history, plan)

    def _answer(self, visitor: _Visitor, visit: _Visit) -> Answer | BadInput:
        request = visit.request
        try:
            if stored := visitor.slates[visit.slate]:
                return self._repeat(visitor.user, request, stored)
            return self._serve(visitor, visit)
        except Exception as error:  # nothing here does I/O, so a retry would only fail again
            refusal = as_bad_input(error)
            refusal.request_id = request.request_id
            return refusal

    def _repeat(self, user: User, request: Request, stored: bytes) -> Answer:
        screening = replace(request, size=0, explain=False)
        plan, history = self._setup.rulebook.choose(screening, False).plan, user.history(request, NEW_SESSION)
        barred = barred_now(screening, self._setup.cache.table, history, plan, repeats.item_keys(stored))
        return Answer(repeats.without(stored, barred), None)

    def _serve(self, visitor: _Visitor, visit: _Visit) -> Answer:
        request, options = visit.request, self._setup.options
        if request.deadline is not None and request.deadline < self._clock:
            raise BadInput("expired", "expired")
        session, history, choice = self._prepare(visitor, visit)
        table, keeps_details = self._setup.cache.table, options.keeps_details or self._is_preview
        result = rerank(request, table, history, choice.plan, not self._is_measured, keeps_details)
        self._is_measured = True
        slate = result.slate
        slate.page, slate.degraded = session.page_of(request), self._is_degraded
        slate.rules_version, slate.experiments = self._setup.rulebook.rules.digest, choice.experiments
        for key in choice.unreadable:
            slate.unreadable.setdefault(key, 1)
        packed = pack(slate)
        if len(packed) > options.max_slate_bytes:
            raise over_limit(len(packed), options.max_slate_bytes, "bytes in a slate")
        if request.record and not self._is_preview:
            session = session.after(request, result, self._clock)
            visitor.user.record(request, result, (visit.slate, packed), (visit.session, session))
            visitor.slates[visit.slate] = packed
            if request.personalize and request.owner is not None:
                visitor.sessions[visit.session] = session
        return Answer(packed, result)
