"""Builds what a diversity method sees: relevance, vectors, topics and the end of the previous page."""

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.engine.eligibility.facts import rows_of
from feedrank.engine.history import History, latest_seen
from feedrank.engine.items.columns import Columns
from feedrank.engine.request_inputs import RequestInputs
from feedrank.engine.scoring.intents import CLICKS_TO_LEARN_FROM, learn_intents, topics_of
from feedrank.engine.scoring.relevance import SIMILAR, apply_factor, weigh
from feedrank.engine.scoring.vectors import embeddings, nearest_similarities, tf_idf
from feedrank.engine.work import TooManyDimensions
from feedrank.jit import Array, allocating, with_fixed_types
from feedrank.jit.arrays import joined
from feedrank.rules.compile.columns import TOPICS
from feedrank.rules.compile.plan import DiversitySettings, Plan, Weights
from feedrank.selection.pool import Pool, TopicWeights, Vectors
from feedrank.selection.proxies import first_proxies

_latest_seen = with_fixed_types(latest_seen)


def remembered_keys(history: History, plan: Plan) -> list[Array]:
    """The items besides the candidates that `pool_of` may look up."""
    wanted = (False, plan.settings.similar_last), (True, CLICKS_TO_LEARN_FROM * plan.settings.reads_intents)
    keys = [_latest_seen(history.entries, clicks, history.oldest, most)[0] for clicks, most in wanted if most]
    return [*keys, np.array([pick.key for pick in history.tail])] if history.tail else keys


@allocating
def _vectors(
    columns: Columns, rows: Array, candidates: int, settings: DiversitySettings, most_dimensions: int
) -> Vectors:
    if not settings.compares_topics:
        vectors = embeddings(columns, rows, candidates, settings.vector_column)
        if vectors.dimensions > most_dimensions:
            raise TooManyDimensions(vectors.dimensions)
        return vectors
    topics, _ = topics_of(columns, rows, TOPICS, np.empty(0, np.int64))
    if len(topics.intents) > most_dimensions:
        raise TooManyDimensions(len(topics.intents))
    return tf_idf(topics, candidates if len(rows) else 0)


@allocating
def _topics(
    columns: Columns, eligible: EligibleCandidates, rows: Array, inputs: RequestInputs
) -> TopicWeights:
    wanted, shares = inputs.intents
    most_clicks = 0 if len(wanted) else CLICKS_TO_LEARN_FROM
    clicked, times = latest_seen(inputs.entries, True, inputs.oldest, most_clicks)
    topics, ids = topics_of(columns, joined(rows, rows_of(columns, eligible.facts, clicked)), TOPICS, wanted)
    for intent in range(len(ids)):
        topics.intents[ids[intent]] += shares[intent]
    if not len(wanted):
        learn_intents(topics, len(eligible.indices), times, inputs.history_time)
    return topics


@allocating
def _penalise_similar(
    pool: Pool, eligible: EligibleCandidates, penalty: float, predicate: int, breakdown: Array
) -> None:
    nearest = nearest_similarities(pool.vectors, pool.candidates, len(pool.relevance))
    proxies, _ = first_proxies(pool)
    for index in range(pool.candidates):
        if eligible.matches[predicate, eligible.indices[index]]:
            apply_factor(pool.relevance, index, 1 - penalty * nearest[proxies[index]], breakdown, SIMILAR)


@allocating
def pool_of(
    columns: Columns,
    eligible: EligibleCandidates,
    inputs: RequestInputs,
    weights: Weights,
    settings: DiversitySettings,
    breakdown: Array,
) -> Pool:
    count, (tail_rows, tail_relevance) = len(eligible.indices), inputs.tail
    relevance, tie_breakers, is_buried = weigh(columns, eligible, weights, inputs, breakdown)
    relevance = joined(relevance, tail_relevance)
    rows = np.empty(count, np.int32)
    for index in range(count):
        rows[index] = eligible.facts[eligible.indices[index]].row
    rows = joined(rows, tail_rows)
    seen, _ = latest_seen(inputs.entries, False, inputs.oldest, settings.similar_last)
    compared = (
        joined(rows, rows_of(columns, eligible.facts, seen))
        if settings.reads_vectors or len(seen)
        else rows[:0]
    )
    vectors = _vectors(columns, compared, count, settings, inputs.most_dimensions)
    if settings.reads_intents:
        topics = _topics(columns, eligible, rows, inputs)
    else:
        topics = TopicWeights(rows[:0], rows[:0], relevance[:0], relevance[:0])
    size, strength, window = settings.size, settings.strength, settings.window
    pool = Pool(
        count,
        relevance,
        tie_breakers,
        is_buried,
        vectors,
        topics,
        size,
        strength,
        window,
        settings.mmr,
        settings.clusters,
    )
    if len(seen):
        _penalise_similar(pool, eligible, settings.similar_penalty, weights.novelty_predicate, breakdown)
    return pool
