"""From scaled scores to relevance, by boosts and penalties."""

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.engine.eligibility.facts import age_of
from feedrank.engine.items.columns import Columns
from feedrank.engine.request_inputs import RequestInputs
from feedrank.engine.scoring.scaling import scale_group
from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.rules.compile.columns import NO_COLUMN
from feedrank.rules.compile.plan import NO_ROW, Scaling, Weights
from feedrank.rules.model.rule_types.boost import LARGEST_FACTOR

# The rows of a breakdown. All but the first are multipliers, and a row for each boost follows them.
TERMS = ("scaled", "freshness", "served", "seen", "creator", "similar")
SCALED, FRESHNESS, SERVED, SEEN, CREATOR, SIMILAR, FIRST_BOOST = range(7)
_HIGHEST = 1e100  # many boosts together must not overflow


@inline
def _faded(term: tuple[float, float], elapsed: float) -> float:
    return float(term[0] * np.exp2(-max(0.0, elapsed) / term[1]))


@inline
def apply_factor(relevance: Array, index: int, factor: float, breakdown: Array, term: int) -> None:
    relevance[index] *= factor
    if len(breakdown):
        breakdown[term, index] = factor


@inline
def _penalise(
    relevance: Array,
    index: int,
    fading: tuple[float, float],
    then: int,
    now: float,
    breakdown: Array,
    term: int,
) -> None:
    if then and fading[0]:
        apply_factor(relevance, index, 1 - _faded(fading, now - then), breakdown, term)


@nonallocating
def _weigh(
    columns: Columns,
    eligible: EligibleCandidates,
    weights: Weights,
    inputs: RequestInputs,
    relevance: Array,
    breakdown: Array,
) -> None:
    now = inputs.history_time
    for index in range(len(relevance)):
        fact = eligible.facts[eligible.indices[index]]
        age = age_of(columns, fact.row, inputs.now) if weights.freshness[0] else np.nan
        if age == age:
            apply_factor(relevance, index, 1 + _faded(weights.freshness, age), breakdown, FRESHNESS)
        if not eligible.matches[weights.novelty_predicate, eligible.indices[index]]:
            continue
        _penalise(relevance, index, weights.served, fact.served_at, now, breakdown, SERVED)
        _penalise(relevance, index, weights.seen, fact.seen_at, now, breakdown, SEEN)
        _penalise(relevance, index, weights.creator, fact.creator_at, now, breakdown, CREATOR)


@inline
def _factor_in(numbers: Array, row: int, source: int) -> float:
    """Where an expression is unknown, its rule does not apply."""
    factor = numbers[row, source]
    return float(min(max(factor, 0.0), LARGEST_FACTOR)) if factor == factor else 1.0


@nonallocating
def _boost(
    eligible: EligibleCandidates, weights: Weights, relevance: Array, is_buried: Array, breakdown: Array
) -> None:
    for number in range(len(weights.boosts)):
        boost = weights.boosts[number]
        matched, row, fixed, buries = eligible.matches[boost.predicate], boost.row, boost.factor, boost.buries
        for index in range(len(relevance)):
            source = eligible.indices[index]
            if matched[source]:
                factor = fixed if row == NO_ROW else _factor_in(eligible.numbers, row, source)
                apply_factor(relevance, index, factor, breakdown, FIRST_BOOST + number)
                relevance[index] = min(_HIGHEST, relevance[index])
                is_buried[index] |= (factor == 0) | buries


@allocating
def weigh(
    columns: Columns, eligible: EligibleCandidates, weights: Weights, inputs: RequestInputs, breakdown: Array
) -> tuple[Array, Array, Array]:
    """(relevance before the `similar` penalty, what decides between equal ones, who comes after all others)

    `breakdown` is filled in if it has rows.
    """
    count = len(eligible.indices)
    relevance, tie_breakers, is_buried = np.empty(count), np.zeros(count), np.empty(count, np.bool_)
    for index in range(count):
        fact = eligible.facts[eligible.indices[index]]
        relevance[index], is_buried[index] = fact.scaled, fact.is_masked
        # Scaling can round distinct scores to one number. Those of different groups cannot be compared.
        if (weights.scaling.column == NO_COLUMN or fact.is_masked) and fact.score == fact.score:
            tie_breakers[index] = fact.score
        if len(breakdown):
            breakdown[SCALED, index] = fact.scaled
    _weigh(columns, eligible, weights, inputs, relevance, breakdown)
    _boost(eligible, weights, relevance, is_buried, breakdown)
    return relevance, tie_breakers, is_buried


@allocating
def as_if_by_ratio(eligible: EligibleCandidates, scaling: Scaling, relevance: Array) -> Array:
    """What `max_loss` is a share of, so that it means the same however the scores are scaled."""
    if not scaling.stretches or scaling.column != NO_COLUMN:
        return relevance
    values, scored = relevance.copy(), [0 for _ in range(0)]
    for index in range(len(eligible.indices)):
        fact = eligible.facts[eligible.indices[index]]
        if fact.score == fact.score and not fact.is_masked:
            scored.append(index)
    scores = np.empty(len(scored))
    for at in range(len(scored)):
        scores[at] = eligible.facts[eligible.indices[scored[at]]].score
    scale_group(scores, False, False, False)
    for at in range(len(scored)):
        values[scored[at]] *= max(0.0, scores[at]) / eligible.facts[eligible.indices[scored[at]]].scaled
    return values
