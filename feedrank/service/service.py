"""Read state, rerank, record: the same for Kafka, files and Python callers."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from feedrank.engine.rerank import Result
from feedrank.engine.rulebook import Rulebook
from feedrank.messages import BadInput, Event, ItemUpdate, Request
from feedrank.rules import Rules
from feedrank.rules.compile.plan import Plan
from feedrank.service.batch import Answer, RequestBatch, Setup
from feedrank.service.options import Options
from feedrank.service.warm_up import compile_kernels
from feedrank.state.catalogue.cache import ItemCache, TooManyItems
from feedrank.state.catalogue.counts import count_events
from feedrank.state.catalogue.items import known_ids, update_items
from feedrank.state.keys import Keys, with_keys
from feedrank.state.pacing.awaited import count_seen
from feedrank.state.pacing.loss_prices import LossPrices
from feedrank.state.pacing.pacer import Pacer
from feedrank.state.store import Store
from feedrank.state.users.events import EventBatch
from feedrank.state.users.users import Users

# Finding a batch's items takes memory for each candidate.
_CANDIDATES_AT_ONCE = 250_000
# A user's history is archived only between batches, and each of their requests reads all that is not.
_REQUESTS_AT_ONCE = 256


class Service:
    """Each call takes a batch, may raise StoreUnavailable, and is safe to repeat. For one thread.

    `rules` may be a Rulebook, which holds the plans. A `cache` is used if it holds the fields that they read.
    """

    def __init__(
        self,
        store: Store,
        rules: Rules | Rulebook,
        options: Options | None = None,
        clock: Callable[[], float] = time.time,
        cache: ItemCache | None = None,
    ) -> None:
        self.store, self.options, self._clock = store, options or Options(), clock
        self.keys = Keys(self.options.namespace)
        self.users = Users(store, self.keys, self.options.retention)
        self.pacer, self._loss_prices = Pacer(store, self.keys), LossPrices()
        self._setup = self._set_up(rules if isinstance(rules, Rulebook) else Rulebook(rules), cache)

    @property
    def rules(self) -> Rules:
        return self._setup.rulebook.rules

    @property
    def rulebook(self) -> Rulebook:
        return self._setup.rulebook

    @property
    def cache(self) -> ItemCache:
        return self._setup.cache

    def warm_up(self) -> None:
        """Compile or load every kernel that the rules need, so that no request waits for one."""
        compile_kernels(self._setup.rulebook.methods)

    def use_rules(self, rules: Rules) -> None:
        """Switch once the new rules are ready to serve. Another thread may call this during a batch."""
        rulebook = Rulebook(rules)
        compile_kernels(rulebook.methods)
        self._setup = self._set_up(rulebook, self.cache)

    def use_store(self, store: Store) -> None:
        """For a wrapper around the same data. The cache starts afresh."""
        self.store, self.users = store, Users(store, self.keys, self.options.retention)
        self.pacer.store = store
        self._setup = self._set_up(self._setup.rulebook, None)

    def rerank(self, requests: Sequence[Request], plan: Plan | None = None) -> list[Answer | BadInput]:
        """Each request sees what the earlier ones recorded. A slate is stored before it is returned."""
        clock = self._present(request.history_time for request in requests)
        if self.options.intents:
            requests = list(map(self.with_intents, requests))
        return [each for part in _parts(requests) for each in self._answers(part, clock, plan)]

    def preview(self, request: Request, plan: Plan | None = None) -> Result | None:
        """What the request would get now, under `plan` or else its own. None if it would be refused."""
        (answer,) = RequestBatch(
            self._setup, [self.with_intents(request)], self._present([request.history_time]), plan
        ).previews()
        return None if isinstance(answer, BadInput) else answer.result

    def rerank_degraded(self, requests: Sequence[Request]) -> list[Answer | BadInput]:
        """For when the store is away. Mutes, history and recent item changes are unknown; slates say so."""
        return RequestBatch(
            self._setup, list(map(self.with_intents, requests)), self._clock()
        ).degraded_answers()

    def with_intents(self, request: Request) -> Request:
        """The request as it is served: with its query's intents, unless it brings its own."""
        if not (self.options.intents and request.query) or request.intents:
            return request
        return replace(request, intents=self.options.intents(request.query))

    def apply_events(self, events: Sequence[Event], counts_items: bool = True) -> list[BadInput | None]:
        """To their users, and then to the items' counts. No event that could be decoded is refused."""
        keyed, clock = with_keys(events), self._present(event.time for event in events)
        batch = EventBatch(self.users, keyed, self._setup.rulebook, clock)
        erased = batch.apply()
        if batch.seen:
            count_seen(self.store, self.keys, chain.from_iterable(batch.seen.values()))
        if counts_items:
            counted = [
                each for at, each in enumerate(keyed) if each.event.effect.counts_as and at not in erased
            ]
            count_events(self.store, self.keys, counted, self.options.retention.history)
        return [None] * len(events)

    def apply_items(self, updates: Sequence[ItemUpdate]) -> list[BadInput | None]:
        remnant_seconds = None if self.options.keeps_expired_items else self.options.retention.history
        return update_items(self.store, self.keys, updates, self._clock(), remnant_seconds)

    def tend_goals(self, seconds_since_request: float) -> None:
        """If this is called about twice a second, between batches, requests need not sync."""
        self.pacer.tend(self._setup.rulebook.paces, seconds_since_request)

    def known_items(self, ids: Sequence[str]) -> set[str]:
        return known_ids(self.store, self.keys, ids)

    def _answers(self, part: Sequence[Request], clock: float, plan: Plan | None) -> list[Answer | BadInput]:
        try:
            return RequestBatch(self._setup, part, clock, plan).answers()
        except TooManyItems:
            half = len(part) // 2
        return self._answers(part[:half], clock, plan) + self._answers(part[half:], clock, plan)

    def _present(self, receipts: Iterable[float]) -> float:
        """No earlier than the messages were received, which a replay may set in the future."""
        return max(self._clock(), max(receipts, default=0.0))

    def _set_up(self, rulebook: Rulebook, cache: ItemCache | None) -> Setup:
        if cache is None or (cache.table.fields, cache.with_counts) != (rulebook.fields, rulebook.explores):
            most_bytes = self.options.cache_bytes
            cache = ItemCache(self.store, self.keys, rulebook.fields, rulebook.explores, most_bytes)
        return Setup(self.users, rulebook, cache, self.options, self.pacer, self._loss_prices)


def _parts(requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
    """A user who signs in starts a new part, so as to find what the visitor's requests have recorded."""
    first = candidates = 0
    owners: set[str] = set()
    for index, request in enumerate(requests):
        if (
            candidates >= _CANDIDATES_AT_ONCE
            or index - first == _REQUESTS_AT_ONCE
            or request.visitor in owners
        ):
            yield requests[first:index]
            first, candidates, owners = index, 0, set()
        candidates += len(request.candidates.keys)
        owners.add(request.owner or "")
    if requests:
        yield requests[first:]
