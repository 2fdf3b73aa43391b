"""One request as the measures see it. What is costly is worked out once, and only if asked for."""

import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from feedrank.engine.history import latest_seen
from feedrank.engine.rerank import Result
from feedrank.engine.scoring.intents import CLICKS_TO_LEARN_FROM, learn_intents
from feedrank.engine.scoring.scaling import scaled_by_ratio
from feedrank.jit import Array
from feedrank.lab.metrics import formulas
from feedrank.lab.replay.catalogue import Catalogue, Item, topic_name
from feedrank.lab.replay.traffic import Traffic
from feedrank.messages import Request, Slate
from feedrank.messages.keys import id_key
from feedrank.selection.pool import TopicWeights


class Popularity:
    """The impressions and clicks so far."""

    def __init__(self, catalogue_size: int) -> None:
        self._counts, self._total, self._catalogue_size = Counter[str](), 0, catalogue_size

    def count(self, item: str) -> None:
        self._counts[item] += 1
        self._total += 1

    def surprise(self, item: str) -> float | None:
        """In bits, with one count added to every item."""
        total = self._total + max(self._catalogue_size, len(self._counts))
        return math.log2(total / (self._counts[item] + 1)) if self._total else None


class MeasuredSlate(NamedTuple):
    """A slate with its items looked up."""

    slate: Slate
    size: int  # the cutoff, so that a short slate loses relevance. The lists end there
    ids: list[str]
    items: list[Item]
    repeats: list[bool]

    def cut_to(self, size: int) -> MeasuredSlate:
        return MeasuredSlate(self.slate, size, self.ids[:size], self.items[:size], self.repeats[:size])


class MeasuredRequest:
    ranker: MeasuredSlate

    def __init__(
        self,
        request: Request,
        traffic: Traffic,
        catalogue: Catalogue,
        history: tuple[Array, float],  # the user's recent entries, and the oldest time that counts
        popularity: Popularity,
        events_so_far: int,  # the user's impressions and clicks
    ) -> None:
        self.request, self.popularity, self._history = request, popularity, history
        self._catalogue, self._traffic, self.events_so_far = catalogue, traffic, events_so_far
        self.truth = traffic.truth_about(request)
        self._alpha_ndcg: dict[int, Callable[[list[str]], float | None]] = {}

    def served(self, result: Result, cutoff: int) -> MeasuredSlate:
        eligible, _, picks, *_ = result.details
        facts, listed = eligible.facts[eligible.indices[picks["candidate"]]], result.slate.items
        sources = [each.source_rank - 1 for each in listed if each.source_rank]
        ranked = iter(self._catalogue.items_of(self.request.candidates, sources))
        items = [next(ranked) if each.source_rank else self._catalogued(str(each.id)) for each in listed]
        repeats = ((facts["served_at"] | facts["seen_at"]) != 0).tolist()
        ids = [str(each.id) for each in listed]
        return MeasuredSlate(result.slate, cutoff, ids, items, repeats).cut_to(cutoff)

    def score_gain(self, shown: MeasuredSlate) -> float:
        """DCG with the ranker's scores as gains, scaled as by `scores: ratio`. A pinned outsider has none."""
        return formulas.dcg(
            self._scaled[e.source_rank - 1] if e.source_rank else 0 for e in shown.slate.items[: shown.size]
        )

    def alpha_ndcg(self, shown: MeasuredSlate) -> float | None:
        if shown.size not in self._alpha_ndcg:
            self._alpha_ndcg[shown.size] = formulas.alpha_ndcg(self._aspects, shown.size)
        return self._alpha_ndcg[shown.size](shown.ids)

    def aspect_coverage(self, shown: MeasuredSlate) -> float | None:
        if self._traffic.has_subtopics:
            covered = (self._aspects.get(item, ()) for item in shown.ids)
            return formulas.aspect_coverage(covered, set[str]().union(*self._aspects.values()))
        return formulas.aspect_coverage((item.topics for item in shown.items), self._wanted_topics)

    @cached_property
    def candidates(self) -> list[Item]:
        return self._catalogue.items_of(self.request.candidates, range(len(self.request.candidates.keys)))

    @cached_property
    def _wanted_topics(self) -> set[str]:
        if not any(item.topics for item in self.candidates):
            return set()
        return set(self.intents) if self.request.intents else {t for i in self.candidates for t in i.topics}

    @cached_property
    def intents(self) -> dict[str, float]:
        """The request's, else those that the engine would learn from the user's clicks."""
        if self.request.intents:
            return formulas.topic_shares(({topic_name(t): 1}, w) for t, w in self.request.intents.items())
        entries, oldest = self._history
        keys, times = latest_seen(entries, True, oldest, CLICKS_TO_LEARN_FROM)
        items, numbers = [*self.candidates, *self._catalogue.items(keys.tolist())], dict[str, int]()
        topics = TopicWeights(
            np.cumsum([0, *(len(item.topics) for item in items)], dtype=np.int32),
            np.array([numbers.setdefault(t, len(numbers)) for item in items for t in item.topics], np.int32),
            np.array([weight for item in items for weight in item.topics.values()], np.float64),
            np.zeros(len(numbers)),
        )
        learn_intents(topics, len(self.candidates), times, self.request.now)
        return formulas.topic_shares([(dict(zip(numbers, topics.intents.tolist(), strict=True)), 1)])

    @cached_property
    def _aspects(self) -> formulas.Aspects:
        """The truth's subtopics, else the relevant items' topics. Without truth, every candidate counts."""
        if self._traffic.has_subtopics:
            return self.truth.subtopics
        offered = {item.id: item.topics for item in self.candidates if item.topics}
        if not self._traffic.truth:
            return offered
        return {item: offered.get(item) or self._catalogued(item).topics for item in self.truth.grades}

    @cached_property
    def _scaled(self) -> list[float]:
        return list(scaled_by_ratio(self.request.candidates.scores).tolist())

    def _catalogued(self, item: str) -> Item:
        return self._catalogue.items([id_key(item)])[0]
