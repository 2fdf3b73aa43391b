"""What the lab finds. `--json` prints a Report as it stands, and the tables and the page are made from it."""

from dataclasses import dataclass
from typing import Literal

from feedrank.lab.metrics.intervals import Estimate

type Settings = dict[str, str | float | None]  # by dotted path in the rules file; None removes the key
type Outcome = Literal["better", "worse", "too close to call", "the same"]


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
    loss_bound: float  # the most that the choice is likely to lose, allowing for the search
    held_back_relevance: Estimate | None  # as a share of the baseline's
    held_back_score: Estimate | None
    rules_file: str
    pinned: list[str]  # the surfaces and experiments that got the old values, so as not to inherit the new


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
class Contrast:
    """From one side to another, by measure."""

    changed_slates: int
    differences: dict[str, Estimate]
    relative: dict[str, Estimate]  # the difference as a share of the first side's value
    users_measured: dict[str, int]


@dataclass
class VariantResult(Contrast):
    """From nobody in any experiment to everybody in this variant."""

    label: str
    share: float


@dataclass
class Segment:
    key: str  # surface, page, history or context.KEY
    value: str
    requests: int
    users: int
    differences: dict[str, Estimate]


@dataclass
class Verdict:
    variant: str | None  # None for the rules as they would be served
    outcome: Outcome
    measure: str  # the one that decides
    more_users: int | None  # that it would take, if it is too close to call
    gains: list[str]  # the other measures that clearly move
    losses: list[str]


@dataclass
class GuardrailResult:
    requirement: str
    measure: str
    variant: str | None
    is_relative: bool
    change: Estimate
    status: Literal["met", "broken", "unproven"]  # unproven: the value keeps it, but not all of its interval


@dataclass
class Decision:
    rule_changes: list[str]
    outcome: Outcome  # the worst of the verdicts
    verdicts: list[Verdict]
    guardrails: list[GuardrailResult]


@dataclass
class Report(Contrast):
    """The contrast, `changes` and `segments` go from the last side but one to the last."""

    requests: int
    users: int
    requests_with_truth: int
    cutoffs: list[int]  # several if requests or surfaces have sizes of their own
    sides: list[Side]
    absent: dict[str, str]  # the measures that the files cannot support, each with what it needs
    notes: list[str]
    changes: Changes
    segments: list[Segment]  # the hardest hit first
    worst_segment: Segment | None
    variants: list[VariantResult]
    rules: list[RuleCost]
    decision: Decision | None = None
    frontier: Frontier | None = None
    tuning: TuningResult | None = None
    off_policy: OffPolicy | None = None
