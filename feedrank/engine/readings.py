"""What the candidates have for one subject of a condition, gathered once for all the tests that read it."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.columns import ABSENT, Columns, values_of
from feedrank.engine.facts import KEPT, age_of
from feedrank.jit import Array, inline, stage
from feedrank.jit.keys import mix
from feedrank.messages import wire
from feedrank.rules.conditions import AGE, FOLLOWED, IMPRESSIONS, SCORE, score_key


class Readings(NamedTuple):
    """The first three have an entry for each value, and the others one for each candidate."""

    owners: Array
    keys: Array
    numbers: Array
    is_present: Array
    is_readable: Array  # present, and a number wherever one is wanted


@inline
def _derived(
    columns: Columns, facts: Array, index: int, row: int, subject: int, now: float
) -> tuple[int, float]:
    """(key, number), with NaN for missing."""
    fact = facts[index]
    if subject == AGE:
        return 0, age_of(columns, row, now)
    if subject == SCORE:
        return score_key(fact.score), float(fact.score)
    if subject == IMPRESSIONS:
        return 0, float(max(columns.rows[row].impressions, columns.rows[row].clicks))
    flag = fact.is_followed if subject == FOLLOWED else fact.seen_at > 0
    return mix(0, wire.TRUE_KEY_WORD if flag else wire.FALSE_KEY_WORD), 0.0


@stage
def read(columns: Columns, facts: Array, subject: int, now: float, ignores_inline: bool) -> Readings:
    """Candidates that are already dropped get no values, so a repeated id cannot multiply a long list."""
    count, total = len(facts), len(facts) if subject < 0 else 0
    for index in range(count if subject >= 0 else 0):
        row = facts[index].stored_row if ignores_inline else facts[index].row
        total += max(0, columns.spans[row, subject, 1]) * (facts[index].drop == KEPT)
    owners, keys, numbers = np.empty(total, np.uint32), np.empty(total, np.int64), np.empty(total)
    is_present, is_readable, filled = np.zeros(count, np.bool_), np.zeros(count, np.bool_), 0
    for index in range(count):
        row = facts[index].stored_row if ignores_inline else facts[index].row
        if subject < 0:
            owners[index], (keys[index], numbers[index]) = (
                index,
                _derived(columns, facts, index, row, subject, now),
            )
            is_present[index] = is_readable[index] = numbers[index] == numbers[index]
        elif facts[index].drop == KEPT:
            is_present[index] = readable = columns.spans[row, subject, 1] != ABSENT
            for value in values_of(columns, row, subject):
                owners[filled], keys[filled], numbers[filled] = index, value.key, value.number
                readable &= value.number == value.number
                filled += 1
            is_readable[index] = readable
    return Readings(owners, keys, numbers, is_present, is_readable)
