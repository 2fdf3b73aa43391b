"""`type: boost`."""

from typing import Annotated, Literal

from pydantic import Field

from feedrank.rules.model.draft import Multiplier, PlanDraft
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import Reader, choice, read_number
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Mistake, quoted

_LARGEST_FACTOR = 1_000_000


def _read_factor(value: object) -> float:
    if isinstance(value, str) and "%" in value:
        raise Mistake(
            f"{quoted(value)} could be a share or an increase", "write 1.3 for 30% more, 0.7 for less"
        )
    factor = read_number(value)
    if not 0 <= factor <= _LARGEST_FACTOR:
        raise Mistake(f"{quoted(value)} is out of range", f"write a number from 0 to {_LARGEST_FACTOR:,}")
    return factor


Factor = Annotated[
    float,
    Reader(
        _read_factor,
        {"type": ["number", "string"], "minimum": 0, "maximum": _LARGEST_FACTOR, "pattern": r"^[\d.]+$"},
    ),
]


class Boost(Rule):
    """Multiplies the relevance of some items."""

    type: Annotated[Literal["boost"], choice(("boost",))] = Field(description="Raises or lowers items.")
    where: Where = Field(default=(), description="The items to raise or lower.")
    factor: Factor = Field(description="Above 1 raises, below 1 lowers.")

    def compile(self, draft: PlanDraft) -> None:
        draft.multipliers.append(Multiplier(self.name, self.where, self.factor))
