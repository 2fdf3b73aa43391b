"""Who is left once the exclusions have had their say."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.eligibility.facts import DROPS, EXCLUDED, KEPT
from feedrank.jit import Array, allocating, nonallocating


class EligibleCandidates(NamedTuple):
    """`facts` and `matches` cover the candidates, then the pinned items. Later steps number the eligible."""

    facts: Array
    matches: Array
    indices: Array  # of the eligible ones
    drops: Array  # how many candidates were dropped for each cause
    numbers: Array  # [formula, candidate], like `matches`


@nonallocating
def exclude(facts: Array, matches: Array, exclusions: Array) -> None:
    for number in range(len(exclusions)):
        for index in range(len(facts)):
            if matches[exclusions[number], index] and facts[index].drop == KEPT:
                facts[index].drop, facts[index].exclusion = EXCLUDED, number


@allocating
def list_eligible(facts: Array, matches: Array, numbers: Array, candidates: int) -> EligibleCandidates:
    indices, count = np.empty(len(facts), np.int32), 0
    drops = np.zeros(len(DROPS), np.int64)
    for index in range(len(facts)):
        if facts[index].drop == KEPT:
            indices[count] = index
            count += 1
        elif index < candidates:
            drops[facts[index].drop] += 1
    return EligibleCandidates(facts, matches, indices[:count], drops, numbers)


@nonallocating
def close_up(eligible: EligibleCandidates, queues: Array) -> None:
    """Moves the rows of each pin's items up, over those of the items that are not eligible."""
    matches = eligible.matches
    for queue in queues:
        place = queue.first
        for row in range(queue.first, queue.last):
            found = -1
            for index in eligible.indices:
                found = index if matches[row, index] else found
            matches[row][:] = False
            if found >= 0:
                matches[place, found] = True
                place += 1
