"""What each rule costs in relevance: the whole replay, against the whole replay without that rule.

One slate without the rule, on the history that the rule made, would not do. Page 2 would gain the items that
the rule kept off page 1 as well as its own, and a pace would still be behind or ahead.
"""

from collections.abc import Callable
from itertools import batched

from feedrank.lab.metrics.intervals import Estimate, Means
from feedrank.lab.metrics.measures import read
from feedrank.lab.replay.altered import WithoutRule
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import Traffic
from feedrank.lab.report.findings import RuleCost
from feedrank.messages import Request
from feedrank.ops.rule_effects import RuleEffects, RuleProbe, RuleTrial, Trial
from feedrank.rules import Rules

_RULES_IN_A_PASS = 16  # each holds the state of all users

type Probed = tuple[dict[str, RuleTrial], set[str]]  # with the rules that have bound so far


class RuleCosts:
    """`probe` serves the requests in the main replay, which shows the rules that bind."""

    _latest: Trial

    def __init__(self, rules: Rules) -> None:
        self.probe, self._rules, self._effects = RuleProbe(self._hold), rules, RuleEffects(rules)
        self._binding = set[str]()  # also on a page that is not measured

    def probed(self) -> Probed:
        """Of the request that the probe served last, for `count` in whichever process sums up."""
        return self._latest.rules, set(self._binding)

    def count(self, probed: Probed) -> None:
        self._effects.add(probed[0])
        self._binding |= probed[1]

    def summary(
        self, traffic: Traffic, sized_by: Rules, includes: Callable[[Request], bool], names: list[str]
    ) -> list[RuleCost]:
        """Replays the traffic without each rule that binds. The others cost nothing."""
        costs = {rule: dict.fromkeys(names, Estimate(0.0)) for rule in self._effects.by_rule}
        binding = [rule for rule in costs if rule.casefold() in self._binding]
        for some in batched(binding, _RULES_IN_A_PASS, strict=False):
            paired, means = PairedReplay(traffic, sized_by), Means()
            for rules in (self._rules, *(WithoutRule(self._rules, rule) for rule in some)):
                paired.add(rules)
            for owner, readings in paired.run(
                "costing rules", lambda at, slates: (at.request.owner, read(slates, at, names)), includes
            ):
                means.turn_to(owner)
                means.add_all(readings)
            for side, rule in enumerate(some, 1):
                costs[rule] = {name: c for name in names if (c := means.difference((side, name), (0, name)))}
        effects = self._effects.by_rule
        return [RuleCost(rule, **vars(effects[rule]), cost=cost) for rule, cost in costs.items()]

    def _hold(self, trial: Trial) -> None:
        self._latest = trial
        self._binding.update(name.casefold() for name, outcome in trial.rules.items() if outcome.binds)
