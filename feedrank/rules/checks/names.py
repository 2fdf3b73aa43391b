"""Names: each used once, each override aimed at something, and no override aimed at an exclusion."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from feedrank.messages.values import fold
from feedrank.rules.model.layers import RulesFile
from feedrank.rules.model.rule_types.rule import Rule, Switch
from feedrank.rules.problems import Finding, KeyPath, closest, quoted

RESERVED_NAME = "exploration"

# Every surface is checked with every experiment, and every rule against every other.
MAX_RULES = 1_000
MAX_SURFACES = 100
MAX_EXPERIMENTS = 50


class _Named(NamedTuple):
    layer: KeyPath
    path: KeyPath
    entry: Rule | Switch


def over_limits(file: RulesFile) -> Iterator[Finding]:
    for key, count, limit in (
        ("rules", sum(len(layer.rules) for _, layer in file.layers()), MAX_RULES),
        ("surfaces", len(file.surfaces), MAX_SURFACES),
        ("experiments", len(list(file.variants())), MAX_EXPERIMENTS),
    ):
        if count > limit:
            yield Finding((key,), f"{count:,} {key} are over the limit of {limit:,}", "join or remove some")


def name_mistakes(file: RulesFile) -> Iterator[Finding]:
    yield from _repeats("surface", ((("surfaces", name), name) for name in file.surfaces))
    experiments = enumerate(file.experiments)
    yield from _repeats("experiment", ((("experiments", i, "name"), each.name) for i, each in experiments))
    variants = (((*each.path[:-1], "name"), each.label) for each in file.variants())
    yield from (
        each for each in _repeats("variant", variants) if "variants" in (*each.path, *(each.related or ()))
    )
    by_name: dict[str, list[_Named]] = {}
    for path, layer in file.layers():
        entries = [_Named(path, (*path, "rules", i, "name"), entry) for i, entry in enumerate(layer.rules)]
        yield from _repeats("rule", ((each.path, each.entry.name) for each in entries))
        for each in entries:
            by_name.setdefault(each.entry.name.casefold(), []).append(each)
    for each in by_name.pop(RESERVED_NAME, ()):
        cause = f"the name {RESERVED_NAME} is reserved for the block of that name"
        yield Finding(each.path, cause, "rename the rule (to switch the block off, write exploration: null)")
    for namesakes in by_name.values():
        for index, each in enumerate(namesakes):
            overridden = [other for other in namesakes[:index] if _overrides(each.layer, other.layer)]
            yield from _override_mistakes(each, overridden, by_name)


def _repeats(noun: str, names: Iterable[tuple[KeyPath, str]]) -> Iterator[Finding]:
    first: dict[str, KeyPath] = {}
    for path, name in names:
        earlier = first.setdefault(name.casefold() if noun == "rule" else fold(name), path)
        if earlier != path:
            yield Finding(path, f"another {noun} is named {quoted(name)}", "rename one", related=earlier)


def _overrides(later: KeyPath, earlier: KeyPath) -> bool:
    """A request has one surface and one variant of an experiment, but can be in any number of experiments."""
    return later[:2] != earlier[:2] and not later[:1] == earlier[:1] == ("surfaces",)


def _override_mistakes(
    named: _Named, overridden: list[_Named], by_name: dict[str, list[_Named]]
) -> Iterator[Finding]:
    exclusion = next((other for other in overridden if other.entry.is_exclusion), None)
    if exclusion is not None:
        fix = "use another name to add a rule, or narrow the exclusion itself with when"
        yield Finding(
            named.path, "an exclusion cannot be overridden or switched", fix, related=exclusion.path
        )
    elif isinstance(named.entry, Switch) and not overridden:
        rules = (each[0].entry for each in by_name.values() if not isinstance(each[0].entry, Switch))
        match = closest(named.entry.name, (rule.name for rule in rules if rule.name != named.entry.name))
        fix = (
            f"did you mean {match}?" if match else "remove this entry, or write the whole rule, with its type"
        )
        yield Finding(named.path, "no rule of this name is inherited here", fix)
