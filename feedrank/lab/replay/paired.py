"""Replays the traffic under several sets of rules at once.

Each set has a service and a namespace of its own, so what it serves shapes its own later slates and no
other's. They share the catalogue and the items' counts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from feedrank.engine.rulebook import Rulebook
from feedrank.formats.files import Line
from feedrank.jit import Array
from feedrank.lab.replay.catalogue import Catalogue
from feedrank.lab.replay.measured import MeasuredRequest, MeasuredSlate, Popularity
from feedrank.lab.replay.traffic import NO_RULES, Traffic
from feedrank.messages import BadInput, Event, Request
from feedrank.messages.owner import visitor_of
from feedrank.ops.replay import ReplayedRequest, Serve, serve_alone
from feedrank.rules import Rules
from feedrank.service import Answer, Options, Service
from feedrank.state.catalogue.cache import ItemCache
from feedrank.state.users.ledger import read_entries
from feedrank.state.users.recent import RecentHistory


class PairedReplay:
    """One pass over the traffic. Add the rules, then iterate.

    The ranker's order comes from a service without rules, whose slates are as long as those of `sized_by`.
    Every slate is measured at that length, unless the traffic has a cutoff of its own.
    """

    def __init__(self, traffic: Traffic, sized_by: Rules) -> None:
        self._traffic, self._sizes = traffic, Rulebook(sized_by)
        self._ranker = Service(traffic.new_store(), NO_RULES, Options(keeps_details=True))
        self._catalogue = Catalogue(self._ranker.store, self._ranker.keys, sized_by.timezone)
        self._popularity = Popularity(traffic.item_count)
        self._arms: list[tuple[Service, Serve]] = []
        self._caches: dict[object, ItemCache] = {}
        self._unshared: dict[str, list[Event]] = defaultdict(list)
        self._events_by = Counter[str]()

    def add(self, rules: Rules, serve: Serve = serve_alone) -> None:
        store, rulebook = self._ranker.store, Rulebook(rules)
        options = Options(namespace=f"rules{len(self._arms)}", keeps_details=True)
        reads = rulebook.fields, rulebook.explores
        cache = self._caches.setdefault(
            reads, ItemCache(store, self._ranker.keys, *reads, options.cache_bytes)
        )
        self._arms.append((Service(store, rulebook, options, cache=cache), serve))

    def run(
        self, what: str, includes: Callable[[Request], bool] = lambda _: True
    ) -> Iterator[tuple[MeasuredRequest, list[MeasuredSlate]]]:
        """Each request to be measured, with its slate under each set of rules. A repeat is left out."""
        traffic = self._traffic
        turns = (
            ReplayedRequest(0, line, request) for line, request in traffic.requests(what) if includes(request)
        )
        for _, line, request in traffic.replay.arrivals(turns, self._apply_events):
            assert isinstance(request, Request)
            size = self._sizes.choose(request, True).plan.size
            cutoff = traffic.cutoff or size
            answers = self._ranker.rerank([replace(request, size=max(size, cutoff))])
            self._share_events(request)
            answers += [serve(service, request) for service, serve in self._arms]
            results = [answer.result for answer in self._unrefused(line, answers) if answer.result]
            if len(results) == len(answers) and (results[0].slate.page == 1 or not traffic.first_pages):
                history, events = self._history(request), self._events_by[request.owner or ""]
                measured = MeasuredRequest(
                    request, traffic, self._catalogue, history, self._popularity, events
                )
                measured.ranker, *slates = (measured.served(result, cutoff) for result in results)
                yield measured, slates

    def _apply_events(self, events: Sequence[Event]) -> list[BadInput | None]:
        for event in events:
            self._unshared[event.owner].append(event)
            if event.effect.counts_as:
                self._popularity.count(event.subject)
                self._events_by[event.owner] += 1
        if any(service.cache.with_counts for service, _ in self._arms):
            return self._ranker.apply_events(events)
        return self._traffic.replay.audience.apply_events(self._ranker, events)

    def _share_events(self, request: Request) -> None:
        """A service needs a user's events only once that user asks, and the items have counted them."""
        own = self._unshared.pop(request.owner or "", [])
        messages: list[Request | Event] = [request, *own]
        visitors = dict.fromkeys(visitor_of(each.user_id, each.session_id) or "" for each in messages)
        if events := [event for visitor in visitors for event in self._unshared.pop(visitor, ())] + own:
            for service, _ in self._arms:
                service.apply_events(events, counts_items=False)

    def _history(self, request: Request) -> tuple[Array, float]:
        (value,) = self._ranker.store.read([self._ranker.keys.user(request.owner or "").history])
        entries = RecentHistory(value if request.personalize else None).entries
        return read_entries(entries), float(request.history_time - self._ranker.options.retention.history)

    def _unrefused(self, line: Line, answers: list[Answer | BadInput]) -> Iterator[Answer]:
        for answer in answers:
            if isinstance(answer, BadInput):
                self._traffic.refuse(line, answer)
            else:
                yield answer
