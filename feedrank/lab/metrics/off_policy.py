"""The click rate that exploration would have had under new rules, from logged propensities and clicks."""

from collections import defaultdict
from collections.abc import Iterator

from feedrank.lab.metrics.intervals import Means
from feedrank.lab.replay.draw_chances import Draw, LogFollower
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import CannotMeasure, Traffic
from feedrank.lab.report.findings import OffPolicy
from feedrank.messages import Request
from feedrank.rules import Rules


class Estimator:
    """Inverse propensity scoring, plain (IPS) and self-normalised (SNIPS)."""

    def __init__(self) -> None:
        self._means, self._positions = Means(), set[int]()
        self.draws, self._weights, self._squared_weights = 0, 0.0, 0.0

    def add(self, user: str | None, outcomes: list[tuple[Draw, bool]]) -> None:
        """One slate's draws, each with whether it was clicked."""
        self._means.turn_to(user)
        for (position, _, weight), is_clicked in outcomes:
            self._means.add("logged", is_clicked)
            self._means.add("ips", weight * is_clicked)
            self._means.add("snips", weight * is_clicked, weight)
            self._means.add("support", weight)
            self._positions.add(position)
            self.draws += 1
            self._weights += weight
            self._squared_weights += weight**2

    def summary(self) -> OffPolicy:
        means = self._means
        return OffPolicy(
            self.draws,
            sorted(self._positions),
            means.mean("logged"),
            means.mean("ips"),
            means.mean("snips"),
            means.difference("snips", "logged"),
            means.mean("support"),
            self._weights**2 / self._squared_weights if self._squared_weights else 0.0,
        )


def outcomes(
    traffic: Traffic, rules: Rules, click_window: float
) -> Iterator[tuple[Request, list[tuple[Draw, bool]]]]:
    """A draw was clicked if its user clicked the item within `click_window` seconds after the request."""
    log, clicks = traffic.slates, defaultdict(list)
    assert log is not None
    for _, event in traffic.replay.events:
        if event.effect.counts_as == "click" and event.stated_time is not None:
            clicks[event.owner, event.subject].append(event.stated_time)
    if not clicks:
        raise CannotMeasure("the estimate from --slates needs clicks with a `time` in --events")
    paired, follower = PairedReplay(traffic, rules), LogFollower(log)
    paired.add(rules, follower.serve)

    def is_clicked(request: Request, item: str) -> bool:
        return any(
            0 < time - request.now <= click_window for time in clicks.get((request.owner or "", item), ())
        )

    for request, draws in paired.run("weighing draws", lambda at, _: (at.request, follower.draws)):
        if draws and request.owner and request.record:  # no other slate could have been clicked
            yield request, [(draw, is_clicked(request, draw.item)) for draw in draws]


def estimate(traffic: Traffic, rules: Rules, click_window: float) -> OffPolicy:
    """Raises CannotMeasure."""
    estimator = Estimator()
    for request, drawn in outcomes(traffic, rules, click_window):
        estimator.add(request.owner, drawn)
    if not estimator.draws:
        raise CannotMeasure(
            f"{traffic.files.slates}: no slate of these requests has a `propensity` at a position where "
            "the rules explore, and a position that was never explored cannot be estimated"
        )
    return estimator.summary()
