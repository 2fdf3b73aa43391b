"""`type: pin`."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field

from feedrank.rules.model.draft import Constraint, Limit, PlanDraft
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import Flag, Positions, Text, beyond_size, choice
from feedrank.rules.model.where import Condition, Where
from feedrank.rules.problems import Finding


class Pin(Rule):
    """Puts an item, or items of a kind, at fixed positions."""

    goes_first = True

    type: Annotated[Literal["pin"], choice(("pin",))] = Field(description="Fixes positions.")
    item: Text | None = Field(default=None, description="The id to pin. Give this or where.")
    where: Where = Field(default=(), description="The kind of item to pin. Give this or item.")
    positions: Positions = Field(
        alias="position", description="A position, or a list of them, counted from 1."
    )
    only: Flag = Field(default=False, description="true keeps the matches out of all other positions.")
    every_page: Flag = Field(default=False, description="true pins on every page, not just the first.")

    @property
    def matched(self) -> tuple[Condition, ...]:
        return self.where if self.item is None else (Condition("id", "any_of", (self.item,)),)

    @property
    def pinned_items(self) -> tuple[str, ...]:
        return () if self.item is None else (self.item,)

    def on_later_pages(self) -> Self:
        """A pin for page 1 has no position there. With `only`, that keeps its matches off the page."""
        return self if self.every_page else self.model_copy(update={"positions": ()})

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        if self.item is None and not self.where:
            yield Finding(
                (), "a pin needs item or where", "add item: with an id, or where: for a kind of item"
            )
        if self.item is not None and self.where:
            yield Finding(("where",), "a pin takes item or where, not both", "remove one")
        if not self.positions:
            yield Finding(("position",), "position is empty", "write one, like position: 1")
        if self.item is not None and len(self.positions) > 1:
            yield Finding(("position",), "one item cannot be at several positions", "keep one position")

    def misfits(self, size: int) -> Iterator[Finding]:
        return beyond_size(self.positions, size, ("position",))

    def compile(self, draft: PlanDraft) -> None:
        positions = [position for position in self.positions if position <= draft.size]
        for position in positions:
            draft.reserve(Constraint(self.name, "pin", position), self.matched)
        elsewhere = [range(a, b - 1) for a, b in pairwise([0, *positions, draft.size + 1]) if a < b - 1]
        if self.only:
            draft.limits += (Limit(self.name, self.matched, run, 0, can_shorten=True) for run in elsewhere)
        if self.item is not None and positions and self.item not in draft.pinned_items:
            draft.pinned_items.append(self.item)
            # Fetched from the catalogue, it has no score, and must not fill some other position.
            unscored = (*self.matched, Condition("score", "missing"))
            draft.limits += (Limit(self.name, unscored, run, 0) for run in elsewhere)
