"""All the terms in a file, each with its place."""

from collections.abc import Iterator
from typing import NamedTuple

from feedrank.rules.model.layers import Layer
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import Condition, Terms, conditions_in
from feedrank.rules.problems import KeyPath


class Reading(NamedTuple):
    """One use of a field of items, or of a key of requests."""

    path: KeyPath  # within its layer
    condition: Condition
    is_of_request: bool
    rule: Rule | None


def readings_of(layer: Layer | Policy) -> Iterator[Reading]:
    for path, terms, rule in _terms_of(layer):
        for condition in conditions_in(terms):
            yield Reading(
                (*path, *condition.path), condition, path[-1] == "when" or condition.is_of_request, rule
            )


def _terms_of(layer: Layer | Policy) -> Iterator[tuple[KeyPath, Terms, Rule | None]]:
    if layer.scores and layer.scores.formula:
        yield ("scores", "formula"), (layer.scores.formula,), None
    for name, block in (("novelty", layer.novelty), ("exploration", layer.exploration)):
        yield (name, "where"), block.where if block else (), None
    for index, rule in enumerate(layer.rules):
        if isinstance(rule, Rule):
            for key, terms in (*rule.item_terms().items(), ("when", rule.when)):
                yield ("rules", index, key), terms, rule
