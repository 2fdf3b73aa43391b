"""What the lab finds. `--json` prints a Report as it stands, and the tables and the page are made from it."""

from dataclasses import dataclass, field

from feedrank.lab.metrics.intervals import Estimate

type Settings = dict[str, str | float | None]  # by dotted path in the rules file; None removes the key


@dataclass
class Side:
    """The ranker's order, or a set of rules."""

    name: str
    rules_version: str | None
    measures: dict[str, Estimate]
    exposure_curve: list[float]  # the share of exposure that the least shown 0%, 1%, ... of creators get


@dataclass
class RuleCost:
    rule: str
    type: str
    applies: int  # these four count requests
    matches: int
    binds: int
    unmet: int
    cost: dict[str, Estimate]  # the relevance without the rule, less that with it


@dataclass
class Mover:
    name: str
    before: int  # slate positions
    after: int


@dataclass
class Card:
    id: str
    title: str
    creators: tuple[str, ...]
    reason: str


@dataclass
class ChangedSlate:
    request_id: str
    before: list[Card]
    after: list[Card]


@dataclass
class Changes:
    slates: int  # other items, or another order
    only_reordered: int
    creators: list[Mover]  # those that win most, then those that lose most
    topics: list[Mover]
    most_changed: list[ChangedSlate]


@dataclass
class Point:
    """Rules that were tried. `relevance` is a share of the ranker's."""

    settings: Settings
    relevance: float
    diversity: float
    repeat_rate: float


@dataclass
class Frontier:
    relevance: str  # the names of two measures
    diversity: str
    points: list[Point]
    marks: dict[str, Point]  # the sides, on the same requests as the points


@dataclass
class TuningResult:
    max_loss: float
    baseline: str  # the side that the loss counts from
    tuning_requests: int
    chosen: Point
    held_back_relevance: Estimate | None  # as a share of the baseline's
    rules_file: str


@dataclass
class OffPolicy:
    """Click rates of exploration slots: as logged, and as estimated for the new rules."""

    draws: int
    positions: list[int]
    logged: Estimate | None
    ips: Estimate | None
    snips: Estimate | None
    snips_less_logged: Estimate | None
    support: Estimate | None  # the mean weight: near 1 if the log could draw all that the new rules can
    effective_sample_size: float


@dataclass
class Report:
    """`differences` and `changes` go from the last side but one to the last."""

    requests: int
    users: int
    requests_with_truth: int
    sides: list[Side]
    differences: dict[str, Estimate]
    changes: Changes
    rules: list[RuleCost] = field(default_factory=list)
    frontier: Frontier | None = None
    tuning: TuningResult | None = None
    off_policy: OffPolicy | None = None
