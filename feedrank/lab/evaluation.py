"""The ranker's order beside one or two sets of rules, by every measure."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from feedrank.lab.metrics.exposure import Exposure, SlateChanges
from feedrank.lab.metrics.intervals import Estimate, Means
from feedrank.lab.metrics.measures import MEASURES, RANKER, Readings, read
from feedrank.lab.metrics.rule_costs import Probed, RuleCosts
from feedrank.lab.metrics.segments import Segments, harm, memberships_of
from feedrank.lab.replay.altered import ForEverybody
from feedrank.lab.replay.lookup import Truth
from feedrank.lab.replay.measured import MeasuredRequest, MeasuredSlate
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import CannotMeasure, Traffic
from feedrank.lab.report.caveats import Caveats
from feedrank.lab.report.findings import Contrast, Report, Side, VariantResult
from feedrank.messages import Request
from feedrank.rules import Rules
from feedrank.rules.experiments import shares_of

_SLIGHT_HARM = 0.0005  # it would be printed as 0


class Named(NamedTuple):
    name: str
    rules: Rules


class _Summary(NamedTuple):
    """What a report needs of one request."""

    owner: str | None
    truth: Truth
    sides: list[MeasuredSlate]
    readings: Readings
    memberships: list[tuple[str, str]]
    creators: set[str]  # of its candidates
    probed: Probed
    variants: list[tuple[Readings, bool]]  # with whether the variant changes the slate


class Evaluation:
    """Side 0 is the ranker's order. Costs and variants are those of the last rules. Raises CannotMeasure."""

    def __init__(
        self,
        traffic: Traffic,
        rule_sets: Sequence[Named],
        includes: Callable[[Request], bool] = lambda _: True,
    ) -> None:
        self._traffic, self._rule_sets, self._includes, self.means = traffic, rule_sets, includes, Means()
        self._last, rules = len(rule_sets), rule_sets[-1].rules
        self._exposures = [Exposure() for _ in range(self._last + 1)]
        self._changes, self._costs = SlateChanges(), RuleCosts(rules)
        self._segments, self._caveats = Segments(self._last - 1, self._last), Caveats(traffic, rule_sets)
        variants = rules.variants if rules.experiments else ()
        self._variants = {each.label: _Variant() for each in variants if each.changes.model_fields_set}
        self._creators, self._cutoffs = set[str](), set[int]()
        self._requests = self._with_truth = 0
        paired = PairedReplay(traffic, rule_sets[0].rules)
        for _, earlier in rule_sets[:-1]:
            paired.add(earlier)
        paired.add(rules, self._costs.probe.serve)
        for label in (None, *self._variants) if self._variants else ():
            paired.add(ForEverybody(rules, label))
        for summary in paired.run("measuring", self._summarise, includes):
            self._add(summary)
        if not self._requests:
            raise CannotMeasure(f"{traffic.files.requests}: no request is left to measure")

    def report(self) -> Report:
        sides = [self._side(0, RANKER, None)]
        sides += [self._side(n, name, rules.digest) for n, (name, rules) in enumerate(self._rule_sets, 1)]
        changes = self._changes.summary(*self._exposures[-2:])
        whole = _contrast(self.means, self._last - 1, self._last, changes.slates)
        before, after = (side.measures for side in sides[-2:])
        for name in [name for name in after if name in before and name not in MEASURES]:
            whole.differences[name] = Estimate(after[name].value - before[name].value)
        segments, shares = self._segments.summary(), shares_of(self._rule_sets[-1].rules.experiments)
        costed: list[str] = [name for name in ("ndcg", "score_retained") if name in after]
        return Report(
            **vars(whole),
            requests=self._requests,
            users=self.means.users,
            requests_with_truth=self._with_truth,
            cutoffs=sorted(self._cutoffs),
            sides=sides,
            absent={name: each.needs for name, each in MEASURES.items() if name not in after},
            notes=list(self._caveats.notes(self.means.users)),
            changes=changes,
            segments=segments,
            worst_segment=segments[0] if segments and harm(segments[0]) > _SLIGHT_HARM else None,
            variants=[
                VariantResult(
                    **vars(_contrast(each.means, 0, 1, each.changed)), label=label, share=shares[label]
                )
                for label, each in self._variants.items()
            ],
            rules=self._costs.summary(self._traffic, self._rule_sets[0].rules, self._includes, costed),
        )

    def _summarise(self, measured: MeasuredRequest, slates: list[MeasuredSlate]) -> _Summary:
        sides, unvaried = [measured.ranker, *slates[: self._last]], slates[self._last : self._last + 1]
        return _Summary(
            measured.request.owner,
            measured.truth,
            sides,
            read(sides, measured, MEASURES),
            list(memberships_of(measured)),
            {creator for item in measured.candidates for creator in item.creators},
            self._costs.probed(),
            [
                (read([*unvaried, varied], measured, MEASURES), unvaried[0].ids != varied.ids)
                for varied in slates[self._last + 1 :]
            ],
        )

    def _add(self, summary: _Summary) -> None:
        owner, truth, (ranker, *served), readings, memberships, creators, probed, variants = summary
        self._requests, self._with_truth = self._requests + 1, self._with_truth + bool(truth)
        self.means.turn_to(owner)
        self.means.add_all(readings)
        self._segments.add(owner, memberships, readings)
        for exposure, shown in zip(self._exposures, summary.sides, strict=True):
            exposure.add(shown)
        self._creators |= creators
        self._cutoffs.add(ranker.size)
        self._changes.add(*summary.sides[-2:])
        self._caveats.add(truth, ranker, served)
        self._costs.count(probed)
        for variant, outcome in zip(self._variants.values(), variants, strict=True):
            variant.add(owner, *outcome)

    def _side(self, side: int, name: str, version: str | None) -> Side:
        exposure = self._exposures[side]
        creators = self._creators.union(*(each.creators for each in self._exposures))
        measures = {measure: mean for measure in MEASURES if (mean := self.means.mean((side, measure)))}
        measures |= exposure.measures(self._traffic.item_count, creators)
        return Side(name, version, measures, exposure.curve(creators))


class _Variant:
    """Side 0 has nobody in an experiment, and side 1 has everybody in the variant."""

    def __init__(self) -> None:
        self.means, self.changed = Means(), 0

    def add(self, owner: str | None, readings: Readings, is_changed: bool) -> None:
        self.means.turn_to(owner)
        self.means.add_all(readings)
        self.changed += is_changed


def _contrast(means: Means, before: int, after: int, changed: int) -> Contrast:
    pairs = {name: ((after, name), (before, name)) for name in MEASURES}
    return Contrast(
        changed_slates=changed,
        differences={name: each for name, pair in pairs.items() if (each := means.difference(*pair))},
        relative={name: each.shifted(-1) for name, pair in pairs.items() if (each := means.ratio(*pair))},
        users_measured={name: users for name, pair in pairs.items() if (users := means.users_in(pair[0]))},
    )
