"""Which experiments the slates' labels belong to, and which group of each is the control."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from feedrank.lab.replay.traffic import NO_RULES, CannotMeasure
from feedrank.messages.values import fold
from feedrank.rules import Rules
from feedrank.rules.experiments import shares_of

EVERYONE_ELSE = "everyone else"


class Design(NamedTuple):
    name: str
    labels: list[str]  # the control's first
    shares: list[float] | None  # if the rules say


def designs(
    seen: Collection[str], rules: Rules | None, controls: Sequence[str]
) -> tuple[list[Design], list[str]]:
    """Of the experiments that have any of these labels, and why others are left out. Raises CannotMeasure."""
    rules, found, problems = rules or NO_RULES, [], []
    experiments = _labels_by_experiment(seen, rules)
    for wanted in controls:
        if not any(
            _is_named(label, name, wanted) for name, labels in experiments.items() for label in labels
        ):
            raise CannotMeasure(f"--control: {wanted} is not one of {', '.join(sorted(seen))}")
    for name, labels in experiments.items():
        try:
            found.append(_design(name, labels, rules, controls))
        except CannotMeasure as problem:
            problems.append(f"The experiment {name} is left out: {problem}.")
    if not found:
        raise CannotMeasure("\n".join(problems))
    return found, problems


def _labels_by_experiment(seen: Collection[str], rules: Rules) -> dict[str, list[str]]:
    """A variant that has a share is listed also if nobody was served under it."""
    owners = {each.label_of(one): each.name for each in rules.experiments for one in each.variants}
    owners |= {each.name: each.name for each in rules.experiments if not each.variants}
    shares, grouped = shares_of(rules.experiments), dict[str, list[str]]()
    for label in dict.fromkeys((*owners, *sorted(seen))):
        if label in seen or shares[label]:
            grouped.setdefault(owners.get(label) or label.partition("/")[0], []).append(label)
    return {name: labels for name, labels in grouped.items() if not set(labels).isdisjoint(seen)}


def _design(name: str, labels: list[str], rules: Rules, controls: Sequence[str]) -> Design:
    shares = shares_of(rules.experiments)
    is_declared = all(map(shares.get, labels))
    if len(labels) == 1:
        if not is_declared and labels != [name]:
            raise CannotMeasure(f"only {labels[0]} was served, so it has no variant to be compared with")
        share = shares.get(labels[0], 1)
        return Design(name, [EVERYONE_ELSE, *labels], [1 - share, share] if 0 < share < 1 else None)
    named = [label for wanted in (*controls, "control") for label in labels if _is_named(label, name, wanted)]
    named += [
        each.label for each in rules.variants if each.label in labels and not each.changes.model_fields_set
    ]
    if not named:
        raise CannotMeasure(
            f"which of {', '.join(labels)} is the control? Name it with --control, or give --rules"
        )
    labels = sorted(labels, key=lambda label: label != named[0])
    return Design(name, labels, [shares[label] for label in labels] if is_declared else None)


def _is_named(label: str, experiment: str, typed: str) -> bool:
    return fold(label) in (fold(typed), fold(f"{experiment}/{typed}"))
