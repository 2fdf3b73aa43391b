"""What a report on experiments holds. `--json` prints it as it stands, and it is enough to draw the page."""

from dataclasses import dataclass
from typing import Literal

from feedrank.lab.metrics.intervals import Estimate

type Outcome = Literal["better", "worse", "too close to call", "no verdict"]


@dataclass
class MeasureInfo:
    label: str
    sign: int  # 1 where more is better, -1 where less is, and 0 where neither is


@dataclass
class Result:
    """A mean over users. The control has no difference."""

    mean: float
    difference: Estimate | None
    relative: Estimate | None  # the difference as a share of the control's mean


@dataclass
class Look:
    """The deciding measure's difference, as a report would have given it at this time."""

    time: float  # Unix seconds
    users: int
    difference: Estimate


@dataclass
class Group:
    label: str
    users: int
    slates: int
    results: dict[str, Result]
    outcome: Outcome | None  # None for the control
    looks: list[Look]  # at the end of each day in UTC; none if times are unknown


@dataclass
class SampleRatio:
    expected: list[float]  # each group's share of the experiment's users
    is_assumed: bool  # equal shares, for lack of the rules
    p_value: float
    is_mismatched: bool


@dataclass
class ExperimentResult:
    name: str
    groups: list[Group]  # the control first
    sample_ratio: SampleRatio | None
    mixed_users: int  # left out, because they were served under several of its variants
    notes: list[str]


@dataclass
class ExperimentsReport:
    slates: int
    users: int
    decided_by: str
    measures: dict[str, MeasureInfo]  # in the order to show them
    experiments: list[ExperimentResult]
    notes: list[str]
