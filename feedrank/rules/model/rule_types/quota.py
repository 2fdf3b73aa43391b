"""`type: quota`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from feedrank.rules.model.draft import HARD, Constraint, Limit, PlanDraft
from feedrank.rules.model.durations import DAY, DURATION_SCHEMA, read_positive_duration
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import (
    MAX_WINDOW,
    Flag,
    Position,
    Reader,
    Text,
    any_case,
    choice,
    is_number,
    proportion,
    read_number,
    whole_number,
)
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Finding, Mistake, quoted

LONGEST_CAP = 90 * DAY


def _read_over(value: object) -> Literal["session"] | float:
    if isinstance(value, str) and not any(map(str.isdigit, value)):
        if value.strip().casefold() == "session":
            return "session"
        raise Mistake(f"{quoted(value)} is not known", "write session, or a length of time like 1d")
    seconds = read_positive_duration(value)
    if seconds > LONGEST_CAP:
        raise Mistake(f"{quoted(value)} is longer than history is kept", "write at most 90d")
    return seconds


Over = Annotated[
    Literal["session"] | float,
    Reader(_read_over, {"anyOf": [{"const": "session"}, any_case("session"), DURATION_SCHEMA["anyOf"][0]]}),
]


@dataclass(frozen=True)
class Share:
    """A percentage of the positions that a quota counts."""

    fraction: Fraction


def read_amount(value: object) -> int | Share:
    if isinstance(value, str) and value.rstrip().endswith("%"):
        return Share(Fraction(str(proportion(1).read(value.strip()))))
    if is_number(value) and 0 < read_number(value) < 1:
        fix = f"write a whole number of items, or {read_number(value) * 100:g}%"
        raise Mistake(f"{quoted(value)} is not allowed", fix)
    return _WHOLE.read(value)


_WHOLE = whole_number(0, 1_000_000_000)
Amount = Annotated[int | Share, Reader(read_amount, _WHOLE.schema | {"pattern": r"^(\d+|[\d.]+ ?%)$"})]


class Quota(Rule):
    """Sets the least or the most of some items that a slate holds."""

    type: Annotated[Literal["quota"], choice(("quota",))] = Field(description="Sets a minimum or a maximum.")
    where: Where = Field(default=(), description="The items to count. Default: all.")
    per: Text | None = Field(default=None, description="Count apart for each value of this field.")
    min: Amount | None = Field(
        default=None, description="At least this many, or a share like 30%, rounded up."
    )
    max: Amount | None = Field(
        default=None, description="At most this many, or a share like 30%, rounded down."
    )
    top: Position | None = Field(
        default=None, description="Count in this many first positions. Default: all."
    )
    window: Annotated[int, whole_number(1, MAX_WINDOW)] | None = Field(
        default=None, description="Count in every run of this many positions."
    )
    over: Over | None = Field(default=None, description="Count across slates: session, or a time up to 90d.")
    count: Annotated[Literal["serves", "impressions"], choice(("serves", "impressions"))] | None = Field(
        default=None, description="What counts across slates: serves (the default) or impressions."
    )
    soft: Flag = Field(default=False, description="true lets max give way rather than shorten the slate.")

    @property
    def grouped_by(self) -> str | None:
        return self.per

    @property
    def remembered_seconds(self) -> float:
        return self.over if isinstance(self.over, float) else 0.0

    @property
    def counts_impressions(self) -> bool:
        return self.count == "impressions"

    def span(self, size: int) -> int:
        """How many positions it counts together."""
        return self.window or min(self.top or size, size)

    def least(self, size: int) -> int:
        return (
            math.ceil(self.min.fraction * self.span(size)) if isinstance(self.min, Share) else self.min or 0
        )

    def most(self, size: int) -> int | None:
        return math.floor(self.max.fraction * self.span(size)) if isinstance(self.max, Share) else self.max

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        if self.min is None and self.max is None:
            yield Finding((), "a quota needs min or max", "add one, like max: 2")
        for key, limit in (("max", self.max), ("top", self.top), ("window", self.window)):
            if isinstance(self.min, int) and isinstance(limit, int) and self.min > limit:
                yield Finding(
                    ("min",), f"min {self.min} is above {key} {limit}", f"lower min, or raise {key}"
                )
        if self.min is not None and self.over is not None:
            yield Finding(("min",), "over works only with max", "move min to a rule of its own, without over")
        if isinstance(self.max, Share) and self.over is not None:
            yield Finding(("max",), "a percentage does not work with over", "write a number of items")
        if self.count == "impressions" and not isinstance(self.over, float):
            yield Finding(("count",), "impressions are counted over a time", "add one, like over: 1d")
        spans = [key for key in ("top", "window", "over") if getattr(self, key) is not None]
        if len(spans) > 1:
            cause = f"{' and '.join(spans)} cannot be in one rule"
            yield Finding((spans[-1],), cause, "keep one, or write a rule for each")

    def misfits(self, size: int) -> Iterator[Finding]:
        least, most = self.least(size), self.most(size)
        if isinstance(self.min, int) and size < least <= (self.top or self.window or least):
            yield Finding(("min",), f"min {least} is above size {size}", "lower min, or raise size")
        if Share in (type(self.min), type(self.max)) and most is not None and least > most:
            cause = f"in {self.span(size)} positions, min comes to {least} and max to {most}"
            yield Finding(("min",), cause, "lower min, or raise max")

    def compile(self, draft: PlanDraft) -> None:
        least, most = self.least(draft.size), self.most(draft.size)
        can_give_way = least or (self.soft and most is not None)
        constraint = draft.add_constraint(Constraint(self.name, "quota")) if can_give_way else HARD
        positions = range(min(self.top or draft.size, draft.size))
        limit = partial(Limit, self.name, self.where, positions, per=self.per, window=self.window or 0)
        if most is not None:
            cap = limit(most, constraint=constraint if self.soft else HARD, can_shorten=not self.soft)
            draft.limits.append(cap._replace(over=self.over, counts_impressions=self.counts_impressions))
        if least:
            draft.limits.append(limit(least, is_floor=True, constraint=constraint))
