"""What every type of rule has and does, and the entry that only switches another on or off."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field

from feedrank.rules.model.base import Model
from feedrank.rules.model.dates import End, Start
from feedrank.rules.model.draft import PlanDraft
from feedrank.rules.model.scalars import Flag, Text
from feedrank.rules.model.schedule import DayHours, WeekDays, is_within
from feedrank.rules.model.terms import Terms
from feedrank.rules.model.where import When, Where
from feedrank.rules.problems import Finding


class Switch(Model):
    """Switches an inherited rule off or on, in a surface or an experiment."""

    is_exclusion: ClassVar[bool] = False

    name: Text = Field(description="The rule to switch.")
    enabled: Flag = Field(description="false switches it off. An exclusion cannot be switched.")


class Rule(Model):
    # An exclusion sees every copy of a value, and no override can lift it.
    is_exclusion: ClassVar[bool] = False
    # Whether it is given its positions before the rules that stand above it in the file.
    goes_first: ClassVar[bool] = False

    name: Text = Field(description="Names the rule in slates, errors and overrides.")
    enabled: Flag = Field(default=True, description="false switches the rule off. Not for exclusions.")
    when: When = Field(
        default=(), description="The requests it applies to, by context and surface. Default: all."
    )
    starts: Start | None = Field(default=None, alias="from", description="Applies from this date or time.")
    ends: End | None = Field(
        default=None, alias="until", description="Applies until this time. A date alone includes that day."
    )
    days: WeekDays | None = Field(
        default=None, description="Applies on these days, like mon-fri or [sat, sun]."
    )
    hours: DayHours | None = Field(default=None, description='Applies at these times, like "06:00-10:00".')

    if TYPE_CHECKING:  # each type declares these itself, with its own description
        type: str
        where: Where

    @property
    def matched(self) -> Terms:
        """The items that it acts on."""
        return self.where

    def item_terms(self) -> dict[str, Terms]:
        """All that it reads of items, by the key under which that is typed."""
        return {"where": self.where}

    @property
    def grouped_by(self) -> str | None:
        return None

    @property
    def pinned_items(self) -> tuple[str, ...]:
        return ()

    @property
    def counts_impressions(self) -> bool:
        return False

    @property
    def looks_beyond_candidates(self) -> bool:
        """Whether it needs the fields of items that are pinned, or remembered from history."""
        return bool(self.pinned_items) or self.counts_impressions

    @property
    def fails_closed(self) -> bool:
        """Whether it applies where a condition's outcome is unknown."""
        return False

    @property
    def remembered_seconds(self) -> float:
        """For how long a served item counts against it."""
        return 0.0

    @property
    def is_scheduled(self) -> bool:
        return (self.starts, self.ends, self.days, self.hours) != (None, None, None, None)

    def is_due(self, now: float) -> bool:
        is_running = (self.starts is None or now >= self.starts) and (self.ends is None or now < self.ends)
        return is_running and is_within(self.days, self.hours, now)

    @property
    def cycle(self) -> tuple[int, int]:
        """(after how many positions of a feed it starts to repeat, how many it then takes to do so)"""
        return 0, 1

    def on_page(self, is_first: bool, positions_before: int) -> Self:
        return self

    def mistakes(self) -> Iterator[Finding]:
        """Keys that do not go together. Paths start within the rule."""
        if self.starts is not None and self.ends is not None and self.ends <= self.starts:
            yield Finding(
                ("until",), "until is not after from, so the rule never applies", "check both dates"
            )

    def misfits(self, size: int) -> Iterator[Finding]:
        """What cannot work in a slate of this size, which is the largest that the rule meets."""
        yield from ()

    @abstractmethod
    def compile(self, draft: PlanDraft) -> None: ...
