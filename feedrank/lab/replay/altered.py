"""Rules as they would be if everybody were in one variant, or if one rule were gone."""

from functools import cache

from feedrank.rules import Rules
from feedrank.rules.model.policy import Policy


class ForEverybody(Rules):
    """All users get the variant with this label, or none, and are in no other experiment."""

    def __init__(self, rules: Rules, label: str | None = None) -> None:
        vars(self).update(vars(rules), experiments=())
        self._labels = (label,) if label else ()

    def resolve(self, surface: str | None = None, experiments: tuple[str, ...] = ()) -> Policy:
        return super().resolve(surface, self._labels)


class WithoutRule(Rules):
    """The rule is gone from the base, and from every surface and experiment."""

    def __init__(self, rules: Rules, name: str) -> None:
        @cache
        def resolve(surface: str | None, experiments: tuple[str, ...]) -> Policy:
            policy = rules.resolve(surface, experiments)
            kept = tuple(rule for rule in policy.rules if rule.name.casefold() != name.casefold())
            return policy.model_copy(update={"rules": kept})

        vars(self).update(vars(rules))
        self._resolve = resolve

    def resolve(self, surface: str | None = None, experiments: tuple[str, ...] = ()) -> Policy:
        return self._resolve(surface, experiments)
