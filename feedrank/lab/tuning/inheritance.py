"""Changes the base or one surface, and keeps every other surface and experiment as it was."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.lab.report.findings import Settings
from feedrank.lab.tuning.editing import MAX_LOSS, METHOD, STRENGTH, RulesText
from feedrank.messages.values import fold
from feedrank.rules import Rules
from feedrank.rules.model.base import Model
from feedrank.rules.problems import KeyPath, suggestion

type _Scope = tuple[str | None, tuple[str, ...]]  # a surface, and the labels of variants


class Edit(NamedTuple):
    file: RulesText
    pinned: list[str]  # the surfaces and variants that were given the old values


def declared_surface(rules: Rules, name: str | None) -> str | None:
    """As the file spells it. Raises CannotMeasure."""
    found = next((each for each in rules.surfaces if fold(each) == fold(name or "")), None)
    if name and not found:
        advice = suggestion(name, list(rules.surfaces)) if rules.surfaces else "add it under surfaces:"
        raise CannotMeasure(f"--surface: the rules have no surface {name}: {advice}")
    return found


def edit_alone(source: RulesText, settings: Settings, surface: str | None) -> Edit:
    """Raises RulesError, and CannotMeasure if the file cannot say it."""
    old, pinned = source.rules, []
    file = source.edited(settings, ("surfaces", surface) if surface else ())
    others: list[tuple[str, KeyPath, _Scope]] = [
        (f"surface {name}", ("surfaces", name), (name, ())) for name in old.surfaces if name != surface
    ]
    controls = {each.name for each in old.experiments if each.is_control}  # which must go on setting nothing
    others += [
        (f"experiment {label}", path, (surface, (label,)))
        for label, path, _ in old.variants
        if label not in controls
    ]
    for name, path, scope in others:
        if restoring := _restoring(_tuned_keys(old, scope), _tuned_keys(file.rules, scope)):
            file = file.edited(restoring, path)
            pinned.append(name)
    for scope in _scopes(old):
        if scope != (surface, ()) and _tuned_keys(old, scope) != _tuned_keys(file.rules, scope):
            names = [f"the experiment {label}" for label in scope[1]] + [f"the surface {scope[0]}"] * bool(
                scope[0]
            )
            raise CannotMeasure(
                f"{' with '.join(names) or 'the base'} would inherit the tuned settings, and the file "
                "has no way to keep it as it is. "
                "Tune when the experiment has ended, or on a copy of the rules without it"
            )
    return Edit(file, pinned)


def _scopes(rules: Rules) -> Iterator[_Scope]:
    """A user can be in several experiments. If no two of them disagree, no three do."""
    owners = {each.label_of(one): each.name for each in rules.experiments for one in each.variants}
    labels = [each.label for each in rules.variants]
    pairs = [(a, b) for a, b in combinations(labels, 2) if owners.get(a, a) != owners.get(b, b)]
    for surface in (None, *rules.surfaces):
        yield from ((surface, each) for each in ((), *((label,) for label in labels), *pairs))


def _tuned_keys(rules: Rules, scope: _Scope) -> Settings:
    """A block that is off has just its own name, as `off`."""
    policy = rules.resolve(*scope)
    found: Settings = {}
    blocks: dict[str, Model | None] = {"diversity": policy.diversity}
    blocks |= {f"novelty.{term}": getattr(policy.novelty, term, None) for term in ("served", "seen")}
    for name, block in blocks.items():
        found |= {f"{name}.{key}": value for key, value in block} if block else {name: "off"}
    if found.get(MAX_LOSS):
        del found[STRENGTH]
    return found


def _restoring(old: Settings, new: Settings) -> Settings:
    # An inherited max_loss needs no key of its own to be undone: the strength takes its place.
    differing: Settings = {
        key: value for key, value in old.items() if new.get(key) != value and value is not None
    }
    if METHOD in old and any(key.startswith("diversity.") for key in differing):
        differing[METHOD] = old[METHOD]  # which a block of one word would lose as it gains a key
    return differing
