"""Builds what a diversity method sees: relevance, vectors, topics and the end of the previous page."""

import numpy as np

from feedrank.engine.columns import Columns
from feedrank.engine.facts import latest, rows_of
from feedrank.engine.history import CLICKED, SEEN, History
from feedrank.engine.intents import CLICKS_TO_LEARN_FROM, learn_intents, topics_of
from feedrank.engine.matching import Field
from feedrank.engine.occasion import Occasion
from feedrank.engine.relevance import SIMILAR, apply_factor, weigh
from feedrank.engine.vectors import embeddings, nearest_similarities, tf_idf
from feedrank.engine.work import TooManyDimensions
from feedrank.jit import Array, stage
from feedrank.jit.arrays import joined
from feedrank.rules.plan import Plan, Tuning, Weights
from feedrank.selection.donors import first_donors
from feedrank.selection.pool import Pool, Topics, Vectors


def remembered_keys(history: History, plan: Plan) -> list[Array]:
    """The items besides the candidates that `pool_of` may look up."""
    wanted = (SEEN, plan.tuning.similar_last), (CLICKED, CLICKS_TO_LEARN_FROM * plan.tuning.reads_intents)
    keys = [latest(history.entries, kind, float(history.oldest), most)[0] for kind, most in wanted if most]
    return [*keys, np.array([pick.key for pick in history.tail])] if history.tail else keys


@stage
def _vectors(columns: Columns, rows: Array, candidates: int, tuning: Tuning, most_dimensions: int) -> Vectors:
    if not tuning.compares_topics:
        vectors = embeddings(columns, rows, candidates)
        if vectors.dimensions > most_dimensions:
            raise TooManyDimensions(vectors.dimensions)
        return vectors
    topics, _ = topics_of(columns, rows, tuning.topics_column, np.empty(0, np.int64))
    if len(topics.intents) > most_dimensions:
        raise TooManyDimensions(len(topics.intents))
    return tf_idf(topics, candidates if len(rows) else 0)


@stage
def _topics(columns: Columns, field: Field, rows: Array, occasion: Occasion, column: int) -> Topics:
    wanted, shares = occasion.intents
    most_clicks = 0 if len(wanted) else CLICKS_TO_LEARN_FROM
    clicked, times = latest(occasion.entries, CLICKED, occasion.oldest, most_clicks)
    topics, ids = topics_of(columns, joined(rows, rows_of(columns, field.facts, clicked)), column, wanted)
    for intent in range(len(ids)):
        topics.intents[ids[intent]] += shares[intent]
    if not len(wanted):
        learn_intents(topics, len(field.eligible), times, occasion.history_time)
    return topics


@stage
def _penalise_similar(pool: Pool, field: Field, penalty: float, predicate: int, breakdown: Array) -> None:
    nearest = nearest_similarities(pool.vectors, pool.candidates, len(pool.relevance))
    donors, _ = first_donors(pool)
    for index in range(pool.candidates):
        if field.matches[predicate, field.eligible[index]]:
            apply_factor(pool.relevance, index, 1 - penalty * nearest[donors[index]], breakdown, SIMILAR)


@stage
def pool_of(
    columns: Columns, field: Field, occasion: Occasion, weights: Weights, tuning: Tuning, breakdown: Array
) -> Pool:
    count, (tail_rows, tail_relevance) = len(field.eligible), occasion.tail
    relevance, tie_breakers, is_buried = weigh(columns, field, weights, occasion, breakdown)
    relevance = joined(relevance, tail_relevance)
    rows = np.empty(count, np.int32)
    for index in range(count):
        rows[index] = field.facts[field.eligible[index]].row
    rows = joined(rows, tail_rows)
    seen, _ = latest(occasion.entries, SEEN, occasion.oldest, tuning.similar_last)
    compared = (
        joined(rows, rows_of(columns, field.facts, seen)) if tuning.reads_vectors or len(seen) else rows[:0]
    )
    vectors = _vectors(columns, compared, count, tuning, occasion.most_dimensions)
    if tuning.reads_intents:
        topics = _topics(columns, field, rows, occasion, tuning.topics_column)
    else:
        topics = Topics(rows[:0], rows[:0], relevance[:0], relevance[:0])
    size, strength, window, mmr, clusters = tuning[:5]
    pool = Pool(
        count, relevance, tie_breakers, is_buried, vectors, topics, size, strength, window, mmr, clusters
    )
    if len(seen):
        _penalise_similar(pool, field, tuning.similar_penalty, weights.novelty_predicate, breakdown)
    return pool
