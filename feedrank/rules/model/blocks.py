"""The blocks that shape scores. Every key has a default, so an override may give any one of them alone."""

from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from feedrank.rules.model.base import Model
from feedrank.rules.model.draft import Constraint, PlanDraft
from feedrank.rules.model.durations import DAY, HOUR, Duration, HalfLife
from feedrank.rules.model.expressions import read_formula
from feedrank.rules.model.file_context import file_context
from feedrank.rules.model.scalars import (
    MAX_WINDOW,
    TEXT_SCHEMA,
    Count,
    Flag,
    Fraction,
    Positions,
    Reader,
    Text,
    choice,
    is_number,
    proportion,
    read_number,
    read_text,
    whole_number,
)
from feedrank.rules.model.scorers import read_scorer
from feedrank.rules.model.terms import IMPRESSIONS_FIELD, Condition, Term
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Mistake, quoted
from feedrank.selection.methods import METHODS

SCALINGS = ("ratio", "minmax", "rank")
OFF_WORDS = ("off", "false", "no", "none")

METHOD_KEYS = ("mmr", "clusters")  # of `diversity`. A method takes those that its spec lists
MAX_SIMILAR_LAST = 100
LARGEST_LOSS = 0.2


def off_is_null(value: object) -> object:
    return None if isinstance(value, str) and value.casefold() in OFF_WORDS else value


# A `type` statement would hide each block behind a reference in the JSON Schema.
_Block = TypeVar("_Block")
Switchable = Annotated[_Block | None, BeforeValidator(off_is_null)]


Formula = Annotated[
    Term,
    PlainValidator(lambda value, info: read_formula(read_text(value), file_context(info))),
    WithJsonSchema({"type": "string"}),
]


class Scores(Model):
    """How the ranker's scores become relevance, from 0 to 1."""

    method: Annotated[Literal["ratio", "minmax", "rank"], choice(SCALINGS)] = Field(
        default="ratio",
        description="ratio (the default) keeps proportions, minmax stretches them, rank keeps the order.",
    )
    per: Text | None = Field(
        default=None, description="Scale apart for each value of this field, such as source."
    )
    scorer: Annotated[str, Reader(read_scorer, TEXT_SCHEMA)] | None = Field(
        default=None, description="An installed scorer, whose scores replace the ranker's."
    )
    formula: Formula | None = Field(
        default=None, description="Works out each score from fields, like p_click + 5 * p_share."
    )

    @classmethod
    def from_word(cls, word: str) -> dict[str, str]:
        return {"method": word}


def _read_loss(value: object) -> float:
    if is_number(value) and read_number(value) >= 1:
        raise Mistake(f"{quoted(value)} would give up all of the score", f"for a percentage, write {value}%")
    if not 0 < (share := proportion(1).read(value)) <= LARGEST_LOSS:
        raise Mistake(
            f"{quoted(value)} is out of range", f"write above 0% and up to {LARGEST_LOSS:.0%}, like 1%"
        )
    return share


class Diversity(Model):
    """Keeps items that resemble each other from filling the slate."""

    method: Annotated[str, choice(METHODS)] = Field(default="mmr", description="The algorithm. Default: mmr.")
    strength: Fraction = Field(
        default=0.3, description="0 is relevance alone, 1 is most diverse. Default: 0.3."
    )
    max_loss: Annotated[float, Reader(_read_loss, proportion(1).schema)] | None = Field(
        default=None, description="In place of strength: the share of the score to spend on average, like 1%."
    )
    window: Annotated[int, whole_number(2, MAX_WINDOW)] | None = Field(
        default=None, description="Compare only within runs of this many positions, across pages too."
    )
    similarity: Annotated[Literal["embedding", "topics"], choice(("embedding", "topics"))] = Field(
        default="embedding", description="What makes two items alike. Default: embedding."
    )
    vector: Text | None = Field(
        default=None, description="The field that holds the vector. Default: embedding."
    )
    mmr: Fraction = Field(
        default=0.0, description="xquad and proportional only: adds MMR's penalty. Default: 0."
    )
    clusters: Annotated[int, whole_number(2, 50)] = Field(
        default=5, description="The clusters method only: how many clusters to form. Default: 5."
    )

    @property
    def is_active(self) -> bool:
        return self.method != "none" and bool(self.strength or self.mmr or self.max_loss)

    @classmethod
    def from_word(cls, word: str) -> dict[str, str]:
        return {"method": word}


