"""Replays the traffic under several sets of rules at once.

Each set has a service and a namespace of its own, so what it serves shapes its own later slates and no
other's. They share the catalogue and the items' counts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from feedrank.engine.history import History
from feedrank.engine.rulebook import Rulebook
from feedrank.lab.situation import Popularity, Shown, Situation
from feedrank.lab.traffic import NO_RULES, Traffic
from feedrank.messages import BadInput, Event, Request
from feedrank.messages.keys import id_keys
from feedrank.rules import Rules
from feedrank.service import Answer, Options, Service
from feedrank.service.files import Line
from feedrank.service.replay import Turn, replay
from feedrank.state.cache import ItemCache
from feedrank.state.counts import COUNTED_EVENTS
from feedrank.state.keys import session_digest
from feedrank.state.session import read_session
from feedrank.state.store import Store
from feedrank.state.user import User


def _user_in(service: Service, owner: str, clock: float) -> User:
    keys = service.keys.user(owner)
    history, choices = service.store.read([keys.history, keys.choices])
    return User(keys, history, choices, service.options.retention, clock)


class _Ranker(Service):
    """The ranker's order: a service without rules, whose slates are as long as those of `sized_by`."""

    history: History  # these two are as the latest request found them
    is_first_page: bool

    def __init__(self, traffic: Traffic, sized_by: Rules) -> None:
        super().__init__(traffic.new_store(), NO_RULES, Options(keeps_workings=True))
        self._sizes, self.popularity = Rulebook(sized_by), Popularity(traffic.catalogue.size)
        self.unshared: dict[str, list[Event]] = defaultdict(list)

    def apply_events(self, events: Sequence[Event]) -> list[BadInput | None]:
        for event in events:
            self.unshared[event.owner].append(event)
            if event.type in COUNTED_EVENTS:
                self.popularity.count(event.subject)
        return super().apply_events(events)

    def rerank(self, requests: Sequence[Request]) -> list[Answer | BadInput]:
        (request,) = requests
        user = _user_in(self, request.owner or "", request.now)
        (stored,) = self.store.read([user.keys.session(session_digest(request.session_id))])
        session = read_session(stored).before(request, self.options.retention.session)
        self.history, self.is_first_page = user.history(request, session), session.page_of(request) == 1
        return super().rerank([replace(request, size=self._sizes.choose(request, True).plan.size)])


class Lockstep:
    """One pass over the traffic. Add the services, then iterate."""

    def __init__(self, traffic: Traffic, sized_by: Rules) -> None:
        self._traffic, self._ranker = traffic, _Ranker(traffic, sized_by)
        self._services: list[Service] = []
        self._caches: dict[object, ItemCache] = {}

    def add(self, rules: Rules) -> None:
        self.add_service(lambda store, options: Service(store, rules, options))

    def add_service[Arm: Service](self, make: Callable[[Store, Options], Arm]) -> Arm:
        store = self._ranker.store
        options = Options(namespace=f"rules{len(self._services)}", keeps_workings=True)
        service = make(store, options)
        reads = service.setup.rulebook.fields, service.setup.rulebook.explores
        cache = self._caches.setdefault(
            reads, ItemCache(store, self._ranker.keys, *reads, options.cache_bytes)
        )
        service.setup = service.setup._replace(cache=cache)
        self._services.append(service)
        return service

    def run(
        self, what: str, includes: Callable[[Request], bool] = lambda _: True
    ) -> Iterator[tuple[Situation, list[Shown]]]:
        """Each request to be measured, with every service's slate. A repeated request counts once."""
        traffic, ranker = self._traffic, self._ranker
        turns = (Turn(0, line, request) for line, request in traffic.requests(what) if includes(request))
        for (_, line, request), ranked in replay(ranker, turns, traffic.events, traffic.refuse):
            assert isinstance(request, Request)
            self._share_events(request)
            answers = [ranked, *(service.rerank([request])[0] for service in self._services)]
            results = [answer.result for answer in self._unrefused(line, answers) if answer.result]
            if len(results) == len(answers) and (ranker.is_first_page or not traffic.first_pages):
                situation = Situation(request, traffic, ranker.history, ranker.popularity)
                situation.ranker, *slates = map(situation.served, results)
                yield situation, slates

    def _share_events(self, request: Request) -> None:
        """A service needs a user's events only once that user asks, and the items have counted them."""
        if events := self._ranker.unshared.pop(request.owner or "", None):
            keyed = list(zip(events, id_keys(event.subject for event in events).tolist(), strict=True))
            for service in self._services:
                user = _user_in(service, events[0].owner, request.now)
                user.apply(keyed)
                service.store.commit([commit for commit in [user.commit()] if commit])

    def _unrefused(self, line: Line, answers: list[Answer | BadInput]) -> Iterator[Answer]:
        for answer in answers:
            if isinstance(answer, BadInput):
                self._traffic.refuse(line, answer)
            else:
                yield answer
