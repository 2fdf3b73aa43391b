"""Replays the traffic under several sets of rules at once.

Each set has a service and a namespace of its own, so what it serves shapes its own later slates and no
other's. They share the catalogue and the items' counts.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from feedrank.engine.rulebook import Rulebook
from feedrank.formats.files import Line
from feedrank.jit import Array
from feedrank.lab.replay.catalogue import Catalogue
from feedrank.lab.replay.measured import MeasuredRequest, MeasuredSlate, Popularity
from feedrank.lab.replay.shares import in_shares
from feedrank.lab.replay.traffic import NO_RULES, Traffic
from feedrank.messages import BadInput, Event, Request
from feedrank.messages.errors import Cause
from feedrank.messages.owner import visitor_of
from feedrank.ops.replay import ReplayedRequest, Serve, serve_alone
from feedrank.rules import Rules
from feedrank.service import Answer, Options, Service
from feedrank.state.catalogue.cache import ItemCache
from feedrank.state.users.ledger import read_entries
from feedrank.state.users.recent import RecentHistory

_SLATES_WORTH_A_PROCESS = 500


class _Refusal(NamedTuple):
    line: Line
    cause: Cause
    text: str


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

    def run[Summary](
        self,
        what: str,
        summarise: Callable[[MeasuredRequest, list[MeasuredSlate]], Summary],
        includes: Callable[[Request], bool] = lambda _: True,
    ) -> Iterator[Summary]:
        """For each request to be measured, with its slate under each set of rules. A repeat is left out.

        The users are split among the cores. So `summarise` may run in another process, and must give all
        that is wanted of it in its result.
        """
        if (shares := self._share_count()) > 1:
            for service, _ in self._arms:  # or each process would compile the kernels
                service.warm_up()
        for outcome in in_shares(partial(self._run_share, what, summarise, includes), shares):
            if isinstance(outcome, _Refusal):
                self._traffic.refuse(outcome.line, BadInput(outcome.cause, outcome.text))
            else:
                yield outcome

    def _share_count(self) -> int:
        if not all(_can_be_split(service.rulebook) for service, _ in self._arms):
            return 1
        slates = self._traffic.count * (1 + len(self._arms))
        return max(1, min(os.process_cpu_count() or 1, slates // _SLATES_WORTH_A_PROCESS))

    def _run_share[Summary](
        self,
        what: str,
        summarise: Callable[[MeasuredRequest, list[MeasuredSlate]], Summary],
        includes: Callable[[Request], bool],
        share: int,
        shares: int,
    ) -> Iterator[tuple[int, Summary | _Refusal]]:
        traffic, requests = self._traffic, self._traffic.requests(None if share else what)
        turns = (ReplayedRequest(at, *each) for at, each in enumerate(requests) if includes(each[1]))
        apply_events = partial(self._apply_events, lambda circle: circle % shares == share)
        for order, line, request in traffic.replay.arrivals(turns, apply_events):
            assert isinstance(request, Request)
            circle = traffic.replay.audience.circle_of(request)
            if (order if circle is None else circle) % shares != share:
                continue
            size = self._sizes.choose(request, True).plan.size
            cutoff = traffic.cutoff or size
            answers = self._ranker.rerank([replace(request, size=max(size, cutoff))])
            self._share_events(request)
            answers += [serve(service, request) for service, serve in self._arms]
            results = [each.result for each in answers if isinstance(each, Answer) and each.result]
            if refusal := next((each for each in answers if isinstance(each, BadInput)), None):
                yield order, _Refusal(line, refusal.cause, str(refusal))
            elif len(results) == len(answers) and (results[0].slate.page == 1 or not traffic.first_pages):
                history, events = self._history(request), self._events_by[request.owner or ""]
                measured = MeasuredRequest(
                    request, traffic, self._catalogue, history, self._popularity, events
                )
                measured.ranker, *slates = (measured.served(result, cutoff) for result in results)
                yield order, summarise(measured, slates)

    def _apply_events(self, is_own: Callable[[int], bool], events: Sequence[Event]) -> list[BadInput | None]:
        for event in events:
            self._unshared[event.owner].append(event)
            if event.effect.counts_as:
                self._popularity.count(event.subject)
                self._events_by[event.owner] += 1
        if any(service.rulebook.explores for service, _ in self._arms):
            return self._ranker.apply_events(events)
        return self._traffic.replay.audience.apply_events(self._ranker, events, is_own)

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


def _can_be_split(rulebook: Rulebook) -> bool:
    """Under goals and `max_loss`, one user's slate depends on others'. A scorer may not survive a fork."""
    return not rulebook.paces and not any(
        (layer.diversity and layer.diversity.max_loss) or (layer.scores and layer.scores.scorer)
        for _, layer in rulebook.rules.layers
    )
