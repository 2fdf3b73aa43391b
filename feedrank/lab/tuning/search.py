"""Searches for the settings that give the most diversity within a relevance budget."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feedrank.lab.metrics.intervals import FEWEST_USERS, estimate, jackknife
from feedrank.lab.metrics.measures import MEASURES
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.lab.report.findings import Settings
from feedrank.lab.tuning.bounds import loss_bounds
from feedrank.lab.tuning.budget import best_within
from feedrank.lab.tuning.editing import MAX_LOSS, METHOD, STRENGTH
from feedrank.lab.tuning.frontier import grid
from feedrank.lab.tuning.sweep import SCORE, RunTrials, Trial
from feedrank.rules.model.blocks import LARGEST_LOSS
from feedrank.selection.methods import METHODS, spec_of

_COARSE = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0)  # DPP does most of its changing past 0.8
_FINE_STEP, _FINALISTS = 0.025, 3
_SHARES_OF_BUDGET = (0.25, 0.5, 0.75, 1.0)  # tried as max_loss
_PENALTIES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


class Goal(NamedTuple):
    measure: str = "least_distance"
    max_loss: float = 0.01
    against_rules: bool = False  # whether the loss counts from the current rules or from the ranker's order
    methods: Sequence[str] = ()
    surface: str | None = None


class Bounded(NamedTuple):
    trial: Trial
    loss: float  # at most


type Curve = list[Bounded]  # settings that differ in one number, which rises


class Search:
    """It takes one or two passes over the traffic."""

    ranker: Trial

    def __init__(self, run_trials: RunTrials, goal: Goal, relevance: str, own_method: str = "none") -> None:
        self._run_trials, self._goal, self._relevance = run_trials, goal, relevance
        usual = (method for method in METHODS if spec_of(method).is_tuned_by_default)
        self._methods = goal.methods or [m for m in dict.fromkeys((*usual, own_method)) if m != "none"]
        self.tried: list[Trial] = []  # the first is the rules as they are

    def run(self) -> Bounded:
        """Raises CannotMeasure."""
        tunes_novelty = self._goal.measure == "repeat_rate"
        penalties: list[Settings] = [
            {f"novelty.{t}.penalty": p} for t in ("served", "seen") for p in _PENALTIES
        ]
        self._try([{}, *(penalties if tunes_novelty else grid(self._methods, _COARSE))], "coarse")
        if (users := np.count_nonzero(self.ranker.sums[self._relevance][:, 1])) < FEWEST_USERS:
            raise too_few_users(int(users))
        if not tunes_novelty:
            finalists = sorted(self._curves()[1:], key=self._promise, reverse=True)[:_FINALISTS]
            self._try((each for curve in finalists for each in self._refinements(curve)), "fine")
        return self._choice()

    def _choice(self) -> Bounded:
        curves, budget = self._curves(), self._goal.max_loss
        best = max(
            filter(None, map(self._best_on, curves)), key=lambda each: self._merit(each.trial), default=None
        )
        if best is None:
            least = min(each.loss for curve in curves for each in curve)
            raise CannotMeasure(
                f"no setting can be shown to lose {budget:.1%} of the relevance or less: the safest may lose "
                f"{least:.1%}. Record more users, raise --max-loss, "
                "or count it from today's rules with --against rules"
            )
        if self._best_on(curves[0]) and not self._beats_current(best.trial):
            raise CannotMeasure(
                f"no setting can be shown to improve {MEASURES[self._goal.measure].label} "
                f"on today's rules and lose {budget:.1%} of the relevance or less. "
                "Keep them, record more users, or raise --max-loss"
            )
        return best

    def _try(self, settings: Iterable[Settings], what: str) -> None:
        known = [trial.settings for trial in self.tried]
        if untried := [each for each in settings if each not in known]:
            self.ranker, trials = self._run_trials(untried, f"tuning: {what}")
            self.tried += trials

    @property
    def _baseline(self) -> Trial:
        return self.tried[0] if self._goal.against_rules else self.ranker

    def _merit(self, trial: Trial) -> float:
        return MEASURES[self._goal.measure].sign * trial.value(self._goal.measure)

    def _beats_current(self, trial: Trial) -> bool:
        measure = self._goal.measure
        own, current = jackknife(trial.sums[measure], self.tried[0].sums[measure])
        gain = estimate(MEASURES[measure].sign * (own - current))
        return gain is not None and (gain.value if gain.low is None else gain.low) > 1e-9

    def _curves(self) -> list[Curve]:
        """The first holds the rules as they are."""
        families, curves = defaultdict(list), defaultdict(list)
        for trial in self.tried[1:]:
            families[trial.settings.get(METHOD) or next(iter(trial.settings))].append(trial)
        current = []
        for family in families.values() or [[]]:
            own, *bounds = loss_bounds(
                [self.tried[0], *family], self._baseline, self._relevance, len(self.tried)
            )
            current.append(own)
            for each in map(Bounded, family, bounds, strict=True):
                curves[each.trial.settings.get(METHOD), *each.trial.settings].append(each)
        return [[Bounded(self.tried[0], max(current))], *(sorted(c, key=_number) for c in curves.values())]

    def _best_on(self, curve: Curve) -> Bounded | None:
        merits = [self._merit(each.trial) for each in curve]
        at = best_within([1 - each.loss for each in curve], merits, 1 - self._goal.max_loss)
        return None if at is None else curve[at]

    def _promise(self, curve: Curve) -> float:
        """What the goal might reach where the curve crosses the budget."""
        losses = np.maximum.accumulate([each.loss for each in curve])
        merits = np.maximum.accumulate([self._merit(each.trial) for each in curve])
        return float(np.interp(self._goal.max_loss, losses, merits))

    def _refinements(self, curve: Curve) -> Iterator[Settings]:
        start = self._best_on(curve) or curve[0]
        method, least = start.trial.settings[METHOD], _number(start)
        most = next((strength for strength in map(_number, curve) if strength > least), least)
        for step in range(1, round((most - least) / _FINE_STEP)):
            yield {METHOD: method, STRENGTH: round(least + step * _FINE_STEP, 3)}
        # What today's diversity costs is there to be spent again, if the loss counts from today's rules.
        spent = max(0.0, curve[0].trial.value(SCORE) - self._baseline.value(SCORE))
        budget = min(LARGEST_LOSS, self._goal.max_loss + spent)
        for percent in dict.fromkeys(round(100 * budget * share, 2) for share in _SHARES_OF_BUDGET):
            if percent:
                yield {METHOD: method, STRENGTH: None, MAX_LOSS: f"{percent:g}%"}


def too_few_users(found: int) -> CannotMeasure:
    return CannotMeasure(
        f"too few users to support a choice: it takes {FEWEST_USERS} to choose on "
        f"and as many to check it on, and one half has {found}"
    )


def _number(each: Bounded) -> float:
    """The strength, the max_loss or the penalty, which comes last in the settings."""
    return float(str([*each.trial.settings.values()][-1]).removesuffix("%"))
