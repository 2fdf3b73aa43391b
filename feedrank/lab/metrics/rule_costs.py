"""What each rule costs in relevance: a slate against the one that the same history gives without the rule."""

from feedrank.lab.metrics.intervals import Means
from feedrank.lab.metrics.measures import record
from feedrank.lab.replay.measured import MeasuredRequest, MeasuredSlate
from feedrank.lab.report.findings import RuleCost
from feedrank.ops.rule_effects import RuleEffects, RuleProbe, Trial
from feedrank.rules import Rules

_COSTS = ("ndcg", "score_retained")


class RuleCosts:
    _latest: Trial

    def __init__(self, rules: Rules) -> None:
        self.probe, self._effects, self._means = RuleProbe(self._hold), RuleEffects(rules), Means()

    def add(self, measured: MeasuredRequest, shown: MeasuredSlate) -> None:
        """Counts the request that the probe served last, with `shown`."""
        self._effects.add(self._latest)
        self._means.turn_to(measured.request.owner)
        record(self._means, None, shown, measured, _COSTS)
        lifted = {name.casefold(): trial.without for name, trial in self._latest.rules.items() if trial.binds}
        for name in self._effects.by_rule:
            slate = lifted.get(name.casefold())
            without = measured.look_up(slate, shown.size) if slate else shown
            record(self._means, name, without, measured, _COSTS)

    def summary(self) -> list[RuleCost]:
        return [
            RuleCost(
                name,
                **vars(effect),
                cost={m: cost for m in _COSTS if (cost := self._means.difference((name, m), (None, m)))},
            )
            for name, effect in self._effects.by_rule.items()
        ]

    def _hold(self, trial: Trial) -> None:
        self._latest = trial
