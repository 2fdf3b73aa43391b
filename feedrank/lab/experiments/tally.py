"""What each user was served under each set of experiments, and what they did."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from feedrank.lab.experiments.log import Log, ServedSlate
from feedrank.lab.metrics.intervals import Floats
from feedrank.lab.metrics.measures import distance, is_crowded
from feedrank.lab.replay.catalogue import Catalogue, Item
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.messages.keys import id_keys
from feedrank.rules.model.durations import DAY

UNKNOWN_TIME = -math.inf
SLATE_MEASURES: dict[str, Callable[[ServedSlate, list[Item]], float | None]] = {
    "empty_slates": lambda slate, _: float(not slate.items),
    "slate_length": lambda slate, _: len(slate.items),
    "unmet_slates": lambda slate, _: float(bool(slate.unmet)),
    "mean_distance": lambda _, items: distance(items, 0),
    "least_distance": lambda _, items: distance(items, 1),
    "crowded_slates": lambda _, items: is_crowded(items),
}


class Setting(NamedTuple):
    """What a slate says of the rules that made it."""

    version: str | None
    labels: tuple[str, ...]


@dataclass(slots=True)
class Served:
    """To one user, in one setting."""

    since: float = math.inf
    visits: dict[object, float] = field(default_factory=dict)  # when each began; by session, else by day
    sums: Floats = field(default_factory=lambda: np.zeros((len(SLATE_MEASURES), 2)))


class Tally:
    """It reads the whole log, and counts a message that came twice once. Raises CannotMeasure."""

    def __init__(self, log: Log, start: float | None, catalogue: Catalogue | None) -> None:
        self.users: dict[str, int] = {}  # each owner's number
        self.served: list[dict[Setting, Served]] = []  # by number
        # By type: the number of the user, then the time, for each event. A time that is unknown is NaN.
        self._events: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.slates = self.untimed_slates = self.untimed_events = 0
        self._known, self._catalogue = set[int](), catalogue
        for slate in log.slates:
            if start is not None and slate.time is None and not slate.error:
                raise CannotMeasure("--from needs the slates' times: give --requests")
            if slate.owner and not slate.error and (start is None or slate.time >= start):
                self._add_slate(slate, slate.owner)
        for event, time in log.events:
            can_be_told_apart = event.event_id is not None or event.stated_time is not None
            if event.owner in self.users and (not can_be_told_apart or self._is_new(event.identity)):
                self._events[event.type].extend((self.users[event.owner], math.nan if time is None else time))
                self.untimed_events += time is None

    def events(self) -> dict[str, Floats]:
        """By type: a row of (the user's number, the time) for each."""
        return {name: np.frombuffer(rows).reshape(-1, 2) for name, rows in self._events.items()}

    def _add_slate(self, slate: ServedSlate, owner: str) -> None:
        if not self._is_new((owner, str(slate.request_id), slate.session_id, slate.surface, slate.page)):
            return
        if self.users.setdefault(owner, len(self.users)) == len(self.served):
            self.served.append({})
        setting = Setting(slate.rules_version, slate.experiments or ())
        served = self.served[self.users[owner]].setdefault(setting, Served())
        self.slates, self.untimed_slates = self.slates + 1, self.untimed_slates + (slate.time is None)
        time = UNKNOWN_TIME if slate.time is None else slate.time
        visit = str(slate.session_id) if slate.session_id not in (None, "") else max(0, time) // DAY
        served.since, served.visits[visit] = (
            min(served.since, time),
            min(served.visits.get(visit, time), time),
        )
        items = (
            self._catalogue.items(id_keys([e.id for e in slate.items]).tolist()) if self._catalogue else []
        )
        values = [measure(slate, items) for measure in SLATE_MEASURES.values()]
        served.sums += [(0, 0) if value is None else (value, 1) for value in values]

    def _is_new(self, identity: object) -> bool:
        count = len(self._known)
        self._known.add(hash(identity))
        return len(self._known) > count
