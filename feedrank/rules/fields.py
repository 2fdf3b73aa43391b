"""The item fields and context keys that rules read, and which of them real data lacks."""

from collections.abc import Collection, Iterator

from feedrank.rules.model.blocks import Diversity
from feedrank.rules.model.layers import Layer
from feedrank.rules.model.policy import merge_blocks
from feedrank.rules.model.scorers import fields_of
from feedrank.rules.model.terms import COUNT_FIELD, FLAG_FIELDS
from feedrank.rules.parse.document import ParsedFile
from feedrank.rules.problems import Finding, KeyPath, Problem, closest, shortened
from feedrank.rules.readings import readings_of
from feedrank.rules.ruleset import Rules
from feedrank.selection.methods import spec_of

type Naming = tuple[KeyPath, str]  # where a name is typed, and the name

_ALWAYS_KNOWN = ("id", "score", *FLAG_FIELDS)


def fields_lacking(rules: Rules, document: ParsedFile, found: Collection[str]) -> Iterator[Problem]:
    for path, layer in rules.layers:
        for keys, name in _item_fields_of(layer, merge_blocks([rules.layers[0][1], layer]).diversity):
            if name not in found:
                yield _lacking(
                    document, (*path, *keys), f"no item has the field {shortened(name)}", name, found
                )


def context_lacking(rules: Rules, document: ParsedFile, found: Collection[str]) -> Iterator[Problem]:
    for path, layer in rules.layers:
        for keys, condition, is_of_request, rule in readings_of(layer):
            needed = [
                condition.context,
                condition.field if is_of_request and condition.operator.reads_values else None,
            ]
            for name in (
                each for each in needed if each and each not in found and not each.startswith(COUNT_FIELD)
            ):
                cause = f"no request gives {shortened(name)}" + ", so it applies to all" * bool(
                    rule and rule.fails_closed
                )
                yield _lacking(document, (*path, *keys), cause, name, found)


def _item_fields_of(layer: Layer, diversity: Diversity | None) -> Iterator[Naming]:
    """`diversity` is the layer's, with what it inherits."""
    if layer.diversity and diversity and diversity.is_active:
        reads_topics = diversity.similarity == "topics" or spec_of(diversity.method).reads_topics
        yield ("diversity",), "topics" if reads_topics else diversity.vector or "embedding"
    if layer.freshness:
        yield ("freshness",), "published_at"
    if layer.exploration and layer.exploration.max_age is not None:
        yield ("exploration", "max_age"), "published_at"
    for keys, condition, is_of_request, _ in readings_of(layer):
        if not (is_of_request or condition.field in _ALWAYS_KNOWN or condition.field.startswith(COUNT_FIELD)):
            yield keys, "published_at" if condition.field == "age" else condition.field
    groupings: list[tuple[KeyPath, str | None]] = [
        (("rules", index, "per"), rule.grouped_by) for index, rule in layer.own_rules()
    ]
    if layer.scores:
        groupings.append((("scores", "per"), layer.scores.per))
        yield from ((("scores", "scorer"), field) for field in fields_of(layer.scores.scorer))
    yield from ((keys, per) for keys, per in groupings if per and per != "id")


def _lacking(document: ParsedFile, path: KeyPath, cause: str, name: str, found: Collection[str]) -> Problem:
    match = closest(name, found)
    fix = f"did you mean {match}?" if match else "check the spelling, or that the data carries it"
    return document.locate(Finding(path, cause, fix, on_key=path[-1] != "per"))
