"""`type: bury`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from feedrank.rules.model.draft import Multiplier, PlanDraft
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import choice
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Finding


class Bury(Rule):
    """Puts items below all others, in their own order."""

    type: Annotated[Literal["bury"], choice(("bury",))] = Field(description="Puts items last.")
    where: Where = Field(description="The items to put last.")

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        if not self.where:
            yield Finding(
                ("where",),
                "where is empty, which would change nothing",
                "say which items, like where: {stock: 0}",
            )

    def compile(self, draft: PlanDraft) -> None:
        draft.multipliers.append(Multiplier(self.name, self.where, 1.0, buries=True))
