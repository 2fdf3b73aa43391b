"""How a goal stands."""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array
from feedrank.rules.model.rule_types.quota import Share
from feedrank.state.pacing.goal import Goal

_DEVIATIONS, _SLACK = 3, 0.02  # by which a group may trail its course without being behind
_SHARE_THAT_MATTERS = 0.05  # of the groups


class Progress(NamedTuple):
    """The arrays have a number for each group, which is NaN where there is no such bound."""

    goal: Goal
    groups: Array
    owed: Array
    allowed: Array
    delivered: Array
    forecast: Array  # by the end of the period
    is_behind: Array
    positions_to_come: float

    @property
    def is_falling_behind(self) -> bool:
        if not len(self.groups):  # nothing has matched
            return bool(self.goal.rule.min) and self.goal.traffic.requests >= 100
        return bool(self.is_behind.sum() >= max(1, _SHARE_THAT_MATTERS * len(self.groups)))


def progress_of(goal: Goal, groups: Array, now: float) -> Progress:
    """`groups` are counters or accounts."""
    rule, traffic, delivered = goal.rule, goal.traffic, groups["delivered"]
    to_come = goal.to_come(goal.period.elapsed(now))
    done = traffic.requests / (traffic.requests + to_come)
    positions = traffic.positions / done if done else 0.0
    owed = np.ceil(groups["least"] * (positions if isinstance(rule.min, Share) else 1))
    allowed = np.floor(groups["most"] * (positions if isinstance(rule.max, Share) else 1))
    is_behind = delivered < owed * (done - _SLACK) - _DEVIATIONS * np.sqrt(owed * done * (1 - done))
    at_this_rate = delivered / done if done else delivered
    on_course = np.where(is_behind, at_this_rate, np.fmax(at_this_rate, owed))
    forecast = np.fmax(delivered, np.fmin(on_course, allowed))
    return Progress(
        goal, groups, owed, allowed, delivered, forecast, is_behind, positions - traffic.positions
    )
