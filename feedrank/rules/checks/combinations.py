"""Every surface with every experiment, and where each rule is in force. Sets of them are bit masks."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from feedrank.messages.values import canonical, fold
from feedrank.rules.checks.matches import Match
from feedrank.rules.kinds import Pin, Quota
from feedrank.rules.layers import Layer, RulesFile
from feedrank.rules.policy import Policy, merge_blocks, rules_in_force
from feedrank.rules.problems import KeyPath, quoted
from feedrank.rules.where import Condition


class Combination(NamedTuple):
    """`blocks` is its policy, less the rules."""

    surface: str | None
    experiment: str | None
    layers: dict[KeyPath, Layer]
    blocks: Policy


@dataclass
class Placed[Kind: (Pin, Quota)]:
    """A rule, its place in the file, and the combinations in which it can apply."""

    rule: Kind
    path: KeyPath
    mask: int

    def __post_init__(self) -> None:
        item = self.rule.item if isinstance(self.rule, Pin) else None
        self.items = Match(self.rule.where if item is None else [Condition("id", "any_of", (item,))])
        self.requests = Match(self.rule.when)
        self.starts = -math.inf if self.rule.starts is None else self.rule.starts
        self.ends = math.inf if self.rule.ends is None else self.rule.ends


class Combinations:
    def __init__(self, file: RulesFile) -> None:
        self.all = _combine(file)
        self.pins: list[Placed[Pin]] = []
        self.quotas: list[Placed[Quota]] = []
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
            for index, rule in enumerate(layer.rules):
                if isinstance(rule, Pin | Quota):
                    mask = in_force.get((path, index), 0) & self._surfaces_matching(Match(rule.when))
                    self._keep(rule, (*path, "rules", index), mask)

    def _keep(self, rule: Pin | Quota, path: KeyPath, mask: int) -> None:
        if mask and isinstance(rule, Pin):
            self.pins.append(Placed(rule, path, mask))
        elif mask and isinstance(rule, Quota):
            self.quotas.append(Placed(rule, path, mask))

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
