"""The item fields and context keys that rules read, and which of them real data lacks."""

from collections.abc import Collection, Iterator

from feedrank.rules.model.blocks import Diversity
from feedrank.rules.model.layers import Layer
from feedrank.rules.model.policy import merge_blocks
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scorers import fields_of
from feedrank.rules.model.where import FLAG_FIELDS
from feedrank.rules.parse.document import ParsedFile
from feedrank.rules.problems import Finding, KeyPath, Problem, closest, shortened
from feedrank.rules.ruleset import Rules
from feedrank.selection.methods import spec_of

type Reading = tuple[KeyPath, str]  # where a name is typed, and the name

_ALWAYS_KNOWN = ("id", "score", *FLAG_FIELDS)


def _item_fields(part: object) -> Iterator[Reading]:
    """Of a rule, or of a block that has `where`, `per` or `scorer`."""
    for condition in getattr(part, "where", ()):
        if condition.field not in _ALWAYS_KNOWN:
            yield ("where", condition.field), "published_at" if condition.field == "age" else condition.field
    if (per := getattr(part, "per", None)) and per != "id":
        yield ("per",), per
    yield from ((("scorer",), field) for field in fields_of(getattr(part, "scorer", None)))


def _context_keys(rule: Rule) -> Iterator[Reading]:
    """Those that it needs a value of."""
    for condition in rule.when:
        if condition.operator.reads_values:
            yield ("when", condition.field), condition.field
    for block in ("when", "where"):
        yield from (((block, each.field), each.context) for each in getattr(rule, block) if each.context)


def fields_lacking(rules: Rules, document: ParsedFile, found: Collection[str]) -> Iterator[Problem]:
    for path, layer in rules.layers:
        for keys, name in _item_fields_of(layer, merge_blocks([rules.layers[0][1], layer]).diversity):
            if name not in found:
                yield _lacking(
                    document, (*path, *keys), f"no item has the field {shortened(name)}", name, found
                )


def context_lacking(rules: Rules, document: ParsedFile, found: Collection[str]) -> Iterator[Problem]:
    for path, layer in rules.layers:
        for index, rule in layer.own_rules():
            for keys, name in _context_keys(rule):
                if name not in found:
                    cause = (
                        f"no request gives {shortened(name)}" + ", so it applies to all" * rule.fails_closed
                    )
                    yield _lacking(document, (*path, "rules", index, *keys), cause, name, found)


def _item_fields_of(layer: Layer, diversity: Diversity | None) -> Iterator[Reading]:
    """`diversity` is the layer's, with what it inherits."""
    if layer.diversity and diversity and diversity.method != "none" and diversity.strength:
        reads_topics = diversity.similarity == "topics" or spec_of(diversity.method).reads_topics
        yield ("diversity",), "topics" if reads_topics else "embedding"
    if layer.freshness:
        yield ("freshness",), "published_at"
    if layer.exploration and layer.exploration.max_age is not None:
        yield ("exploration", "max_age"), "published_at"
    for block in ("scores", "novelty", "exploration"):
        yield from (((block, *keys), name) for keys, name in _item_fields(getattr(layer, block)))
    for index, rule in enumerate(layer.rules):
        yield from ((("rules", index, *keys), name) for keys, name in _item_fields(rule))


def _lacking(document: ParsedFile, path: KeyPath, cause: str, name: str, found: Collection[str]) -> Problem:
    match = closest(name, found)
    fix = f"did you mean {match}?" if match else "check the spelling, or that the data carries it"
    return document.locate(Finding(path, cause, fix, on_key=path[-1] != "per"))
