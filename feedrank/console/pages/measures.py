"""Relevance, diversity and exposure, summed over a review's replay with the lab's formulas."""

from collections import Counter
from statistics import fmean
from typing import Any

import msgspec

from feedrank.console.sources.catalogue import Catalogue
from feedrank.engine.rerank import Result
from feedrank.engine.scoring.scaling import scaled_by_ratio
from feedrank.jit import Array
from feedrank.lab.metrics import formulas
from feedrank.messages import Request, Slate
from feedrank.ops.review.census import texts_at
from feedrank.ops.review.live_data import Fields
from feedrank.ops.rule_effects import Trial
from feedrank.ops.vectors import usable_vector

_MOST_CREATORS = 8


class _Side:
    def __init__(self) -> None:
        self.gain = 0.0
        self.distances, self.creators, self.topics = list[float](), list[int](), list[int]()
        self.exposure = Counter[str]()

    def add(self, gain: float, items: list[Fields]) -> None:
        self.gain += gain
        creators = [name for each in items for name in texts_at(each, "creator")]
        self.exposure.update(creators)
        self.creators.append(len(set(creators)))
        self.topics.append(len({name for each in items for name in texts_at(each, "topics")}))
        vectors = [vector for each in items if (vector := usable_vector(each.get("embedding"))) is not None]
        lengths = list(map(len, vectors))
        commonest = max(lengths, key=lengths.count, default=0)
        if distances := formulas.pairwise_distances([each for each in vectors if len(each) == commonest]):
            self.distances.append(distances[0])

    def figures(self, best: float) -> dict[str, float | None]:
        return {
            "relevance": self.gain / best if best else None,
            "distance": fmean(self.distances) if self.distances else None,
            "creators": fmean(self.creators) if any(self.creators) else None,
            "topics": fmean(self.topics) if any(self.topics) else None,
        }


class Measures:
    """Relevance is the lab's `score retained`: the DCG of the ranker's scores, out of its own order's."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._old, self._new = catalogue, _Side(), _Side()
        self._best, self._costs = 0.0, dict[str, float]()

    def compared(
        self, request: Request, old: Result | None, new: Result | None, ranker: Result | None
    ) -> None:
        scaled = scaled_by_ratio(request.candidates.scores)
        self._best += _gain(ranker.slate, scaled) if ranker else 0
        for side, result in ((self._old, old), (self._new, new)):
            if result:
                side.add(_gain(result.slate, scaled), self._items(request, result.slate))

    def probed(self, trial: Trial) -> None:
        scaled = scaled_by_ratio(trial.request.candidates.scores)
        for name, outcome in trial.rules.items():
            cost = _gain(outcome.without, scaled) - _gain(trial.slate, scaled)
            self._costs[name.casefold()] = self._costs.get(name.casefold(), 0.0) + cost

    def cost_of(self, rule: str) -> float | None:
        """The relevance that slates would gain without it."""
        return self._costs.get(rule.casefold(), 0.0) / self._best if self._best else None

    def summary(self) -> dict[str, Any]:
        old, new = self._old.exposure, self._new.exposure

        def rows(changes: Counter[str]) -> list[dict[str, Any]]:
            return [
                {"creator": name, "live": old[name], "draft": new[name]}
                for name, _ in changes.most_common(_MOST_CREATORS)
            ]

        return {
            "live": self._old.figures(self._best),
            "draft": self._new.figures(self._best),
            "winners": rows(new - old),
            "losers": rows(old - new),
        }

    def _items(self, request: Request, slate: Slate) -> list[Fields]:
        items = self._catalogue.fields_of([str(each.id) for each in slate.items])
        for fields, item in zip(items, slate.items, strict=True):
            sent = (
                msgspec.msgpack.decode(request.candidates.map_of(item.source_rank - 1))
                if item.source_rank
                else {}
            )
            fields.update((name, value) for name, value in sent.items() if value is not None)
        return items


def _gain(slate: Slate, scaled: Array) -> float:
    return formulas.dcg(scaled.item(each.source_rank - 1) if each.source_rank else 0 for each in slate.items)
