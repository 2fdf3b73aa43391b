"""Searches for the settings that give the most diversity within a relevance budget."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feedrank.lab.metrics.measures import MEASURES
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.lab.report.findings import Point, Settings
from feedrank.lab.tuning.budget import best_within, falling_fit
from feedrank.lab.tuning.editing import METHOD, STRENGTH, WINDOW
from feedrank.lab.tuning.frontier import Sweep, grid
from feedrank.selection.methods import METHODS, spec_of

_COARSE, _FINALISTS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0), 3  # DPP does most of its changing past 0.8
_WINDOWS, _PENALTIES = (None, 3, 5, 10, 20), (0.0, 0.2, 0.5, 0.8)
_NOVELTY_TERMS = ("served", "seen", "similar", "creator")
_NOISE = 0.05  # nDCG wavers, so a method is not given up until it is this far past the budget
_WORTHWHILE = 0.005  # for a smaller share of the goal, the operator's window and novelty are left alone

type Curve = list[Point]  # settings that differ only in strength, which rises


class Goal(NamedTuple):
    measure: str = "least_distance"
    max_loss: float = 0.01
    against_rules: bool = False  # whether the loss counts from the current rules or from the ranker's order
    methods: Sequence[str] = ()


class Search:
    """Each step is one pass over the traffic."""

    def __init__(self, sweep: Sweep, goal: Goal) -> None:
        self._sweep, self._goal, self._policy = sweep, goal, sweep.base.rules.resolve()
        self.tried: list[Point] = []
        self.current: Point | None = None

    def run(self) -> Point:
        """Raises CannotMeasure."""
        self._try_methods()
        plain = self._leader()
        self._try_window_and_novelty(plain or max(self.tried, key=lambda point: point.relevance))
        best = self._leader()
        if best is None:
            raise CannotMeasure(
                f"no setting loses {self._goal.max_loss:.1%} of the relevance or less; the smallest loss is "
                f"{1 - max(point.relevance for point in self.tried) / self._baseline:.1%}. "
                "Raise --max-loss, or count it from today's rules with --against rules"
            )
        is_plain_as_good = plain and self._merit(best) - self._merit(plain) <= _WORTHWHILE * plain.diversity
        return plain if plain and is_plain_as_good else best

    def _try_methods(self) -> None:
        own = [self._policy.diversity.method] if self._policy.diversity else []
        usual = (method for method in METHODS if spec_of(method).is_tuned_by_default)
        methods = self._goal.methods or [m for m in dict.fromkeys((*usual, *own)) if m != "none"]
        self._try([{}, *grid(methods, _COARSE)], "methods")
        self.current = next((point for point in self.tried if not point.settings), None)
        self._try((each for curve in self._finalists() for each in self._across_budget(curve)), "strengths")
        bests = filter(None, map(self._best_on, self._finalists()))
        self._try((each for best in bests for each in _around(best, range(1, 5))), "finer strengths")

    def _try_window_and_novelty(self, leader: Point) -> None:
        """A change that raises the repeat rate is dropped: it would buy diversity with the feed's health."""
        points = self._try(self._neighbours(leader), "window and novelty")
        self.tried = [p for p in self.tried if p not in points or p.repeat_rate <= leader.repeat_rate]
        if roomier := [p for p in points if p in self.tried and p.relevance > leader.relevance]:
            self._try(_around(max(roomier, key=lambda p: p.relevance), range(-4, 9, 2)), "strength again")

    def _try(self, settings: Iterable[Settings], what: str) -> list[Point]:
        known = [point.settings for point in self.tried]
        untried = [each for each in settings if each not in known]
        points = self._sweep.run(untried, f"tuning: {what}") if untried else []
        self.tried += points
        return points

    @property
    def _baseline(self) -> float:
        return self.current.relevance if self._goal.against_rules and self.current else 1.0

    @property
    def _least(self) -> float:
        return self._baseline * (1 - self._goal.max_loss)

    def _merit(self, point: Point) -> float:
        return MEASURES[self._goal.measure].sign * point.diversity

    def _curves(self) -> list[Curve]:
        curves = defaultdict(list)
        for point in sorted(self.tried, key=_strength):
            curves[frozenset((point.settings | {STRENGTH: None}).items())].append(point)
        return list(curves.values())

    def _leader(self) -> Point | None:
        return max(filter(None, map(self._best_on, self._curves())), key=self._merit, default=None)

    def _best_on(self, curve: Curve) -> Point | None:
        at = best_within([point.relevance for point in curve], list(map(self._merit, curve)), self._least)
        return None if at is None else curve[at]

    def _finalists(self) -> list[Curve]:
        def promise(curve: Curve) -> float:
            losses = [-relevance for relevance in falling_fit([point.relevance for point in curve])]
            merits = np.maximum.accumulate(list(map(self._merit, curve)))
            return float(np.interp(_NOISE - self._least, losses, merits))

        return sorted((c for c in self._curves() if len(c) > 1), key=promise, reverse=True)[:_FINALISTS]

    def _across_budget(self, curve: Curve) -> list[Settings]:
        first = self._best_on(curve) or curve[0]
        beyond = (p for p in curve[curve.index(first) + 1 :] if p.relevance < self._least - _NOISE)
        return _around(
            first, range(5, round(100 * (_strength(next(beyond, curve[-1])) - _strength(first))), 5)
        )

    def _neighbours(self, leader: Point) -> Iterator[Settings]:
        diversity, novelty = self._policy.diversity, self._policy.novelty
        for window in _WINDOWS if leader.settings else ():
            if window != (diversity and diversity.window):
                yield leader.settings | {WINDOW: window}
        for name in _NOVELTY_TERMS:
            term = getattr(novelty, name, None)
            for penalty in _PENALTIES:
                if penalty != (term.penalty if term else 0):
                    yield leader.settings | {f"novelty.{name}.penalty": penalty}


def _strength(point: Point) -> float:
    return float(point.settings.get(STRENGTH) or 0)


def _around(point: Point, hundredths: range) -> list[Settings]:
    strengths = (round(_strength(point) + step / 100, 2) for step in hundredths if METHOD in point.settings)
    return [point.settings | {STRENGTH: strength} for strength in strengths if 0 <= strength <= 1]
