"""What rules ask of one slate, in the few terms that the engine knows. Each rule adds itself to a draft."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from feedrank.rules.model.terms import Term, Terms

HARD = 0  # the number of the constraint that holds all hard caps


class Exclusion(NamedTuple):
    rule: str
    where: Terms
    fails_closed: bool


class Multiplier(NamedTuple):
    rule: str
    where: Terms
    factor: float | Term
    buries: bool = False


class Constraint(NamedTuple):
    """Limits that are kept or given up together."""

    rule: str
    origin: Literal["size", "pin", "quota", "exploration"]
    position: int | None = None  # from 1
    may_be_vacant: bool = False  # so it is not missed if nothing matches


class Queue(NamedTuple):
    """Items in order. Those that are not eligible give up their places."""

    items: tuple[str, ...]
    place: int  # from 0


class Limit(NamedTuple):
    """A cap or a floor on how many matches stand at some positions, or in each run of `window` of them."""

    rule: str
    where: Terms
    positions: range  # from 0
    bound: int
    is_floor: bool = False
    constraint: int = HARD
    per: str | None = None
    window: int = 0
    over: Literal["session"] | float | None = None
    can_shorten: bool = False  # whether a short slate's `unmet` may name the rule
    counts_impressions: bool = False  # across slates, in place of serves
    queue: Queue | None = None  # if given, only the item at this place in it is a match
    partner: int | None = None  # the limit whose matches must stay more than `reach` positions from its own
    reach: int = 0
    has_found_members: bool = False  # for each request, by a `CopyCheck` or a goal, and not by `where`


class CopyCheck(NamedTuple):
    """Its limit allows one of each set of copies, and the next limit no copy of a remembered item."""

    limit: int
    similarity: float
    against: tuple[str, ...]


class GoalDraft(NamedTuple):
    """A `pace`. For `most`, its limit caps groups that have little left, and the next those with none."""

    rule: str
    identity: str
    where: Terms
    per: str | None
    span: int  # the first positions, which count
    least: float | Term | None
    most: float | Term | None
    max_lift: float
    limit: int = 0


@dataclass
class PlanDraft:
    """`constraints` are in order of priority."""

    size: int
    exclusions: list[Exclusion] = field(default_factory=list)
    multipliers: list[Multiplier] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=lambda: [Constraint("size", "size")])
    limits: list[Limit] = field(default_factory=list)
    copy_checks: list[CopyCheck] = field(default_factory=list)
    goals: list[GoalDraft] = field(default_factory=list)
    pinned_items: list[str] = field(default_factory=list)  # fetched even if the ranker does not send them
    drawn_positions: dict[int, int] = field(default_factory=dict)  # from 0, each with its constraint
    drawn_from: Terms = ()

    def add_constraint(self, constraint: Constraint) -> int:
        self.constraints.append(constraint)
        return len(self.constraints) - 1

    def reserve(self, constraint: Constraint, where: Terms, queue: Queue | None = None) -> int:
        """Gives the constraint's position to a match."""
        number, position = self.add_constraint(constraint), constraint.position or 0
        self.limits.append(
            Limit(constraint.rule, where, range(position - 1, position), 1, True, number, queue=queue)
        )
        return number
