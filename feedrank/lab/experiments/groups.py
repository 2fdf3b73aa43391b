"""The users of one experiment: which group each is in, and their values of every measure."""

import math
from collections.abc import Collection

import numpy as np

from feedrank.lab.experiments.designs import EVERYONE_ELSE, Design
from feedrank.lab.experiments.tally import SLATE_MEASURES, Served, Setting, Tally
from feedrank.lab.metrics.intervals import Floats

RETURN_VISITS = "return_visit"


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
