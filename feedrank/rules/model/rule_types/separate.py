"""`type: separate`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from feedrank.rules.model.draft import HARD, Constraint, Limit, PlanDraft
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import MAX_WINDOW, Flag, Reader, any_case, choice, is_number, whole_number
from feedrank.rules.model.terms import Terms
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Finding, Mistake, quoted

_ITEMS_BETWEEN = whole_number(1, MAX_WINDOW - 1)


def _read_gap(value: object) -> int | Literal["slate"]:
    if is_number(value):
        return _ITEMS_BETWEEN.read(value)
    if str(value).strip().casefold() != "slate":
        raise Mistake(f"{quoted(value)} is not known", "write how many items stand between them, or slate")
    return "slate"


class Separate(Rule):
    """Keeps two kinds of item apart."""

    type: Annotated[Literal["separate"], choice(("separate",))] = Field(description="Keeps items apart.")
    keep: Where = Field(description="One kind of item.")
    away_from: Where = Field(description="The other kind.")
    gap: Annotated[
        int | Literal["slate"], Reader(_read_gap, {"anyOf": [_ITEMS_BETWEEN.schema, any_case("slate")]})
    ] = Field(default=1, description="The fewest items between them, or slate for never both. Default: 1.")
    soft: Flag = Field(default=False, description="true lets it give way rather than shorten the slate.")

    @property
    def matched(self) -> Terms:
        return self.keep

    def item_terms(self) -> dict[str, Terms]:
        return {"keep": self.keep, "away_from": self.away_from}

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        for key, terms in self.item_terms().items():
            if not terms:
                yield Finding((key,), f"{key} is empty", f"say which items, like {key}: {{source: ads}}")

    def compile(self, draft: PlanDraft) -> None:
        constraint = draft.add_constraint(Constraint(self.name, "quota")) if self.soft else HARD
        first, reach = len(draft.limits), draft.size if self.gap == "slate" else self.gap
        for where, partner in ((self.keep, first + 1), (self.away_from, first)):
            draft.limits.append(
                Limit(
                    self.name,
                    where,
                    range(0),
                    0,
                    constraint=constraint,
                    window=0 if self.gap == "slate" else reach + 1,
                    can_shorten=not self.soft,
                    partner=partner,
                    reach=reach,
                )
            )
