"""`type: exclude`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from feedrank.rules.model.draft import Exclusion, PlanDraft
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import choice
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Finding


class Exclude(Rule):
    """Keeps items out of every slate."""

    is_exclusion = True

    type: Annotated[Literal["exclude"], choice(("exclude",))] = Field(description="Keeps items out.")
    where: Where = Field(description="The items to keep out.")
    if_missing: Annotated[Literal["exclude", "skip"], choice(("exclude", "skip"))] = Field(
        default="exclude",
        description="When the request lacks a `when` key, or an uncatalogued item a field. Default: exclude.",
    )

    @property
    def fails_closed(self) -> bool:
        return self.if_missing == "exclude"

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        if not self.where:
            fix = "say which items, like where: {nsfw: true}"
            yield Finding(("where",), "where is empty, which would exclude every item", fix)
        if not self.enabled:
            yield Finding(
                ("enabled",), "an exclusion cannot be switched off", "delete it, or give it an until"
            )

    def compile(self, draft: PlanDraft) -> None:
        draft.exclusions.append(Exclusion(self.name, self.where, self.fails_closed))
