"""Who gets shown, and how two sides' slates differ."""

import heapq
from collections import Counter
from collections.abc import Collection

import numpy as np

from feedrank.lab.metrics import formulas
from feedrank.lab.metrics.intervals import Estimate
from feedrank.lab.replay.measured import MeasuredSlate
from feedrank.lab.report.findings import Card, ChangedSlate, Changes, Mover

LABELS = {"catalogue_coverage": "catalogue coverage", "creator_gini": "creator Gini"}
_MOVERS, _EXAMPLES = 5, 5


class Exposure:
    """Counts slate positions."""

    def __init__(self) -> None:
        self.creators, self.topics, self._catalogued = Counter[str](), Counter[str](), set[str]()

    def add(self, shown: MeasuredSlate) -> None:
        self.creators.update(creator for item in shown.items for creator in item.creators)
        self.topics.update(topic for item in shown.items for topic in item.topics)
        self._catalogued.update(item.id for item in shown.items if item.is_catalogued)

    def measures(self, catalogue_size: int, creators: Collection[str]) -> dict[str, Estimate]:
        """Without intervals: a resample repeats users, so it looks more concentrated than the whole."""
        coverage = len(self._catalogued) / catalogue_size if catalogue_size else None
        values = zip(LABELS, (coverage, formulas.gini(self._amounts(creators))), strict=True)
        return {name: Estimate(value) for name, value in values if value is not None}

    def curve(self, creators: Collection[str]) -> list[float]:
        if not self.creators:
            return []
        shares = formulas.lorenz_curve(self._amounts(creators))
        return list(np.interp(np.linspace(0, 1, 101), np.linspace(0, 1, len(shares)), shares).tolist())

    def _amounts(self, creators: Collection[str]) -> list[int]:
        return [self.creators[creator] for creator in creators]


class SlateChanges:
    def __init__(self) -> None:
        self._changed = self._only_reordered = 0
        self._examples: list[tuple[int, int, int, ChangedSlate]] = []

    def add(self, before: MeasuredSlate, after: MeasuredSlate) -> None:
        if before.ids == after.ids:
            return
        swapped = len(set(before.ids) ^ set(after.ids))
        moved = sum(old != new for old, new in zip(before.ids, after.ids, strict=False))
        self._changed, self._only_reordered = self._changed + 1, self._only_reordered + (not swapped)
        example = ChangedSlate(str(after.slate.request_id), _cards(before), _cards(after))
        self._examples = heapq.nlargest(
            _EXAMPLES, [*self._examples, (swapped, moved, -self._changed, example)]
        )

    def summary(self, before: Exposure, after: Exposure) -> Changes:
        return Changes(
            self._changed,
            self._only_reordered,
            _movers(before.creators, after.creators),
            _movers(before.topics, after.topics),
            [example for *_, example in self._examples],
        )


def _cards(shown: MeasuredSlate) -> list[Card]:
    pairs = zip(shown.slate.items, shown.items, strict=False)  # the slate goes on past the cutoff
    return [Card(str(each.id), item.title, item.creators, each.reason) for each, item in pairs]


def _movers(before: Counter[str], after: Counter[str]) -> list[Mover]:
    winners, losers = (after - before).most_common(_MOVERS), (before - after).most_common(_MOVERS)
    return [Mover(name, before[name], after[name]) for name, _ in (*winners, *reversed(losers))]
