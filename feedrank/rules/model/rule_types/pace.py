"""`type: pace`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Annotated, Literal

from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema

from feedrank.rules.model.dates import zone_of
from feedrank.rules.model.draft import GoalDraft, Limit, PlanDraft
from feedrank.rules.model.durations import DAY, DURATION_SCHEMA, read_positive_duration
from feedrank.rules.model.expressions import read_formula
from feedrank.rules.model.file_context import file_context
from feedrank.rules.model.periods import Period, period_bounds
from feedrank.rules.model.rule_types.quota import Share, read_amount
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import Position, Text, any_case, choice, is_number, proportion
from feedrank.rules.model.terms import Condition, Operation, Term, Terms
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Finding, Mistake, quoted

_LONGEST_PERIOD = 366 * DAY
_MEANT_AS_A_NUMBER = re.compile(r"[-\d.,_ ]*[%kKmM]?\s*")


@dataclass(frozen=True)
class Over:
    seconds: float  # infinite for `total`
    zone: tzinfo


def _read_over(value: object, info: ValidationInfo) -> Over:
    zone = zone_of(info) or UTC
    if isinstance(value, str) and not any(map(str.isdigit, value)):
        if value.strip().casefold() == "total":
            return Over(math.inf, zone)
        raise Mistake(f"{quoted(value)} is not known", "write a length of time like 1d, or total")
    seconds = read_positive_duration(value)
    if not 60 <= seconds <= _LONGEST_PERIOD or (seconds % DAY and DAY % seconds):
        fix = "write whole days, or an even part of a day such as 1h or 15 min"
        raise Mistake(f"periods of {quoted(value)} cannot start at midnight", fix)
    return Over(seconds, zone)


def _read_bound(value: object, info: ValidationInfo) -> int | Share | Term:
    if isinstance(value, str) and not (is_number(value) or _MEANT_AS_A_NUMBER.fullmatch(value)):
        return read_formula(value, file_context(info))
    return read_amount(value)


Bound = Annotated[
    int | Share | Term,
    PlainValidator(_read_bound),
    WithJsonSchema({"type": ["integer", "string"], "minimum": 0}),
]
_OVER_SCHEMA = WithJsonSchema({"anyOf": [{"const": "total"}, any_case("total"), DURATION_SCHEMA["anyOf"][0]]})


class Pace(Rule):
    """Sets the least or the most showings that some items get across all users, in each period."""

    type: Annotated[Literal["pace"], choice(("pace",))] = Field(description="Sets a goal across all users.")
    where: Where = Field(default=(), description="The items to count. Default: all.")
    per: Text | None = Field(default=None, description="A goal for each value of this field.")
    min: Bound | None = Field(
        default=None, description="Showings owed: a number, a share like 20%, or a field."
    )
    max: Bound | None = Field(default=None, description="Showings allowed: a number, a share, or a field.")
    over: Annotated[Over, PlainValidator(_read_over), _OVER_SCHEMA] = Field(
        description="The period, like 1d, counted from midnight. Or total, between from and until."
    )
    top: Position | None = Field(
        default=None, description="Count in this many first positions. Default: all."
    )
    count: Annotated[Literal["serves", "impressions"], choice(("serves", "impressions"))] = Field(
        default="serves", description="What counts as a showing: serves (the default) or impressions."
    )
    max_lift: Annotated[float, proportion(100)] = Field(
        default=1.0, description="The most that is added to an item's relevance for a min. Default: 1."
    )

    @property
    def grouped_by(self) -> str | None:
        return self.per

    @property
    def identity(self) -> str:
        """Counts are stored under it, so it holds only what would make them mean something else."""
        shares = [isinstance(each, Share) for each in (self.min, self.max)]
        return f"{self.name.casefold()}\0{self.per or ''}\0{self.count}\0{self.over.seconds}\0{shares}"

    def period_at(self, now: float) -> Period:
        opens = -math.inf if self.starts is None else self.starts
        closes = math.inf if self.ends is None else self.ends
        seconds, zone = self.over.seconds, self.over.zone
        start, end = (opens, math.inf) if seconds == math.inf else period_bounds(now, seconds, zone)
        is_due = self.is_due if self.days or self.hours else None
        return Period(start, end, max(start, opens), min(end, closes), is_due)

    def item_terms(self) -> dict[str, Terms]:
        bounds = {"min": self.min, "max": self.max}
        formulas = {key: (each,) for key, each in bounds.items() if isinstance(each, Condition | Operation)}
        return {"where": self.where, **formulas}

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        least, most = self.min, self.max
        if least is None and most is None:
            yield Finding((), "a pace needs min or max", "add one, like min: 200")
        if type(least) is type(most) and isinstance(least, int | Share) and _number(least) > _number(most):
            yield Finding(("min",), "min is above max", "lower min, or raise max")
        if self.over.seconds == math.inf and (self.starts is None or self.ends is None):
            yield Finding(("over",), "a total needs both from and until", "add them, or write over: 1d")
        if self.count == "impressions" and Share in (type(least), type(most)):
            yield Finding(
                ("count",), "a percentage is of the positions served", "remove count, or give a number"
            )
        if least is None and "max_lift" in self.model_fields_set:
            yield Finding(("max_lift",), "max_lift works only with min", "remove it", on_key=True)

    def compile(self, draft: PlanDraft) -> None:
        span = min(self.top or draft.size, draft.size)
        least, most = (
            _number(each) if isinstance(each, int | Share) else each for each in (self.min, self.max)
        )
        goal = GoalDraft(self.name, self.identity, self.where, self.per, span, least, most, self.max_lift)
        draft.goals += [goal._replace(limit=len(draft.limits))] * (span > 0)
        if most is not None:
            draft.limits += (
                Limit(self.name, self.where, range(span), bound, can_shorten=True, has_found_members=True)
                for bound in (span, 0)
            )


def _number(bound: object) -> float:
    assert isinstance(bound, int | Share)
    return float(bound.fraction if isinstance(bound, Share) else bound)
