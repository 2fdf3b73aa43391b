"""The ranker's order beside one or two sets of rules, by every measure."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from feedrank.lab.metrics.exposure import Exposure, SlateChanges
from feedrank.lab.metrics.intervals import Estimate, Means
from feedrank.lab.metrics.measures import MEASURES, RANKER, record
from feedrank.lab.metrics.rule_costs import RuleCosts
from feedrank.lab.replay.measured import MeasuredRequest, MeasuredSlate
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import CannotMeasure, Traffic
from feedrank.lab.report.findings import Report, Side
from feedrank.messages import Request
from feedrank.rules import Rules


class Named(NamedTuple):
    name: str
    rules: Rules


class Evaluation:
    """Side 0 is the ranker's order. The costs are those of the last side's rules. Raises CannotMeasure."""

    def __init__(
        self,
        traffic: Traffic,
        rule_sets: Sequence[Named],
        includes: Callable[[Request], bool] = lambda _: True,
    ) -> None:
        self._traffic, self._rule_sets, self.means = traffic, rule_sets, Means()
        self._exposures = [Exposure() for _ in range(len(rule_sets) + 1)]
        self._changes, self._costs = SlateChanges(), RuleCosts(rule_sets[-1].rules)
        self._creators: set[str] = set()
        self._requests = self._with_truth = 0
        paired = PairedReplay(traffic, rule_sets[0].rules)
        for _, rules in rule_sets[:-1]:
            paired.add(rules)
        paired.add(rule_sets[-1].rules, self._costs.probe.serve)
        for measured, slates in paired.run("measuring", includes):
            self._add(measured, [measured.ranker, *slates])
        if not self._requests:
            raise CannotMeasure(f"{traffic.files.requests}: no request is left to measure")

    def report(self) -> Report:
        last = len(self._rule_sets)
        sides = [self._side(0, RANKER, None)]
        sides += [self._side(n, name, rules.digest) for n, (name, rules) in enumerate(self._rule_sets, 1)]
        before, after = (side.measures for side in sides[-2:])
        differences = {
            name: self.means.difference((last, name), (last - 1, name))
            or Estimate(after[name].value - before[name].value)
            for name in after
            if name in before
        }
        changes = self._changes.summary(*self._exposures[-2:])
        counts = self._requests, self.means.users, self._with_truth
        return Report(*counts, sides, differences, changes, self._costs.summary())

    def _add(self, measured: MeasuredRequest, slates: list[MeasuredSlate]) -> None:
        self._requests, self._with_truth = self._requests + 1, self._with_truth + bool(measured.grades)
        self.means.turn_to(measured.request.owner)
        for side, shown in enumerate(slates):
            record(self.means, side, shown, measured, MEASURES)
            self._exposures[side].add(shown)
        self._creators.update(creator for item in measured.candidates for creator in item.creators)
        self._changes.add(*slates[-2:])
        self._costs.add(measured, slates[-1])

    def _side(self, side: int, name: str, version: str | None) -> Side:
        exposure = self._exposures[side]
        creators = self._creators.union(*(each.creators for each in self._exposures))
        measures = {measure: mean for measure in MEASURES if (mean := self.means.mean((side, measure)))}
        measures |= exposure.measures(self._traffic.item_count, creators)
        return Side(name, version, measures, exposure.curve(creators))
