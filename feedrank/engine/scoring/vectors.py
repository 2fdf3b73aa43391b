"""The vectors that similarity is measured on: the items' embeddings, or TF-IDF weights of their topics."""

import numpy as np

from feedrank.engine.items.columns import FLOATS_IN_A_VALUE, Columns
from feedrank.jit import Array, allocating, inline, kernel, nonallocating
from feedrank.jit.arrays import counting
from feedrank.jit.prefetch import prefetch
from feedrank.messages.errors import MAX_DIMENSIONS
from feedrank.rules.compile.columns import NO_COLUMN
from feedrank.selection.linalg.directions import append
from feedrank.selection.linalg.nearest import Nearest, catch_up, new_nearest
from feedrank.selection.pool import TopicWeights, Vectors, inverse_length

# So few stay in the nearest cache while they meet every other vector. The CPU fetches the rest of a long one.
_AT_ONCE, _FLOATS_AHEAD, _FLOATS_IN_A_LINE = 8, 256, 16


@inline
def _vector_of(columns: Columns, row: int, column: int) -> tuple[int, int, float]:
    """(where its floats start, its dimensions, its scale)"""
    if column == NO_COLUMN:
        return columns.rows[row].vector, int(columns.rows[row].dimensions), columns.rows[row].scale
    head = columns.spans[row, column, 0]
    if columns.spans[row, column, 1] < 2:
        return 0, 0, 0.0
    return (head + 1) * FLOATS_IN_A_VALUE, columns.values[head].key, columns.values[head].number


@kernel
def embeddings(columns: Columns, rows: Array, candidates: int, column: int) -> Vectors:
    """With NO_COLUMN, the usual ones. Only those of the candidates' commonest dimension are usable."""
    counts, commonest = np.zeros(MAX_DIMENSIONS + 1, np.int16), 0
    for row in rows[:candidates]:
        _, dimensions, scale = _vector_of(columns, row, column)
        if scale > 0:
            counts[dimensions] += 1
            commonest = dimensions if counts[dimensions] > counts[commonest] else commonest
    starts, scales = np.zeros(len(rows), np.int64), np.zeros(len(rows))
    for index in range(len(rows)):
        start, dimensions, scale = _vector_of(columns, rows[index], column)
        if dimensions == commonest:
            starts[index], scales[index] = start, scale
    floats = columns.vectors if column == NO_COLUMN else columns.values.view(np.float32)
    return Vectors(floats, starts, scales, int(np.int64(commonest)))


@allocating
def tf_idf(topics: TopicWeights, candidates: int) -> Vectors:
    """A topic weighs its weight on the item times 1 + ln((1 + candidates) / (1 + those that have it))."""
    entries, dimensions = len(topics.starts) - 1, len(topics.intents)
    frequencies = np.zeros(dimensions)
    for topic in topics.ids[: topics.starts[candidates]]:
        frequencies[topic] += 1
    values = np.zeros(entries * dimensions, np.float32)
    starts, scales = np.empty(entries, np.int64), np.empty(entries)
    for index in range(entries):
        starts[index] = index * dimensions
        for entry in range(topics.starts[index], topics.starts[index + 1]):
            rarity = 1 + np.log((1 + candidates) / (1 + frequencies[topics.ids[entry]]))
            values[starts[index] + topics.ids[entry]] = topics.weights[entry] * rarity
        scales[index] = inverse_length(values[starts[index] : starts[index] + dimensions])
    return Vectors(values, starts, scales, dimensions)


@nonallocating
def _compare(nearest: Nearest, vectors: Vectors, everyone: Array) -> None:
    for first in range(0, len(everyone), _AT_ONCE):
        for later in everyone[first + _AT_ONCE : first + 2 * _AT_ONCE]:
            for offset in range(0, min(vectors.dimensions, _FLOATS_AHEAD), _FLOATS_IN_A_LINE):
                prefetch(vectors.values, vectors.starts[later] + offset)
        catch_up(nearest, vectors, everyone[first : first + _AT_ONCE], nearest.cosines, 0.0, -np.inf)
    for index in everyone:
        nearest.cosines[index] = min(1.0, nearest.cosines[index])


@allocating
def nearest_similarities(vectors: Vectors, candidates: int, first_other: int) -> Array:
    """Each candidate's highest similarity, from 0 to 1, to the vectors from `first_other` on."""
    nearest = new_nearest(len(vectors.scales) - first_other, vectors.dimensions, candidates)
    for other in range(first_other, len(vectors.scales)):
        append(nearest.others, vectors, other)
    _compare(nearest, vectors, counting(candidates))
    return nearest.cosines
