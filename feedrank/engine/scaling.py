"""From the ranker's scores to numbers from 0 to 1, which outliers do not distort."""

import numpy as np

from feedrank.engine.columns import Columns, values_of
from feedrank.engine.facts import DUPLICATE, KEPT, MASKED
from feedrank.engine.outliers import highest_mask, is_padding, least_outlier
from feedrank.jit import Array, inline, kernel, routine, stage
from feedrank.jit.arrays import falling_order
from feedrank.jit.keys import number_keys
from feedrank.rules.plan import Scaling

IS_MASK = -1.0  # in place of a scaled score
_OVERRIDE = 4.0  # beside 1 for the best ordinary score. The highest overrides get its square
_JUST_ABOVE_ZERO = 1e-6


@stage
def _replace_by_ranks(scores: Array) -> None:
    """Minus the number of higher scores."""
    rank, last_score = 0, np.inf
    for passed, index in enumerate(falling_order(scores)):
        if scores[index] < last_score:
            rank, last_score = passed, scores[index]
        if scores[index] == scores[index]:
            scores[index] = -rank


@kernel
def scale_group(scores: Array, stretches: bool, goes_by_rank: bool, is_one_of_many: bool) -> None:
    """In place, for finite scores. A mask becomes IS_MASK."""
    outlier = least_outlier(scores)
    mask = highest_mask(scores, outlier)
    if is_one_of_many and is_padding(scores, mask):
        mask = np.inf
    for index in range(len(scores)):
        scores[index] = scores[index] if scores[index] > mask else np.nan
    if goes_by_rank:
        _replace_by_ranks(scores)
        outlier = np.inf
    best, low, least_override = -np.inf, np.inf if stretches else 0.0, np.inf
    for score in scores:
        if score >= outlier:
            least_override = min(least_override, score)
        elif score == score:
            best, low = max(best, score), min(low, score)
    halving = 0.5 if best - low == np.inf else 1.0
    low, span = low * halving, best * halving - low * halving
    for index in range(len(scores)):
        score = scores[index]
        if score != score:
            scores[index] = IS_MASK
        elif score >= outlier:
            scores[index] = _OVERRIDE * min(score / least_override, _OVERRIDE)
        else:
            scores[index] = (score * halving - low) / span if span > 0 else 1.0


@inline
def _group_key(columns: Columns, row: int, column: int) -> int:
    """Candidates that lack the field are scaled together."""
    values = values_of(columns, row, column)
    return int(values[0].key or 1) if len(values) else 1


@stage
def _members(columns: Columns, facts: Array, column: int) -> tuple[Array, Array]:
    """(the candidates to scale, group after group; where each group starts, and the last one ends)

    A repeated id is scaled in each group that found it.
    """
    members, count = np.empty(len(facts), np.int32), 0
    for index in range(len(facts)):
        fact, main = facts[index], facts[facts[index].main]
        is_member = fact.drop == KEPT
        if column >= 0 and fact.drop == DUPLICATE and main.drop == KEPT:
            is_member = _group_key(columns, fact.row, column) != _group_key(columns, main.row, column)
        members[count], fact.scaled = index, 1.0 if fact.drop == KEPT else 0.0  # 1 for a pin without a score
        count += is_member and np.isfinite(fact.score)
    keys = np.empty(count if column >= 0 else 0, np.int64)
    for member in range(len(keys)):
        keys[member] = _group_key(columns, facts[members[member]].row, column)
    groups, group_count = number_keys(keys)
    starts = np.zeros(max(1, group_count) + 1, np.int64)
    if group_count <= 1:
        starts[1] = count
        return members[:count], starts
    for group in groups:
        starts[group + 1] += 1
    for group in range(group_count):
        starts[group + 1] += starts[group]
    grouped, filled = np.empty(count, np.int32), np.zeros(group_count, np.int64)
    for member in range(count):
        grouped[starts[groups[member]] + filled[groups[member]]] = members[member]
        filled[groups[member]] += 1
    return grouped, starts


@stage
def scale(columns: Columns, facts: Array, scaling: Scaling) -> None:
    """Sets `scaled` and `is_masked`. Nothing is scaled to 0, so that a boost acts on every candidate."""
    members, starts = _members(columns, facts, scaling.column)
    scores = np.empty(len(members))
    for member in range(len(members)):
        scores[member] = facts[members[member]].score
    for group in range(len(starts) - 1):
        scale_group(
            scores[starts[group] : starts[group + 1]],
            scaling.stretches,
            scaling.goes_by_rank,
            len(starts) > 2,
        )
    least, has_others = 2 * _JUST_ABOVE_ZERO, False
    for score in scores:
        least, has_others = score if 0 < score < least else least, has_others | (score != IS_MASK)
    for member in range(len(members)):
        fact, score = facts[members[member]], scores[member]
        fact.is_masked = score == IS_MASK and has_others
        fact.scaled = least / 4 if fact.is_masked else abs(score) or least / 2


@routine
def prefer_better_copies(facts: Array) -> bool:
    """Of an item that several groups found, keep the candidate of highest relevance. Says if any changed."""
    is_changed = False
    for index in range(len(facts)):
        fact = facts[index]
        first_main = fact.main
        main = facts[facts[first_main].main]
        if fact.drop == DUPLICATE and main.drop == KEPT and fact.scaled > main.scaled:
            fact.drop, main.drop, facts[first_main].main = KEPT, DUPLICATE, index
            fact.served_at, fact.seen_at, is_changed = main.served_at, main.seen_at, True
    if is_changed:
        for index in range(len(facts)):
            if facts[facts[index].main].drop == DUPLICATE:
                facts[index].main = facts[facts[index].main].main
    return is_changed


@routine
def drop_masked(facts: Array, candidates: int, is_dropping: bool) -> None:
    """A pin names its item whatever the ranker makes of it, so that one stays."""
    for pin in range(candidates, len(facts)):
        facts[facts[pin].main].is_masked = False
    if is_dropping:
        for index in range(candidates):
            if facts[index].is_masked and facts[index].drop == KEPT:
                facts[index].drop = MASKED
