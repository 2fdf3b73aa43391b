"""Tries many settings in one pass, and measures just relevance, one kind of diversity and repeats."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from feedrank.lab.metrics.intervals import Means
from feedrank.lab.metrics.measures import MEASURES, RANKER, record
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import CannotMeasure, Traffic
from feedrank.lab.report.findings import Frontier, Point, Report, Settings, Side
from feedrank.lab.tuning.editing import METHOD, STRENGTH, RulesText
from feedrank.messages import Request
from feedrank.rules import Rules, RulesError

_DRAWN_METHODS = ("mmr", "dpp", "threshold")
_DRAWN_STRENGTHS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)


def relevance_measure(traffic: Traffic) -> str:
    return "ndcg" if traffic.truth else "score_retained"


def grid(methods: Iterable[str], strengths: Sequence[float]) -> list[Settings]:
    return [{METHOD: method, STRENGTH: strength} for method in methods for strength in strengths]


@dataclass
class Sweep:
    """Each point's relevance is a share of the ranker's. `ranker` and `requests` are set by `run`."""

    traffic: Traffic
    base: RulesText
    diversity: str
    includes: Callable[[Request], bool] = lambda _: True
    ranker: Point | None = None
    requests: int = 0

    def run(self, settings: Sequence[Settings], what: str) -> list[Point]:
        """Raises CannotMeasure."""
        variants, paired = list(self._valid(settings)), PairedReplay(self.traffic, self.base.rules)
        for _, rules in variants:
            paired.add(rules)
        means, self.requests = Means(), 0
        names = {relevance_measure(self.traffic), self.diversity, "repeat_rate"}
        for measured, slates in paired.run(what, self.includes):
            self.requests += 1
            for side, shown in ((RANKER, measured.ranker), *enumerate(slates)):
                record(means, side, shown, measured, names)
        self._check(means)
        self.ranker = self._point(means, RANKER, {})
        return list(filter(None, (self._point(means, side, each) for side, (each, _) in enumerate(variants))))

    def _valid(self, settings: Sequence[Settings]) -> Iterator[tuple[Settings, Rules]]:
        for each in settings:
            try:
                yield each, self.base.edited(each).rules
            except RulesError:  # such as a method that does not fit a key which a surface sets
                continue

    def _check(self, means: Means) -> None:
        if not self.requests:
            raise CannotMeasure(f"{self.traffic.files.requests}: no request is left to measure")
        if not means.value((RANKER, relevance_measure(self.traffic))):
            raise CannotMeasure("the ranker's order shows nothing relevant, so there is no loss to measure")
        if means.value((RANKER, self.diversity)) is None:
            field = "an `embedding`" if self.diversity in ("mean_distance", "least_distance") else "`topics`"
            raise CannotMeasure(
                f"{MEASURES[self.diversity].label} needs items with {field}: see --items and --goal"
            )

    def _point(self, means: Means, side: int | str, settings: Settings) -> Point | None:
        relevance = relevance_measure(self.traffic)
        kept, whole = means.value((side, relevance)), means.value((RANKER, relevance))
        diversity = means.value((side, self.diversity))
        if kept is None or not whole or diversity is None:
            return None
        return Point(settings, kept / whole, diversity, means.value((side, "repeat_rate")) or 0.0)


def frontier_around(traffic: Traffic, base: RulesText, report: Report) -> Frontier | None:
    """What `base` would give with other methods and strengths. None without a way to measure that."""
    relevance, ranker = relevance_measure(traffic), report.sides[0].measures
    diversity = next((name for name in ("least_distance", "aspect_coverage") if name in ranker), None)
    if diversity is None or relevance not in ranker or not ranker[relevance].value:
        return None

    def mark(side: Side) -> Point:
        values = [side.measures[name].value for name in (relevance, diversity, "repeat_rate")]
        return Point({}, values[0] / ranker[relevance].value, *values[1:])

    own = base.rules.resolve().diversity
    methods = [own.method] if own and own.method != "none" else []
    methods += _DRAWN_METHODS if diversity == "least_distance" else ("xquad", "coverage")
    points = Sweep(traffic, base, diversity).run(grid(dict.fromkeys(methods), _DRAWN_STRENGTHS), "frontier")
    marks = {side.name: mark(side) for side in report.sides if diversity in side.measures}
    return Frontier(relevance, diversity, points, marks)
