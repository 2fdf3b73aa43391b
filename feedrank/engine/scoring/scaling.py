"""From the ranker's scores to numbers from 0 to 1, which outliers do not distort."""

import numpy as np

from feedrank.engine.eligibility.facts import DUPLICATE, KEPT, MASKED
from feedrank.engine.items.columns import Columns, values_of
from feedrank.engine.scoring.outliers import highest_mask, is_padding, least_outlier
from feedrank.jit import Array, allocating, inline, kernel, nonallocating
from feedrank.jit.arrays import falling_order
from feedrank.jit.keys import number_keys
from feedrank.rules.compile.columns import NO_COLUMN
from feedrank.rules.compile.plan import Scaling

IS_MASK = -1.0  # in place of a scaled score
_OVERRIDE = 4.0  # beside 1 for the best ordinary score. The highest overrides get its square
_JUST_ABOVE_ZERO = 1e-6


@allocating
def _replace_by_ranks(scores: Array, mask: float) -> None:
    """Minus the number of higher scores. Masks get minus infinity."""
    rank, last_score = 0, np.inf
    for passed, index in enumerate(falling_order(scores)):
        if scores[index] < last_score:
            rank, last_score = passed, scores[index]
        scores[index] = -rank if scores[index] > mask else -np.inf


@nonallocating
def _stretch(scores: Array, mask: float, outlier: float, from_lowest: bool) -> None:
    best, low, least_override = -np.inf, np.inf if from_lowest else 0.0, np.inf
    for score in scores:
        if score >= outlier:
            least_override = min(least_override, score)
        elif score > mask:
            best, low = score if score > best else best, score if score < low else low
    halving = 0.5 if best - low == np.inf else 1.0
    low, span = low * halving, best * halving - low * halving
    for index in range(len(scores)):
        score = scores[index]
        ordinary = (score * halving - low) / span if span > 0 else 1.0
        override = _OVERRIDE * min(score / least_override, _OVERRIDE)
        scores[index] = override if score >= outlier else ordinary if score > mask else IS_MASK


@kernel
def scale_group(scores: Array, stretches: bool, goes_by_rank: bool, is_one_of_many: bool) -> None:
    """In place, for finite scores. A mask becomes IS_MASK."""
    outlier = least_outlier(scores)
    mask = highest_mask(scores, outlier)
    if is_one_of_many and is_padding(scores, mask):
        mask = np.inf
    if goes_by_rank:
        _replace_by_ranks(scores, mask)
        mask, outlier = -np.inf, np.inf
    _stretch(scores, mask, outlier, stretches)


def scaled_by_ratio(scores: Array) -> Array:
    """As the default, `scores: ratio`, scales them. What is not finite gets 0."""
    is_usable, scaled = np.isfinite(scores), np.zeros(len(scores))
    scale_group(usable := scores[is_usable].astype(np.float64), False, False, False)
    scaled[is_usable] = np.maximum(_JUST_ABOVE_ZERO, usable)
    return scaled


@inline
def _group_key(columns: Columns, row: int, column: int) -> int:
    """Candidates that lack the field are scaled together."""
    values = values_of(columns, row, column)
    return int(values[0].key or 1) if len(values) else 1


@nonallocating
def _list_members(columns: Columns, facts: Array, column: int, members: Array) -> int:
    """The candidates to scale. A repeated id is scaled in each group that found it."""
    count = 0
    for index in range(len(facts)):
        fact = facts[index]
        is_member = fact.drop == KEPT
        if column != NO_COLUMN and fact.drop == DUPLICATE and facts[fact.main].drop == KEPT:
            main_group = _group_key(columns, facts[fact.main].row, column)
            is_member = _group_key(columns, fact.row, column) != main_group
        members[np.uint64(count)] = index
        fact.scaled = 1.0 if fact.drop == KEPT else 0.0  # 1 stays for a pinned item without a score
        count += is_member & (abs(fact.score) < np.inf)
    return count


@allocating
def _by_group(columns: Columns, facts: Array, members: Array, column: int) -> tuple[Array, Array]:
    """(the members, group after group; where each group starts, and the last one ends)"""
    keys = np.empty(len(members), np.int64)
    for member in range(len(members)):
        keys[member] = _group_key(columns, facts[members[member]].row, column)
    groups, group_count = number_keys(keys)
    starts, filled = np.zeros(group_count + 1, np.int64), np.zeros(group_count, np.int64)
    for group in groups:
        starts[group + 1] += 1
    for group in range(group_count):
        starts[group + 1] += starts[group]
    grouped = np.empty(len(members), np.uint32)
    for member in range(len(members)):
        grouped[starts[groups[member]] + filled[groups[member]]] = members[member]
        filled[groups[member]] += 1
    return grouped, starts


@nonallocating
def _store(facts: Array, members: Array, scaled: Array) -> None:
    """Nothing is scaled to 0, so that a boost acts on every candidate."""
    least, others = 2 * _JUST_ABOVE_ZERO, 0
    for score in scaled:
        if 0 < score < least:
            least = score
        others += score != IS_MASK
    for member in range(len(members)):
        fact, score = facts[members[member]], scaled[member]
        fact.scaled = score
        if score <= 0:
            fact.is_masked = score == IS_MASK and others > 0
            fact.scaled = least / 4 if fact.is_masked else least / 2 if score == 0 else 1.0


@allocating
def scale(columns: Columns, facts: Array, scaling: Scaling) -> None:
    """Sets `scaled` and `is_masked`."""
    members, starts = np.empty(len(facts), np.uint32), np.zeros(2, np.int64)
    starts[1] = _list_members(columns, facts, scaling.column, members)
    members = members[: starts[1]]
    if scaling.column != NO_COLUMN:
        members, starts = _by_group(columns, facts, members, scaling.column)
    scores = np.empty(len(members))
    for member in range(len(members)):
        scores[member] = facts[members[member]].score
    for group in range(len(starts) - 1):
        own = scores[starts[group] : starts[group + 1]]
        scale_group(own, scaling.stretches, scaling.goes_by_rank, len(starts) > 2)
    _store(facts, members, scores)


@nonallocating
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


@nonallocating
def drop_masked(facts: Array, candidates: int, is_dropping: bool) -> None:
    """A pin names its item whatever the ranker makes of it, so that one stays."""
    for pin in range(candidates, len(facts)):
        facts[facts[pin].main].is_masked = False
    if is_dropping:
        for index in range(candidates):
            if facts[index].is_masked and facts[index].drop == KEPT:
                facts[index].drop = MASKED
