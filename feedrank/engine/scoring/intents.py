"""The candidates' topics, and how much the user wants each."""

import numpy as np

from feedrank.engine.items.columns import Columns, values_of
from feedrank.jit import Array, allocating, kernel, nonallocating
from feedrank.jit.keys import number_keys
from feedrank.selection.pool import TopicWeights

CLICKS_TO_LEARN_FROM = 50
CLICK_HALF_LIFE = 14 * 86400.0


@allocating
def topics_of(columns: Columns, rows: Array, column: int, wanted: Array) -> tuple[TopicWeights, Array]:
    """(the rows' topics with no intents yet, the ids of the `wanted` topic keys)"""
    keys = [value.key for row in rows for value in values_of(columns, row, column) if value.key]
    keys.extend([key or 1 for key in wanted])
    numbers, count = number_keys(np.array(keys, np.int64))
    starts = np.zeros(len(rows) + 1, np.int32)
    ids, weights = np.empty(len(keys), np.int32), np.empty(len(keys))
    last_holder, read, filled = np.full(count, -1, np.int32), 0, 0
    for index in range(len(rows)):
        heaviest = 1.0
        for value in values_of(columns, rows[index], column):
            if not value.key:
                continue
            if last_holder[numbers[read]] != index:
                last_holder[numbers[read]], heaviest = index, max(heaviest, value.number)
                ids[filled], weights[filled] = numbers[read], value.number
                filled += 1
            read += 1
        for entry in range(starts[index], filled):
            weights[entry] /= heaviest
        starts[index + 1] = filled
    return TopicWeights(starts, ids[:filled], weights[:filled], np.zeros(count)), numbers[read:]


@nonallocating
def _spread(topics: TopicWeights, index: int, mass: float) -> float:
    """Share `mass` among an item's topics, by their weights. Returns how much was shared out."""
    entries, total = range(topics.starts[index], topics.starts[index + 1]), 0.0
    for entry in entries:
        total += topics.weights[entry]
    for entry in entries:
        topics.intents[topics.ids[entry]] += mass * topics.weights[entry] / total
    return mass if total else 0.0


@kernel
def learn_intents(topics: TopicWeights, candidates: int, click_times: Array, now: float) -> None:
    """The last rows are the clicked items. The candidates' topics count as one more, fresh, click."""
    with_topics = 0.0
    for index in range(candidates):
        with_topics += _spread(topics, index, 1.0)
    for topic in range(len(topics.intents)):
        topics.intents[topic] /= max(1.0, with_topics)
    total, first_click = 1.0, len(topics.starts) - 1 - len(click_times)
    for click in range(len(click_times)):
        weight = np.exp2(-max(0.0, now - click_times[click]) / CLICK_HALF_LIFE)
        total += _spread(topics, first_click + click, weight)
    for topic in range(len(topics.intents)):
        topics.intents[topic] /= total
