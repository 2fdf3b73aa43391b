"""What rules ask of one slate, in the few terms that the engine knows. Each rule adds itself to a draft."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from feedrank.rules.model.where import Condition

HARD = 0  # the number of the constraint that holds all hard caps


class Exclusion(NamedTuple):
    rule: str
    where: tuple[Condition, ...]
    fails_closed: bool


class Multiplier(NamedTuple):
    rule: str
    where: tuple[Condition, ...]
    factor: float


class Constraint(NamedTuple):
    """Limits that are kept or given up together."""

    rule: str
    origin: Literal["size", "pin", "quota", "exploration"]
    position: int | None = None  # from 1


class Limit(NamedTuple):
    """A cap or a floor on how many matches stand at some positions, or in each run of `window` of them."""

    rule: str
    where: tuple[Condition, ...]
    positions: range  # from 0
    bound: int
    is_floor: bool = False
    constraint: int = HARD
    per: str | None = None
    window: int = 0
    over: Literal["session"] | float | None = None
    can_shorten: bool = False  # whether a short slate's `unmet` may name the rule


@dataclass
class PlanDraft:
    """`constraints` are in order of priority."""

    size: int
    exclusions: list[Exclusion] = field(default_factory=list)
    multipliers: list[Multiplier] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=lambda: [Constraint("size", "size")])
    limits: list[Limit] = field(default_factory=list)
    pinned_items: list[str] = field(default_factory=list)  # fetched even if the ranker does not send them
    drawn_positions: dict[int, int] = field(default_factory=dict)  # from 0, each with its constraint
    drawn_from: tuple[Condition, ...] = ()

    def add_constraint(self, constraint: Constraint) -> int:
        self.constraints.append(constraint)
        return len(self.constraints) - 1

    def reserve(self, constraint: Constraint, where: tuple[Condition, ...]) -> int:
        """Gives the constraint's position to a match."""
        number, position = self.add_constraint(constraint), constraint.position or 0
        self.limits.append(Limit(constraint.rule, where, range(position - 1, position), 1, True, number))
        return number
