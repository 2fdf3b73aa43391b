"""A change broken down by kind of request, since harm to a few is lost in the mean of all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from feedrank.engine.eligibility.context import context_of
from feedrank.lab.metrics.intervals import Means
from feedrank.lab.metrics.measures import Readings
from feedrank.lab.replay.measured import MeasuredRequest
from feedrank.lab.report.findings import Segment
from feedrank.messages.values import canonical

BY_SEGMENT = ("empty_slates", "short_slates", "score_retained", "ndcg", "least_distance")
_MOST_VALUES = 300  # room for every country; a key with more tells users apart, not kinds of request
_MOST_KEYS, _LAST_PAGE = 50, 4
_FEWEST_REQUESTS = 3  # to be named as the worst hit, unless slates are emptied
_HISTORIES = ((100, "100+ events"), (10, "10-99 events"), (1, "1-9 events"), (0, "no events"))


@dataclass
class _Group:
    value: str  # as it was first spelt
    requests: int = 0
    means: Means = field(default_factory=Means)


class Segments:
    """Of the change from the side `before` to the side `after`."""

    def __init__(self, before: int, after: int) -> None:
        self._sides, self._requests = (before, after), 0
        self._groups: dict[str, dict[object, _Group]] = {}
        self._too_varied = set[str]()

    def add(self, owner: str | None, memberships: Iterable[tuple[str, str]], readings: Readings) -> None:
        self._requests += 1
        own = {key: each for key, each in readings.items() if key[0] in self._sides and key[1] in BY_SEGMENT}
        for key, value in memberships:
            if key in self._too_varied or (key not in self._groups and len(self._groups) >= _MOST_KEYS):
                continue
            groups = self._groups.setdefault(key, {})
            group = groups.get(meant := canonical(value)) or groups.setdefault(meant, _Group(value))
            group.requests += 1
            group.means.turn_to(owner)
            group.means.add_all(own)
            if len(groups) > _MOST_VALUES:
                self._too_varied.add(key)
                del self._groups[key]

    def summary(self) -> list[Segment]:
        """The hardest hit first. One that holds every request would only repeat the whole."""
        found = (
            self._segment(key, group)
            for key, groups in self._groups.items()
            for group in groups.values()
            if group.requests < self._requests
        )
        return sorted(found, key=harm, reverse=True)

    def _segment(self, key: str, group: _Group) -> Segment:
        (before, after), means = self._sides, group.means
        differences = {n: d for n in BY_SEGMENT if (d := means.difference((after, n), (before, n)))}
        return Segment(key, group.value, group.requests, means.users, differences)


def harm(segment: Segment) -> float:
    """The share of score that it loses, which is steadier than nDCG. An emptied slate loses all of it."""
    values = {name: estimate.value for name, estimate in segment.differences.items()}
    if segment.requests < _FEWEST_REQUESTS and values.get("empty_slates", 0) <= 0:
        return 0.0
    return -values.get("score_retained", 0.0)


def memberships_of(measured: MeasuredRequest) -> Iterator[tuple[str, str]]:
    page = measured.ranker.slate.page
    yield "surface", measured.request.surface or "none"
    yield "page", str(page) if page < _LAST_PAGE else f"{_LAST_PAGE}+"
    yield "history", next(label for least, label in _HISTORIES if measured.events_so_far >= least)
    yield from _context_values(context_of(measured.request) | {"surface": None}, "context")


def _context_values(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _context_values(inner, f"{key}.{name}")
    elif isinstance(value, str | int):
        yield key, str(value).lower() if isinstance(value, bool) else str(value)
