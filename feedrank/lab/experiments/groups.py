"""The users of one experiment: which group each is in, and their values of every measure."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from feedrank.lab.experiments.tally import SLATE_MEASURES, Served, Setting, Tally
from feedrank.lab.metrics.intervals import Floats
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.messages.values import fold
from feedrank.rules import Rules
from feedrank.rules.experiments import shares_of

EVERYONE_ELSE, RETURN_VISITS = "everyone else", "return_visit"


class Design(NamedTuple):
    name: str
    labels: list[str]  # the control's first
    shares: list[float] | None  # if the rules say


def designs(seen: Collection[str], rules: Rules | None, controls: Sequence[str]) -> list[Design]:
    """Of the experiments that have any of these labels. Raises CannotMeasure."""
    declared = rules.experiments if rules else ()
    shares, unchanged = (
        shares_of(declared),
        {v.label for v in rules.variants if not v.changes.model_fields_set} if rules else set(),
    )
    owners = {each.label_of(variant): each.name for each in declared for variant in each.variants}
    owners |= {each.name: each.name for each in declared if not each.variants}
    groups: dict[str, list[str]] = {}
    for label in dict.fromkeys((*owners, *sorted(seen))):
        if label in seen or shares[label]:
            groups.setdefault(owners.get(label) or label.partition("/")[0], []).append(label)
    found = []
    for name, labels in groups.items():
        if set(labels).isdisjoint(seen):
            continue
        is_declared = all(map(shares.get, labels))
        if len(labels) == 1 and not is_declared and labels != [name]:
            raise CannotMeasure(f"only {labels[0]} was served, so it has no variant to be compared with")
        if len(labels) == 1:
            share = shares.get(labels[0], 1)
            found.append(
                Design(name, [EVERYONE_ELSE, *labels], [1 - share, share] if 0 < share < 1 else None)
            )
            continue
        control = _control(name, labels, [*controls, "control"], unchanged)
        labels.sort(key=lambda label: label != control)
        found.append(Design(name, labels, [shares[label] for label in labels] if is_declared else None))
    return found


def _control(name: str, labels: list[str], wanted: Iterable[str], unchanged: set[str]) -> str:
    named = (
        label for each in wanted for label in labels if fold(label) in (fold(each), fold(f"{name}/{each}"))
    )
    if control := next(named, None) or next((label for label in labels if label in unchanged), None):
        return control
    raise CannotMeasure(
        f"which of {', '.join(labels)} is the control? Name it with --control, or give --rules"
    )


class Groups:
    """Arrays have a row for each user of the tally. A user counts from the first slate in the experiment."""

    def __init__(self, tally: Tally, design: Design, settings: Collection[Setting]) -> None:
        own = {label: number for number, label in enumerate(design.labels)}
        self.versions = {each.version for each in settings if not own.keys().isdisjoint(each.labels)}
        has_outsiders, count = EVERYONE_ELSE in own, len(tally.users)
        self.group, self.since, self.mixed = np.full(count, -1), np.full(count, math.inf), 0
        self.sums, returns = np.zeros((count, len(SLATE_MEASURES), 2)), list[tuple[int, float]]()
        for user, history in enumerate(tally.served):
            numbers = {own[label] for setting in history for label in setting.labels if label in own}
            served = [
                each
                for setting, each in history.items()
                if (setting.version in self.versions if has_outsiders else own.keys() & setting.labels)
            ]
            self.mixed += len(numbers) > 1
            if served and len(numbers) <= 1:
                self.group[user], self.since[user] = max(numbers, default=0), min(e.since for e in served)
                self.sums[user] = sum(each.sums for each in served)
                returns += [(user, time) for time in _visit_times(served)[1:]]
        self._counted = tally.events() | {RETURN_VISITS: np.array(returns, float).reshape(-1, 2)}

    def counts(self, name: str, until: float = math.inf) -> Floats:
        """Of a type of event, or of return visits. One without a time always counts."""
        users, times = self._counted.get(name, np.zeros((0, 2))).T
        users = users.astype(np.int64)
        is_outside = (times < self.since[users]) | (times >= until)
        return np.bincount(users[~is_outside], minlength=len(self.group)).astype(np.float64)

    def slate_means(self) -> dict[str, Floats]:
        """NaN for a user with no slate that the measure can read."""
        with np.errstate(invalid="ignore"):
            return dict(zip(SLATE_MEASURES, (self.sums[..., 0] / self.sums[..., 1]).T, strict=True))

    def last_time(self, name: str) -> float:
        times = np.concatenate((self._counted.get(name, np.zeros((0, 2)))[:, 1], self.since))
        return float(times[np.isfinite(times)].max(initial=-math.inf))


def _visit_times(served: list[Served]) -> list[float]:
    starts: dict[object, float] = {}
    for each in served:
        starts |= {visit: min(time, starts.get(visit, time)) for visit, time in each.visits.items()}
    return sorted(starts.values())
