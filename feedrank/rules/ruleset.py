"""A checked rules file, ready to serve."""

import math
from collections.abc import Mapping
from datetime import tzinfo

from feedrank.messages.values import fold
from feedrank.rules.checks.implication import covers
from feedrank.rules.digest import digest_of
from feedrank.rules.lists import ListFile
from feedrank.rules.model.layers import Experiment, RulesFile
from feedrank.rules.model.policy import Policy, merge
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.parse.document import ParsedFile

_MOST_REMEMBERED = 1024


class Rules:
    """`digest` is the slates' `rules_version`. `surfaces` holds the names as typed."""

    def __init__(
        self, file: RulesFile, list_files: Mapping[ListFile, tuple[str, ...]], document: ParsedFile
    ) -> None:
        self.list_files, self.document = list_files, document
        self.digest: str = digest_of(file)
        self.surfaces: tuple[str, ...] = tuple(file.surfaces)
        self.experiments: tuple[Experiment, ...] = file.experiments
        self.variants = tuple(file.variants())
        self.timezone: tzinfo | None = file.timezone
        self.layers = tuple(file.layers())
        self._file = file
        self._surface_layers = {fold(name): layer for name, layer in file.surfaces.items()}
        self._policies: dict[tuple[str | None, tuple[str, ...]], Policy] = {}

    def resolve(self, surface: str | None = None, experiments: tuple[str, ...] = ()) -> Policy:
        """The base, then the surface, then the experiments in file order. Unknown names change nothing.

        A variant is named as on a slate, like `variety/dpp`.
        """
        folded = None if surface is None else fold(surface)
        known = folded if folded in self._surface_layers else None
        policy = self._policies.get((known, experiments))
        if policy is None:
            overrides = [] if known is None else [self._surface_layers[known]]
            overrides += [each.changes for each in self.variants if each.label in experiments]
            # Users fall into as many as 2^n combinations of n experiments.
            if len(self._policies) >= _MOST_REMEMBERED:
                self._policies.clear()
            policy = self._policies[known, experiments] = merge([self._file, *overrides])
        return policy

    def all_rules(self) -> list[Rule]:
        """Of the base and of every override, in the order of the file, also those that are switched off."""
        return [rule for _, layer in self.layers for _, rule in layer.own_rules()]

    def exclusions_lost_in(self, new: Rules, now: float = -math.inf) -> list[str]:
        """The names of those that may keep out less in `new` from `now` on, for any request."""
        scopes: list[tuple[str | None, tuple[str, ...]]] = [(each, ()) for each in (None, *self.surfaces)]
        scopes += [(None, (each.label,)) for each in self.variants]
        names = (
            rule.name
            for scope in scopes
            for rule in self.resolve(*scope).rules
            if rule.is_exclusion
            and not (rule.ends is not None and rule.ends <= now)
            and not any(covers(other, rule, now) for other in new.resolve(*scope).rules)
        )
        return list(dict.fromkeys(names))

    def __repr__(self) -> str:
        return f"<Rules {self.digest}>"
