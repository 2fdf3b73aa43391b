"""Settings that have no effect wherever they apply.

One that works somewhere is fine: a short surface may inherit a pin that only the longer slates reach.
"""

from collections.abc import Iterator

from feedrank.rules.checks.combinations import Combinations
from feedrank.rules.model.blocks import METHOD_KEYS, Diversity, Exploration
from feedrank.rules.model.layers import RulesFile
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.scalars import beyond_size
from feedrank.rules.problems import Finding, KeyPath, within
from feedrank.selection.methods import METHODS, spec_of


def misfits(file: RulesFile, combinations: Combinations) -> Iterator[Finding]:
    for path, layer in file.layers():
        policies = [each.blocks for each in combinations.all if path in each.layers]
        if layer.diversity is not None:
            yield from _diversity(layer.diversity, (*path, "diversity"), policies)
        if layer.scores and any(each.scores.formula and each.scores.scorer for each in policies):
            yield Finding(
                (*path, "scores"), "scores has both a formula and a scorer", "remove one, or set it to null"
            )
        if layer.exploration is not None:
            yield from _exploration(layer.exploration, (*path, "exploration"), policies)
    for placed in combinations.placed:
        yield from within(placed.path, placed.rule.misfits(combinations.largest_size(placed.mask)))


def _diversity(block: Diversity, path: KeyPath, policies: list[Policy]) -> Iterator[Finding]:
    if block.max_loss and "strength" in block.model_fields_set:
        yield Finding((*path, "strength"), "max_loss chooses the strength", "remove one of them", on_key=True)
    inherits_method = len(path) > 1 and "method" not in block.model_fields_set
    in_use = (
        {each.diversity.method for each in policies if each.diversity} if inherits_method else {block.method}
    )
    for key in METHOD_KEYS:
        if key in block.model_fields_set and not any(key in spec_of(method).keys for method in in_use):
            methods = [method for method in METHODS if key in spec_of(method).keys]
            cause = f"{key} works only with method {' or '.join(methods)}"
            yield Finding((*path, key), cause, f"remove {key}, or change the method", on_key=True)


def _exploration(block: Exploration, path: KeyPath, policies: list[Policy]) -> Iterator[Finding]:
    if "positions" in block.model_fields_set:
        sizes = [p.size for p in policies if p.exploration and p.exploration.positions == block.positions]
        if sizes:
            yield from beyond_size(block.positions, max(sizes), (*path, "positions"))
    elif len(path) == 1 or not any(each.exploration for each in policies):
        yield Finding(path, "exploration has no positions", "add some, like positions: [4, 9]")
