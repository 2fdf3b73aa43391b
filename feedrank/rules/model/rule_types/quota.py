"""`type: quota`."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from feedrank.rules.model.draft import HARD, Constraint, Limit, PlanDraft
from feedrank.rules.model.durations import DAY, DURATION_SCHEMA, read_positive_duration
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import (
    MAX_WINDOW,
    Count,
    Flag,
    Position,
    Reader,
    Text,
    any_case,
    choice,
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


class Quota(Rule):
    """Sets the least or the most of some items that a slate holds."""

    type: Annotated[Literal["quota"], choice(("quota",))] = Field(description="Sets a minimum or a maximum.")
    where: Where = Field(default=(), description="The items to count. Default: all.")
    per: Text | None = Field(default=None, description="Count apart for each value of this field.")
    min: Count | None = Field(default=None, description="At least this many.")
    max: Count | None = Field(default=None, description="At most this many.")
    top: Position | None = Field(
        default=None, description="Count in this many first positions. Default: all."
    )
    window: Annotated[int, whole_number(1, MAX_WINDOW)] | None = Field(
        default=None, description="Count in every run of this many positions."
    )
    over: Over | None = Field(default=None, description="Count across slates: session, or a time up to 90d.")
    soft: Flag = Field(default=False, description="true lets max give way rather than shorten the slate.")

    @property
    def grouped_by(self) -> str | None:
        return self.per

    @property
    def remembered_seconds(self) -> float:
        return self.over if isinstance(self.over, float) else 0.0

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        if self.min is None and self.max is None:
            yield Finding((), "a quota needs min or max", "add one, like max: 2")
        for key, limit in (("max", self.max), ("top", self.top), ("window", self.window)):
            if self.min is not None and limit is not None and self.min > limit:
                yield Finding(
                    ("min",), f"min {self.min} is above {key} {limit}", f"lower min, or raise {key}"
                )
        if self.min is not None and self.over is not None:
            yield Finding(("min",), "over works only with max", "move min to a rule of its own, without over")
        spans = [key for key in ("top", "window", "over") if getattr(self, key) is not None]
        if len(spans) > 1:
            cause = f"{' and '.join(spans)} cannot be in one rule"
            yield Finding((spans[-1],), cause, "keep one, or write a rule for each")

    def misfits(self, size: int) -> Iterator[Finding]:
        if self.min and size < self.min <= (self.top or self.window or self.min):
            yield Finding(("min",), f"min {self.min} is above size {size}", "lower min, or raise size")

    def compile(self, draft: PlanDraft) -> None:
        can_give_way = self.min or (self.soft and self.max is not None)
        constraint = draft.add_constraint(Constraint(self.name, "quota")) if can_give_way else HARD
        positions = range(min(self.top or draft.size, draft.size))
        limit = partial(Limit, self.name, self.where, positions, per=self.per, window=self.window or 0)
        if self.max is not None:
            owner = constraint if self.soft else HARD
            draft.limits.append(limit(self.max, constraint=owner, over=self.over, can_shorten=not self.soft))
        if self.min:
            draft.limits.append(limit(self.min, is_floor=True, constraint=constraint))
