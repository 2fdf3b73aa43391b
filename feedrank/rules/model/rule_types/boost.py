"""`type: boost`."""

import re
from typing import Annotated, Literal

from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema

from feedrank.rules.model.draft import Multiplier, PlanDraft
from feedrank.rules.model.expressions import read_formula
from feedrank.rules.model.file_context import file_context
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import choice, read_number
from feedrank.rules.model.terms import Term, Terms
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Mistake, quoted

LARGEST_FACTOR = 1_000_000
_MEANT_AS_A_NUMBER = re.compile(r"\s*[-+x]?[\d.,]*(e[-+]?\d+)?\s*[%x]?\s*", re.IGNORECASE)


def _read_factor(value: object, info: ValidationInfo) -> float | Term:
    if isinstance(value, str) and not _MEANT_AS_A_NUMBER.fullmatch(value):
        return read_formula(value, file_context(info))
    if isinstance(value, str) and "%" in value:
        raise Mistake(
            f"{quoted(value)} could be a share or an increase", "write 1.3 for 30% more, 0.7 for less"
        )
    factor = read_number(value)
    if not 0 <= factor <= LARGEST_FACTOR:
        raise Mistake(f"{quoted(value)} is out of range", f"write a number from 0 to {LARGEST_FACTOR:,}")
    return factor


Factor = Annotated[
    float | Term,
    PlainValidator(_read_factor),
    WithJsonSchema({"type": ["number", "string"], "minimum": 0, "maximum": LARGEST_FACTOR}),
]


class Boost(Rule):
    """Multiplies the relevance of some items."""

    type: Annotated[Literal["boost"], choice(("boost",))] = Field(description="Raises or lowers items.")
    where: Where = Field(default=(), description="The items to raise or lower.")
    factor: Factor = Field(description="Above 1 raises, below 1 lowers. A number, or an expression.")

    def item_terms(self) -> dict[str, Terms]:
        return {"where": self.where, "factor": () if isinstance(self.factor, float) else (self.factor,)}

    def compile(self, draft: PlanDraft) -> None:
        draft.multipliers.append(Multiplier(self.name, self.where, self.factor))
