"""Every surface with every experiment, and where each rule is in force. Sets of them are bit masks."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from feedrank.messages.values import canonical, fold
from feedrank.rules.checks.matches import Match
from feedrank.rules.model.layers import Layer, RulesFile
from feedrank.rules.model.policy import Policy, merge_blocks, rules_in_force
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.problems import KeyPath, quoted


class Combination(NamedTuple):
    """`blocks` is its policy, less the rules."""

    surface: str | None
    experiment: str | None
    layers: dict[KeyPath, Layer]
    blocks: Policy


@dataclass
class Placed[Type: Rule]:
    """A rule, its place in the file, and the combinations in which it can apply."""

    rule: Type
    path: KeyPath
    mask: int

    def __post_init__(self) -> None:
        self.starts = -math.inf if self.rule.starts is None else self.rule.starts
        self.ends = math.inf if self.rule.ends is None else self.rule.ends

    @cached_property
    def items(self) -> Match:
        return Match(self.rule.matched)

    @cached_property
    def requests(self) -> Match:
        return Match(self.rule.when)


class Combinations:
    def __init__(self, file: RulesFile) -> None:
        self.all = _combine(file)
        self.placed: list[Placed[Any]] = []
        self._by_size: dict[int, int] = {}
        self._by_surface: dict[str | None, int] = {}
        in_force: dict[tuple[KeyPath, int], int] = {}
        for number, each in enumerate(self.all):
            bit, paths = 1 << number, list(each.layers)
            self._by_size[each.blocks.size] = self._by_size.get(each.blocks.size, 0) | bit
            surface = None if each.surface is None else fold(each.surface)
            self._by_surface[surface] = self._by_surface.get(surface, 0) | bit
            for depth, index, _ in rules_in_force(list(each.layers.values())):
                in_force[paths[depth], index] = in_force.get((paths[depth], index), 0) | bit
        for path, layer in file.layers():
            for index, rule in layer.own_rules():
                if mask := in_force.get((path, index), 0) & self._surfaces_matching(Match(rule.when)):
                    self.placed.append(Placed(rule, (*path, "rules", index), mask))

    def of_type[Type: Rule](self, rule_type: type[Type]) -> list[Placed[Type]]:
        return [each for each in self.placed if type(each.rule) is rule_type]

    def _surfaces_matching(self, when: Match) -> int:
        declared = self._by_surface.keys()
        return sum(mask for surface, mask in self._by_surface.items() if _admits(when, surface, declared))

    def largest_size(self, mask: int) -> int:
        return max(size for size, sized in self._by_size.items() if sized & mask)

    def describe(self, mask: int) -> str:
        """The plainest of the combinations, as the end of a sentence. Empty for the base."""
        first = self.all[(mask & -mask).bit_length() - 1]
        surface = "" if first.surface is None else f" on surface {quoted(first.surface)}"
        return surface + ("" if first.experiment is None else f" in experiment {quoted(first.experiment)}")


def _admits(when: Match, surface: str | None, declared: Collection[str | None]) -> bool:
    """The base, which is None, also serves every surface that the file does not declare."""
    allowed = when.allowed.get("surface")
    if surface is None:
        return allowed is None or not allowed <= {canonical(name) for name in declared if name}
    if "surface" in when.missing or canonical(surface) in when.banned.get("surface", ()):
        return False
    return allowed is None or canonical(surface) in allowed


def _combine(file: RulesFile) -> list[Combination]:
    combinations = []
    for variant, surface in product([None, *file.variants()], [None, *file.surfaces]):
        layers: dict[KeyPath, Layer] = {(): file}
        if surface is not None:
            layers["surfaces", surface] = file.surfaces[surface]
        if variant is not None:
            layers[variant.path] = variant.changes
        name = None if variant is None else variant.label
        combinations.append(Combination(surface, name, layers, merge_blocks(list(layers.values()))))
    return combinations
