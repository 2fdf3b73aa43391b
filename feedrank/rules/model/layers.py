"""The file as it is typed: a base layer, with surfaces and experiments as layers over it."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from feedrank.rules.model.base import Model
from feedrank.rules.model.blocks import Diversity, Exploration, Freshness, Novelty, Scores, Switchable
from feedrank.rules.model.dates import read_zone
from feedrank.rules.model.rule_types import Entry
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import Fraction, Position, Reader, Text, read_number, read_text
from feedrank.rules.problems import KeyPath, Mistake, quoted


def null_is_no_entries(value: object) -> object:
    return () if value is None else value


def null_is_no_keys(value: object) -> object:
    return {} if value is None else value


_EMPTY_LIST = BeforeValidator(null_is_no_entries)
_EMPTY_BLOCK = BeforeValidator(null_is_no_keys)


def _read_version(value: object) -> int:
    if read_number(value) != 1:
        raise Mistake(f"{quoted(value)} is not a format that this feedrank reads", "write version: 1")
    return 1


class Layer(Model):
    """Settings to change. Blocks merge by key and rules by name; a block set to null is off."""

    size: Position = Field(default=10, description="Items in a slate, unless the request says. Default: 10.")
    feed: Switchable[Text] = Field(
        default=None, description="Surfaces with the same feed avoid each other's items within a session."
    )
    scores: Scores | None = Field(default=None, description="How the ranker's scores are scaled.")
    diversity: Switchable[Diversity] = Field(default=None, description="Spreads the slate over unlike items.")
    novelty: Switchable[Novelty] = Field(default=None, description="Lowers what the user has met before.")
    freshness: Switchable[Freshness] = Field(default=None, description="Raises new items.")
    exploration: Switchable[Exploration] = Field(default=None, description="Gives positions to new items.")
    rules: Annotated[tuple[Entry, ...], _EMPTY_LIST] = Field(
        default=(), description="Exclusions, quotas, pins and the rest. Earlier rules win over later ones."
    )

    def own_rules(self) -> Iterator[tuple[int, Rule]]:
        """The entries that are not just switches, each with its index."""
        return ((index, entry) for index, entry in enumerate(self.rules) if isinstance(entry, Rule))


class Variant(Model):
    """One of an experiment's groups of users."""

    name: Text = Field(description="Reported in slates, after the experiment's name and a slash.")
    share: Fraction = Field(description="The share of all users, like 0.1 or 10%.")
    changes: Annotated[Layer, _EMPTY_BLOCK] = Field(
        default=Layer(), alias="set", description="What changes for them. Leave it out for the control."
    )


class Experiment(Model):
    """Other settings for a stable share of the users, or several variants to compare."""

    name: Text = Field(description="Reported in slates. Renaming it draws a new set of users.")
    share: Fraction | None = Field(default=None, description="The share of users, like 0.1 or 10%.")
    changes: Annotated[Layer, _EMPTY_BLOCK] = Field(
        default=Layer(),
        alias="set",
        description="What changes for them. Leave it out for a control group, whose users are in no other.",
    )
    variants: Annotated[tuple[Variant, ...], _EMPTY_LIST] = Field(
        default=(), description="In place of share and set. A user is in at most one."
    )

    @property
    def total_share(self) -> float:
        return self.share or sum(variant.share for variant in self.variants)

    @property
    def is_control(self) -> bool:
        changed = self.changes.model_fields_set - {"rules"}
        return not (self.variants or changed or self.changes.rules)

    def label_of(self, variant: Variant) -> str:
        return f"{self.name}/{variant.name}"


class PlacedVariant(NamedTuple):
    """A variant, or an experiment that has none. `label` is its name on a slate."""

    label: str
    path: KeyPath  # of its `set`
    changes: Layer


class ListInFile(Model):
    """A column of a CSV file, or a text file with a value on each line."""

    file: Text = Field(description="Its path, from the folder of the rules file.")
    column: Text | None = Field(default=None, description="The heading of the column, if there are several.")


def read_list_entry(value: object) -> ListInFile | tuple[str, ...]:
    if isinstance(value, list):
        return tuple(dict.fromkeys(map(read_text, value)))
    if not isinstance(value, dict):
        raise Mistake(
            f"expected a list, not {quoted(value)}", "write [a, b], or {file: blocked.csv, column: id}"
        )
    return ListInFile.model_validate(value)


NamedList = Annotated[
    ListInFile | tuple[str, ...], PlainValidator(read_list_entry), WithJsonSchema({"x-shape": "List"})
]


class RulesFile(Layer):
    """How feedrank turns a ranker's candidates into a slate."""

    version: Annotated[int, Reader(_read_version, {"enum": [1, "1"]})] = Field(
        default=1, description="The format of this file: 1."
    )
    timezone: Annotated[tzinfo, Reader(read_zone, {"type": "string"})] | None = Field(
        default=None, description="For dates without an offset, like Europe/Oslo or UTC."
    )
    lists: Annotated[dict[str, NamedList], _EMPTY_BLOCK] = Field(
        default={},
        description="Long lists of values by name, for in_list. They are published with the rules.",
    )
    surfaces: Annotated[dict[str, Annotated[Layer, _EMPTY_BLOCK]], _EMPTY_BLOCK] = Field(
        default={}, description="Changes for requests that name a surface, such as search."
    )
    experiments: Annotated[tuple[Experiment, ...], _EMPTY_LIST] = Field(
        default=(), description="Changes for a share of the users, applied after the surface's."
    )

    def layers(self) -> Iterator[tuple[KeyPath, Layer]]:
        """Every layer with its place in the file, in the order in which they override each other."""
        yield (), self
        for name, layer in self.surfaces.items():
            yield ("surfaces", name), layer
        for variant in self.variants():
            yield variant.path, variant.changes

    def variants(self) -> Iterator[PlacedVariant]:
        for index, experiment in enumerate(self.experiments):
            if not experiment.variants:
                yield PlacedVariant(experiment.name, ("experiments", index, "set"), experiment.changes)
            for number, variant in enumerate(experiment.variants):
                path = "experiments", index, "variants", number, "set"
                yield PlacedVariant(experiment.label_of(variant), path, variant.changes)
