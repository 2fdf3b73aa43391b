"""Tries many settings in one pass, and keeps each user's relevance, diversity and repeats under each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from feedrank.lab.metrics.intervals import Floats, Means
from feedrank.lab.metrics.measures import MEASURES, read
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import CannotMeasure, Traffic
from feedrank.lab.report.findings import Point, Settings
from feedrank.messages import Request
from feedrank.rules import Rules

SCORE = "score_retained"


class Trial(NamedTuple):
    """The ranker's order has no settings, and nor have the rules as they are."""

    settings: Settings
    sums: dict[str, Floats]  # by measure: each user's (amount, out of)

    def value(self, measure: str) -> float:
        amount, out_of = self.sums[measure].sum(axis=0)
        return float(amount / out_of) if out_of else 0.0

    def point(self, ranker: Trial, relevance: str, diversity: str) -> Point:
        kept = self.value(relevance) / ranker.value(relevance)
        return Point(self.settings, kept, self.value(diversity), self.value("repeat_rate"))


# Takes the settings, and a name for the progress bar. Returns the ranker's trial, and those of the settings.
type RunTrials = Callable[[Sequence[Settings], str], tuple[Trial, list[Trial]]]


def relevance_measure(traffic: Traffic) -> str:
    return "ndcg" if traffic.truth else SCORE


@dataclass
class Sweep:
    """`rules_for` gives None for settings that do not fit the file. `requests` is set by `run`."""

    traffic: Traffic
    rules_for: Callable[[Settings], Rules | None]
    diversity: str
    includes: Callable[[Request], bool] = lambda _: True
    requests: int = 0

    def run(self, settings: Sequence[Settings], what: str) -> tuple[Trial, list[Trial]]:
        """Raises CannotMeasure."""
        valid = [(each, rules) for each in settings if (rules := self.rules_for(each))]
        unchanged = self.rules_for({})
        assert unchanged is not None
        paired, means, self.requests = PairedReplay(self.traffic, unchanged), Means(), 0
        for _, rules in valid:
            paired.add(rules)
        names = {relevance_measure(self.traffic), SCORE, self.diversity, "repeat_rate"}
        for owner, readings in paired.run(
            what, lambda at, slates: (at.request.owner, read([at.ranker, *slates], at, names)), self.includes
        ):
            self.requests += 1
            means.turn_to(owner)
            means.add_all(readings)
        self._check(means)
        ranker, *trials = (
            Trial(each, {name: means.sums((side, name)) for name in names})
            for side, each in enumerate([{}, *(each for each, _ in valid)])
        )
        return ranker, trials

    def _check(self, means: Means) -> None:
        if not self.requests:
            raise CannotMeasure(f"{self.traffic.files.requests}: no request is left to measure")
        if not means.value((0, relevance_measure(self.traffic))):
            raise CannotMeasure("the ranker's order shows nothing relevant, so there is no loss to measure")
        if means.value((0, self.diversity)) is None:
            goal = MEASURES[self.diversity]
            raise CannotMeasure(f"{goal.label} needs {goal.needs}: see --items and --goal")
