"""The periods in which a goal is counted, and how far through one a moment is."""

from bisect import bisect_right
from collections.abc import Callable
from datetime import date, datetime, time, tzinfo

from feedrank.rules.model.durations import DAY

_MOST_STEPS = 10_000


def period_bounds(now: float, seconds: float, zone: tzinfo) -> tuple[float, float]:
    """Periods start at midnight, and those of whole weeks on a Monday. A day may have 23 or 25 hours."""
    days = max(1, int(seconds // DAY))
    first = (datetime.fromtimestamp(max(now, 400 * DAY), zone).toordinal() - 1) // days * days + 1
    start, end = (
        datetime.combine(date.fromordinal(day), time(), zone).timestamp() for day in (first, first + days)
    )
    if seconds >= DAY:
        return start, end
    start += (now - start) // seconds * seconds
    return start, min(end, start + seconds)


class Period:
    """A rule applies from `opens` until `closes`. With `is_due`, only at some of those times."""

    def __init__(
        self, start: float, end: float, opens: float, closes: float, is_due: Callable[[float], bool] | None
    ) -> None:
        self.start, self.end = start, end
        self._step = max(1.0, closes - opens)
        self._due_steps = [opens]
        if is_due:
            self._step = 60.0 * (1 + (closes - opens) // (60 * _MOST_STEPS))
            steps = (opens + self._step * step for step in range(int((closes - opens) // self._step)))
            self._due_steps = list(filter(is_due, steps)) or [opens]
        self.due_seconds = self._step * len(self._due_steps)

    def elapsed(self, now: float) -> float:
        """The share, from 0 to 1, of the time in which the rule applies."""
        begun = bisect_right(self._due_steps, now)
        if not begun:
            return 0.0
        return (begun - 1 + min(1.0, (now - self._due_steps[begun - 1]) / self._step)) / len(self._due_steps)
