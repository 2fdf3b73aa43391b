"""`type: pin`."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field

from feedrank.rules.model.draft import Constraint, Limit, PlanDraft, Queue
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import (
    MAX_SIZE,
    TEXT_SCHEMA,
    Flag,
    Position,
    Positions,
    Reader,
    Text,
    beyond_size,
    choice,
    read_text,
)
from feedrank.rules.model.terms import Condition, Terms
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Finding, Mistake, quoted


def _read_items(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not 0 < len(value) <= MAX_SIZE:
        raise Mistake(
            f"expected 1 to {MAX_SIZE} ids, not {quoted(value)}", "write them in brackets, like [q3, q1]"
        )
    return tuple(dict.fromkeys(map(read_text, value)))


class Pin(Rule):
    """Puts an item, or items of a kind, at fixed positions."""

    goes_first = True

    type: Annotated[Literal["pin"], choice(("pin",))] = Field(description="Fixes positions.")
    item: Text | None = Field(default=None, description="The id to pin. Give this, items or where.")
    items: Annotated[tuple[str, ...], Reader(_read_items, {"type": "array", "items": TEXT_SCHEMA})] = Field(
        default=(), description="Ids to pin in this order. They close up over any that cannot be shown."
    )
    where: Where = Field(default=(), description="The kind of item to pin. Give this, item or items.")
    positions: Positions = Field(
        default=(), alias="position", description="A position, or a list of them, counted from 1."
    )
    every: Position | None = Field(
        default=None, description="Pins again after this many positions, across pages."
    )
    only: Flag = Field(default=False, description="true keeps the matches out of all other positions.")
    every_page: Flag = Field(default=False, description="true pins on every page, not just the first.")

    @property
    def matched(self) -> Terms:
        return (Condition("id", "any_of", self.pinned_items),) if self.pinned_items else self.where

    @property
    def pinned_items(self) -> tuple[str, ...]:
        return self.items if self.item is None else (self.item,)

    def places(self, size: int) -> tuple[int, ...]:
        """The positions that it takes on a page."""
        if self.every:
            return tuple(range(self._first, size + 1, self.every))
        if len(self.positions) == 1:
            return tuple(range(self._first, min(self._first + max(1, len(self.items)), size + 1)))
        return tuple(position for position in self.positions if position <= size)

    @property
    def _first(self) -> int:
        return self.positions[0] if self.positions else self.every or 1

    @property
    def cycle(self) -> tuple[int, int]:
        return (self._first, self.every) if self.every else (0, 1)

    def on_page(self, is_first: bool, positions_before: int) -> Self:
        """A pin for page 1 has no position later. With `only`, that keeps its matches off those pages."""
        if self.every:
            first = self._first - positions_before
            return self.model_copy(
                update={"positions": (first if first > 0 else (first - 1) % self.every + 1,)}
            )
        return self if is_first or self.every_page else self.model_copy(update={"positions": ()})

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        given = [key for key in ("item", "items", "where") if getattr(self, key)]
        if not given:
            yield Finding(
                (), "a pin needs item or where", "add item: with an id, or where: for a kind of item"
            )
        if len(given) > 1:
            yield Finding((given[1],), f"a pin takes {given[0]} or {given[1]}, not both", "remove one")
        if not self.positions and not self.every:
            problem = "empty" if "positions" in self.model_fields_set else "missing"
            yield Finding(("position",), f"position is {problem}", "write one, like position: 1, or every: 5")
        if self.item is not None and (len(self.positions) > 1 or self.every):
            key = "every" if self.every else "position"
            yield Finding((key,), "one item cannot be at several positions", "keep one position")
        if self.every and len(self.positions) > 1:
            yield Finding(("position",), "with every, position says where it starts", "keep one position")

    def misfits(self, size: int) -> Iterator[Finding]:
        return beyond_size(() if self.every else self.positions, size, ("position",))

    def compile(self, draft: PlanDraft) -> None:
        positions = self.places(draft.size)
        for place, position in enumerate(positions):
            may_be_vacant = bool(self.items and (place or self.every))
            queue = Queue(self.items, place) if self.items else None
            draft.reserve(Constraint(self.name, "pin", position, may_be_vacant), self.matched, queue)
        elsewhere = [range(a, b - 1) for a, b in pairwise([0, *positions, draft.size + 1]) if a < b - 1]
        if self.only:
            draft.limits += (Limit(self.name, self.matched, run, 0, can_shorten=True) for run in elsewhere)
        if positions and (new := [item for item in self.pinned_items if item not in draft.pinned_items]):
            draft.pinned_items += new
            # Fetched from the catalogue, they have no score, and must not fill some other position.
            unscored = (Condition("id", "any_of", tuple(new)), Condition("score", "missing"))
            draft.limits += (Limit(self.name, unscored, run, 0) for run in elsewhere)
