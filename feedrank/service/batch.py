"""One batch of requests: read their users, hold their items, rerank in order, commit."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from feedrank.engine.history import History
from feedrank.engine.request_inputs import UNSTEERED
from feedrank.engine.rerank import Result, barred_now, other_keys, rerank
from feedrank.engine.rulebook import ChosenPlan, Rulebook
from feedrank.jit import Array
from feedrank.messages import BadInput, Request, Slate, pack
from feedrank.messages.errors import over_limit
from feedrank.rules.compile.plan import Plan
from feedrank.service.options import Options
from feedrank.service.refusals import as_bad_input
from feedrank.service.steering import BatchSteering
from feedrank.service.visit import Visit
from feedrank.state.catalogue.cache import ItemCache
from feedrank.state.keys import UserKeys
from feedrank.state.pacing.loss_prices import LossPrices
from feedrank.state.pacing.pacer import Pacer
from feedrank.state.retry import OUTRUN, SHARED_AFTER_LOSSES, transact_in_order
from feedrank.state.store import Commit, StoreUnavailable
from feedrank.state.users.archive import recall
from feedrank.state.users.archiving import archive_recent
from feedrank.state.users.recent import NO_ARCHIVE
from feedrank.state.users.session import NEW_SESSION, NEW_SURFACE, Session, Surface
from feedrank.state.users.sign_in import as_if_signed_in, sign_in
from feedrank.state.users.slates import StoredSlate
from feedrank.state.users.user import User
from feedrank.state.users.users import Users


class Answer(NamedTuple):
    packed: bytes  # the slate in MessagePack
    result: Result | None  # None for a repeated request, which gets its stored slate


class Setup(NamedTuple):
    """What a batch runs on. New rules make a new one, so that a request never sees two versions."""

    users: Users
    rulebook: Rulebook
    cache: ItemCache
    options: Options
    pacer: Pacer
    loss_prices: LossPrices


type _Prepared = tuple[Session, Surface, History, ChosenPlan]
type _Work = dict[bytes, list[Visit]]  # by the digest of the user under whom they are recorded


class RequestBatch:
    """With a `plan`, every request gets that one, whatever the rules would choose."""

    def __init__(
        self, setup: Setup, requests: Sequence[Request], clock: float, plan: Plan | None = None
    ) -> None:
        self._is_measured = self._is_degraded = self._is_preview = False
        self._setup, self._clock, self._plan = setup, clock, plan
        self._steering = BatchSteering(setup.pacer, setup.loss_prices)
        self._attempted: list[Visit] = []
        self._visits = [
            Visit(order, request, setup.users, setup.rulebook) for order, request in enumerate(requests)
        ]
        self._answers: dict[int, Answer | BadInput] = {}
        self._full: dict[bytes, UserKeys] = {}
        self._prepared: dict[Visit, _Prepared] = {}  # good until something is recorded for the visit's user

    def answers(self) -> list[Answer | BadInput]:
        users = self._setup.users
        work: _Work = {}
        for visit in self._visits:
            work.setdefault(visit.keys.user, []).append(visit)
        try:
            undone = transact_in_order(users.store, work, self._attempt)
        except StoreUnavailable:
            self._steering.take_back(self._attempted, may_be_stored=True)
            raise
        self._steering.take_back(undone, may_be_stored=False)
        for visit in undone:
            refusal = BadInput("limit", f"{OUTRUN}; is its user's id shared by many people?")
            refusal.request_id, self._answers[visit.order] = visit.request.request_id, refusal
        for keys in self._full.values():
            archive_recent(users, keys, self._setup.rulebook.horizons, self._clock)
        return [self._answers[order] for order in range(len(self._visits))]

    def previews(self) -> list[Answer | BadInput]:
        """Worked out afresh and with their details, also for a repeat. Nothing is recorded."""
        self._is_preview = True
        return self.answers()

    def degraded_answers(self) -> list[Answer | BadInput]:
        """From the cached items alone: every user is taken to be new, and nothing is recorded."""
        self._is_degraded, users = True, self._setup.users
        self._answer_together([(users.user(each.keys, {}, self._clock), each) for each in self._visits], {})
        return [self._answers[order] for order in range(len(self._visits))]

    def _attempt(self, work: _Work, losses: dict[bytes, int]) -> dict[bytes, Commit]:
        self._attempted = list(chain.from_iterable(work.values()))
        self._steering.take_back(self._attempted, may_be_stored=False)
        users = self._read(work)
        pairs = [(users[name], visit) for name, visits in work.items() for visit in visits]
        if any(visit.signs_in(user) for user, visit in pairs):
            users, pairs = self._after_signing_in(work, pairs)
        self._recall(pairs)
        self._prepared.clear()
        wanted = [keys for pair in pairs for keys in self._wanted_items(*pair)]
        self._setup.cache.hold(wanted, can_split=len(pairs) > 1 and not losses)
        for turn in _turns(pairs):
            self._answer_together(turn, losses)
        commits = {name: commit for name, user in users.items() if (commit := user.commit())}
        self._full |= {name: users[name].keys for name in commits if users[name].recent.is_full}
        return commits

    def _read(self, work: _Work) -> dict[bytes, User]:
        users, cache = self._setup.users, self._setup.cache
        names = list(cache.logs)
        for visit in chain.from_iterable(work.values()):
            names += visit.names
        if users.may_have_migrated_slates:
            names.append(users.keys.migrated_slates)
        values = users.values(list(dict.fromkeys(names)))
        users.may_have_migrated_slates = bool(values.get(users.keys.migrated_slates))
        cache.catch_up([values[log] for log in cache.logs])
        return {name: users.user(visits[0].keys, values, self._clock) for name, visits in work.items()}

    def _after_signing_in(
        self, work: _Work, pairs: list[tuple[User, Visit]]
    ) -> tuple[dict[bytes, User], list[tuple[User, Visit]]]:
        """A request that records nothing is served as if its user had signed in."""
        store, stand_ins = self._setup.users, {}
        for user, visit in pairs:
            if not (visit.visitor and visit.session and visit.signs_in(user)) or self._stored_slate(
                user, visit
            ):
                continue
            if self._records(visit.request):
                sign_in(
                    store, visit.keys, visit.visitor, visit.session, visit.request.history_time, self._clock
                )
            else:
                stand_ins[visit] = as_if_signed_in(
                    store, visit.keys, visit.visitor, visit.session, self._clock
                )
        users = self._read(work)
        return users, [(stand_ins.get(visit) or users[visit.keys.user], visit) for _, visit in pairs]

    def _recall(self, pairs: list[tuple[User, Visit]]) -> None:
        """Looks each request's candidates up in its user's archive, if there is one that the rules read."""
        rulebook = self._setup.rulebook
        visits: dict[User, list[Visit]] = {}
        for user, visit in pairs:
            visit.recalled, visit.archived_events = b"", None
            if (
                user.recent.archive != NO_ARCHIVE
                and visit.is_personal
                and (any(rulebook.horizons) or rulebook.counted_types)
            ):
                visits.setdefault(user, []).append(visit)
        for user in visits if rulebook.counted_types else ():
            events = self._setup.users.archived_events(user, rulebook.counted_types)
            for visit in visits[user]:
                visit.archived_events = events
        for user, words in self._setup.users.with_archives(list(visits)) if visits else ():
            for visit in visits[user]:
                keys = visit.request.candidates.keys
                if len(rulebook.pinned_keys):
                    keys = np.concatenate((keys, rulebook.pinned_keys))
                visit.recalled = recall(words, keys).tobytes()

    def _records(self, request: Request) -> bool:
        return request.record and not (self._is_preview or self._is_degraded)

    def _stored_slate(self, user: User, visit: Visit) -> StoredSlate | None:
        return None if self._is_preview else visit.stored_slate(user)

    def _prepare(self, user: User, visit: Visit) -> _Prepared:
        (session, surface), rulebook = visit.session_before(user), self._setup.rulebook
        request, is_first_page = visit.request, surface.page_of(visit.request) == 1
        visit.count_events(user, rulebook)
        choice = rulebook.choose(request, is_first_page)
        if rulebook.counts_positions:
            choice = rulebook.choose(
                request, is_first_page, surface.positions_before(request, choice.plan.size)
            )
        if self._plan:
            choice = choice._replace(plan=self._plan)
        return session, surface, visit.history(user, rulebook, choice, session, surface), choice

    def _wanted_items(self, user: User, visit: Visit) -> Iterator[Array]:
        yield visit.request.candidates.keys
        if stored := self._stored_slate(user, visit):
            yield stored.keys
        elif self._setup.rulebook.looks_beyond_candidates or self._plan:
            _, _, history, (plan, _, _) = self._prepared[visit] = self._prepare(user, visit)
            yield from other_keys(visit.request, history, plan)

    def _answer_together(self, pairs: list[tuple[User, Visit]], losses: dict[bytes, int]) -> None:
        """All take one step before any takes the next, so each step finds its code in the CPU's caches."""
        answering = [
            self._answer(user, visit, losses.get(user.keys.user, 0) < SHARED_AFTER_LOSSES)
            for user, visit in pairs
        ]
        for _ in zip_longest(*answering):
            pass

    def _answer(self, user: User, visit: Visit, guards_session: bool) -> Iterator[None]:
        answer: Answer | BadInput
        try:
            if stored := self._stored_slate(user, visit):
                answer = self._repeat(user, visit, stored)
            else:
                answer = yield from self._serve(user, visit, guards_session)
        except StoreUnavailable:
            raise
        except Exception as error:  # a retry would only fail again
            answer = as_bad_input(error)
            answer.request_id = visit.request.request_id
        self._answers[visit.order] = answer

    def _repeat(self, user: User, visit: Visit, stored: StoredSlate) -> Answer:
        visit.count_events(user, rulebook := self._setup.rulebook)
        screening = replace(visit.request, size=0, explain=False)
        choice = rulebook.choose(screening, False)
        history = visit.history(user, rulebook, choice, NEW_SESSION, NEW_SURFACE)
        barred = barred_now(screening, self._setup.cache.table, history, choice.plan, stored.keys)
        return Answer(self._packed(stored.without(barred)), None)

    def _serve(self, user: User, visit: Visit, guards_session: bool) -> Generator[None, None, Answer]:
        """Yields between its steps: prepare, pick, write the slate, record it."""
        request, options = visit.request, self._setup.options
        if request.deadline is not None and request.deadline < self._clock:
            raise BadInput("expired", "expired")
        prepared = self._prepared.pop(visit, None)
        session, surface, history, choice = (
            prepared if prepared and user.is_as_read else self._prepare(user, visit)
        )
        yield
        table, keeps_details = self._setup.cache.table, options.keeps_details or self._is_preview
        plan, is_real = choice.plan, request.record and not self._is_preview
        measures, self._is_measured = not self._is_measured, True
        # A steered request takes its last steps at once, since the next one must see what it has spent.
        if is_steered := plan.goals or plan.max_loss:
            reranking = partial(rerank, request, table, history, plan, measures, keeps_details)
            result = self._steering.rerank(visit, choice, is_real, not self._is_degraded, reranking)
        else:
            write_result = rerank(request, table, history, plan, measures, keeps_details, UNSTEERED)
            if not request.explain:
                yield
            result = write_result()
        slate = result.slate
        slate.page, slate.degraded = surface.page_of(request), self._is_degraded
        slate.rules_version, slate.experiments = self._setup.rulebook.rules.digest, choice.experiments
        for key in choice.unreadable:
            slate.unreadable.setdefault(key, 1)
        packed = self._packed(slate)
        if not is_steered:
            yield
        if self._records(request):
            visit.record(user, result, session, surface, guards_session)
        if is_steered and is_real:
            self._steering.count(visit, choice, result, None if self._is_degraded else user)
        return Answer(packed, result)

    def _packed(self, slate: Slate) -> bytes:
        packed, most = pack(slate), self._setup.options.max_slate_bytes
        if len(packed) > most:
            raise over_limit(len(packed), most, "bytes in a slate")
        return packed


def _turns(pairs: list[tuple[User, Visit]]) -> list[list[tuple[User, Visit]]]:
    """Each has one request of a user, since the user's next must see what that one has recorded."""
    turns: list[list[tuple[User, Visit]]] = []
    taken: dict[bytes, int] = {}
    for pair in pairs:
        name = pair[1].keys.user
        number = taken[name] = taken.get(name, -1) + 1
        if number == len(turns):
            turns.append([])
        turns[number].append(pair)
    return turns
