"""From scaled scores to relevance, by boosts and penalties."""

import numpy as np

from feedrank.engine.columns import Columns
from feedrank.engine.facts import age_of
from feedrank.engine.matching import Field
from feedrank.engine.occasion import Occasion
from feedrank.jit import Array, inline, routine, stage
from feedrank.rules.plan import Weights

# The rows of a breakdown. All but the first are multipliers.
TERMS = ("scaled", "freshness", "served", "seen", "creator", "similar")
SCALED, FRESHNESS, SERVED, SEEN, CREATOR, SIMILAR = range(6)
_HIGHEST = 1e100  # many boosts together must not overflow


@inline
def _faded(term: tuple[float, float], elapsed: float) -> float:
    return float(term[0] * np.exp2(-max(0.0, elapsed) / term[1]))


@inline
def apply_factor(relevance: Array, index: int, factor: float, breakdown: Array, term: int) -> None:
    relevance[index] *= factor
    if len(breakdown):
        breakdown[term, index] = factor


@routine
def _weigh(
    columns: Columns, field: Field, weights: Weights, occasion: Occasion, relevance: Array, breakdown: Array
) -> None:
    now = occasion.history_time
    for index in range(len(relevance)):
        fact = field.facts[field.eligible[index]]
        age = age_of(columns, fact.row, occasion.now) if weights.freshness[0] else np.nan
        if age == age:
            apply_factor(relevance, index, 1 + _faded(weights.freshness, age), breakdown, FRESHNESS)
        if not field.matches[weights.novelty_predicate, field.eligible[index]]:
            continue
        if fact.served_at and weights.served[0]:
            apply_factor(
                relevance, index, 1 - _faded(weights.served, now - fact.served_at), breakdown, SERVED
            )
        if fact.seen_at and weights.seen[0]:
            apply_factor(relevance, index, 1 - _faded(weights.seen, now - fact.seen_at), breakdown, SEEN)
        if fact.creator_at and weights.creator[0]:
            apply_factor(
                relevance, index, 1 - _faded(weights.creator, now - fact.creator_at), breakdown, CREATOR
            )


@routine
def _boost(field: Field, weights: Weights, relevance: Array, is_buried: Array) -> None:
    for boost in range(len(weights.boost_predicates)):
        factor = weights.boost_factors[boost]
        for index in range(len(relevance)):
            if field.matches[weights.boost_predicates[boost], field.eligible[index]]:
                relevance[index] = min(_HIGHEST, relevance[index] * factor)
                is_buried[index] |= factor == 0


@stage
def weigh(
    columns: Columns, field: Field, weights: Weights, occasion: Occasion, breakdown: Array
) -> tuple[Array, Array, Array]:
    """(relevance before the `similar` penalty, what decides between equal ones, who comes after all others)

    `breakdown` is filled in if it has rows.
    """
    count = len(field.eligible)
    relevance, tie_breakers, is_buried = np.empty(count), np.zeros(count), np.empty(count, np.bool_)
    for index in range(count):
        fact = field.facts[field.eligible[index]]
        relevance[index], is_buried[index] = fact.scaled, fact.is_masked
        # Scaling can round distinct scores to one number. Those of different groups cannot be compared.
        if (weights.scaling.column < 0 or fact.is_masked) and fact.score == fact.score:
            tie_breakers[index] = fact.score
        if len(breakdown):
            breakdown[SCALED, index] = fact.scaled
    _weigh(columns, field, weights, occasion, relevance, breakdown)
    _boost(field, weights, relevance, is_buried)
    return relevance, tie_breakers, is_buried