class Fading(Model):
    """A penalty that halves every `half_life` seconds."""

    penalty: Fraction
    half_life: HalfLife


class Served(Fading):
    """Lowers items that were on an earlier slate."""

    penalty: Fraction = Field(default=0.3, description="The share of relevance lost at first. Default: 0.3.")
    half_life: HalfLife = Field(
        default=float(DAY), description="The penalty halves in this time. Default: 1d."
    )


class Seen(Fading):
    """Lowers items that had an impression or a click."""

    penalty: Fraction = Field(default=0.8, description="The share of relevance lost at first. Default: 0.8.")
    half_life: HalfLife = Field(
        default=7.0 * DAY, description="The penalty halves in this time. Default: 7d."
    )


class CreatorFatigue(Fading):
    """Lowers items from creators shown lately, across pages."""

    penalty: Fraction = Field(default=0.2, description="The share of relevance lost at first. Default: 0.2.")
    half_life: HalfLife = Field(
        default=float(HOUR), description="The penalty halves in this time. Default: 1h."
    )


class Similar(Model):
    """Lowers items that resemble what was seen lately."""

    penalty: Fraction = Field(
        default=0.2, description="The share of relevance that a twin loses. Default: 0.2."
    )
    last: Annotated[int, whole_number(1, MAX_SIMILAR_LAST)] = Field(
        default=20, description="How many of the latest seen items to compare with. Default: 20."
    )


class Novelty(Model):
    """Lowers what the user has met before. A term that is left out is off."""

    served: Switchable[Served] = Field(default=None, description="Was on an earlier slate.")
    seen: Switchable[Seen] = Field(default=None, description="Had an impression or a click.")
    similar: Switchable[Similar] = Field(default=None, description="Resembles what was seen lately.")
    creator: Switchable[CreatorFatigue] = Field(default=None, description="Is by a creator shown lately.")
    where: Where = Field(default=(), description="Only these items are penalised. Default: all.")
    repeat_in_session: Flag = Field(default=False, description="true lets an item return within a session.")


class Freshness(Model):
    """Raises new items."""

    boost: Annotated[float, proportion(100)] = Field(
        default=0.2, description="What a brand-new item gains: 0.2 is 20%. Default: 0.2."
    )
    half_life: HalfLife = Field(default=6.0 * HOUR, description="The boost halves in this time. Default: 6h.")


class Exploration(Model):
    """Gives some positions to new items, drawn at random."""

    positions: Positions = Field(default=(), description="The positions to give, counted from 1.")
    max_age: Duration | None = Field(default=None, description="Only items up to this old are drawn.")
    max_impressions: Count | None = Field(default=None, description="Only items shown this little are drawn.")
    where: Where = Field(default=(), description="Only these items are drawn. Default: all.")

    def compile(self, draft: PlanDraft) -> None:
        """After the rules, since a position that is pinned is not drawn."""
        where, pinned = self.where, {constraint.position for constraint in draft.constraints}
        if self.max_age is not None:
            where += (Condition("age", "lte", bound=self.max_age),)
        if self.max_impressions is not None:
            where += (Condition(IMPRESSIONS_FIELD, "lte", bound=self.max_impressions),)
        draft.drawn_from = where
        for position in (position for position in self.positions if position <= draft.size):
            constraint = draft.reserve(Constraint("exploration", "exploration", position), where)
            if position not in pinned:
                draft.drawn_positions[position - 1] = constraint
