"""Mistakes that no single value shows: keys that do not go together, and rules that contradict each other."""

from collections.abc import Iterator

from feedrank.rules.checks.clashes import pin_clashes, quota_clashes
from feedrank.rules.checks.combinations import Combinations
from feedrank.rules.checks.experiments import experiment_mistakes
from feedrank.rules.checks.fit import misfits
from feedrank.rules.checks.matches import empty_ranges
from feedrank.rules.checks.names import name_mistakes, over_limits
from feedrank.rules.model.layers import RulesFile
from feedrank.rules.problems import Finding, within


def contradictions(file: RulesFile) -> Iterator[Finding]:
    if excesses := list(over_limits(file)):
        yield from excesses
        return
    yield from name_mistakes(file)
    yield from experiment_mistakes(file)
    for path, layer in file.layers():
        for index, rule in layer.own_rules():
            yield from within((*path, "rules", index), (*rule.mistakes(), *empty_ranges(rule)))
    combinations = Combinations(file)
    yield from misfits(file, combinations)
    yield from pin_clashes(combinations)
    yield from quota_clashes(combinations)
