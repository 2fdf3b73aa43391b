"""One request as the measures see it. What is costly is worked out once, and only if asked for."""

import math
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from feedrank.engine.facts import latest
from feedrank.engine.history import CLICKED, History
from feedrank.engine.intents import CLICK_HALF_LIFE, CLICKS_TO_LEARN_FROM
from feedrank.engine.rerank import Result
from feedrank.engine.scaling import scale_group
from feedrank.lab import metrics
from feedrank.lab.catalogue import Item
from feedrank.lab.lookup import grades_in
from feedrank.lab.traffic import Traffic
from feedrank.messages import Request, Slate
from feedrank.messages.keys import id_key
from feedrank.messages.values import fold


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


class Shown(NamedTuple):
    """A slate with its items looked up."""

    slate: Slate
    size: int  # as asked for, so that a short slate loses relevance
    ids: list[str]
    items: list[Item]
    repeats: int


class Situation:
    ranker: Shown

    def __init__(self, request: Request, traffic: Traffic, history: History, popularity: Popularity) -> None:
        self.request, self.popularity, self._traffic, self._history = request, popularity, traffic, history
        self.candidates = traffic.catalogue.items_of(request.candidates)
        self.grades = grades_in(traffic.truth.about(request)) if traffic.truth else {}
        self._ideals: dict[int, float] = {}

    def look_up(self, slate: Slate, size: int, repeats: int = 0) -> Shown:
        items = [
            self.candidates[each.source_rank - 1] if each.source_rank else self._catalogued(str(each.id))
            for each in slate.items
        ]
        return Shown(slate, size, [str(each.id) for each in slate.items], items, repeats)

    def served(self, result: Result) -> Shown:
        field, pool, picks, *_ = result.workings
        facts = field.facts[field.eligible[picks["candidate"]]]
        repeats = np.count_nonzero(facts["served_at"] | facts["seen_at"])
        return self.look_up(result.slate, pool.size, int(repeats))

    def score_gain(self, shown: Shown) -> float:
        """DCG with the ranker's scores as gains, scaled as by `scores: ratio`. A pinned outsider has none."""
        return metrics.dcg(self._scaled[e.source_rank - 1] if e.source_rank else 0 for e in shown.slate.items)

    def alpha_ndcg(self, shown: Shown) -> float | None:
        if shown.size not in self._ideals:
            self._ideals[shown.size] = metrics.ideal_alpha_dcg(self._aspects, shown.size)
        ideal = self._ideals[shown.size]
        return metrics.alpha_dcg(shown.ids, self._aspects) / ideal if ideal else None

    @cached_property
    def wanted_topics(self) -> set[str]:
        return set(self.intents) if self.request.intents else {t for i in self.candidates for t in i.topics}

    @cached_property
    def intents(self) -> dict[str, float]:
        """As the engine has them: the request's, else the user's clicks, with the candidates as one more."""
        if self.request.intents:
            return metrics.topic_shares(({fold(str(t)): 1}, w) for t, w in self.request.intents.items())
        keys, times = latest(self._history.entries, CLICKED, self._history.oldest, CLICKS_TO_LEARN_FROM)
        clicked = [self._traffic.catalogue.item(key).topics for key in keys.tolist()]
        weights = np.exp2(-np.maximum(0, self.request.now - times) / CLICK_HALF_LIFE).tolist()
        offered = metrics.topic_shares((item.topics, 1) for item in self.candidates)
        return metrics.topic_shares([(offered, 1), *zip(clicked, weights, strict=True)])

    @cached_property
    def _aspects(self) -> metrics.Aspects:
        """The topics of the relevant items. Without truth, every candidate counts as relevant."""
        offered = {item.id: item.topics for item in self.candidates if item.topics}
        if not self._traffic.truth:
            return offered
        return {item: offered.get(item) or self._catalogued(item).topics for item in self.grades}

    @cached_property
    def _scaled(self) -> list[float]:
        scores = self.request.candidates.scores
        is_usable, gains = np.isfinite(scores), np.zeros(len(scores))
        scale_group(usable := scores[is_usable], False, False, False)
        gains[is_usable] = np.maximum(0, usable)  # a mask is worth nothing
        return list(gains.tolist())

    def _catalogued(self, item: str) -> Item:
        return self._traffic.catalogue.item(id_key(item))
