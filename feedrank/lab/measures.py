"""The measures of a slate, and their running means."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from statistics import fmean
from typing import NamedTuple

from feedrank.lab import metrics
from feedrank.lab.intervals import Means
from feedrank.lab.situation import Shown, Situation

FRESH_FOR = 86400.0
RANKER = "ranker"

# A number, nothing where the measure is not defined, or (amount, out of).
type Reading = float | tuple[float, float] | None


def _against_truth(metric: Callable[..., float | None]) -> Callable[[Shown, Situation], Reading]:
    return lambda shown, situation: metric(shown.ids, situation.grades, shown.size)


def _distance(shown: Shown, which: int) -> Reading:
    vectors = [item.vector for item in shown.items if item.vector is not None]
    lengths = list(map(len, vectors))
    commonest = max(set(lengths), key=lengths.count, default=0)
    distances = metrics.pairwise_distances([vector for vector in vectors if len(vector) == commonest])
    return distances and distances[which]


def _novelty(shown: Shown, situation: Situation) -> Reading:
    bits = [each for each in map(situation.popularity.surprise, shown.ids) if each is not None]
    return fmean(bits) if bits else None


def _fresh_share(shown: Shown, situation: Situation) -> Reading:
    ages = [
        situation.request.now - item.published_at for item in shown.items if item.published_at is not None
    ]
    return sum(age <= FRESH_FOR for age in ages), len(ages)


def _is_crowded(shown: Shown, _: Situation) -> Reading:
    counts = Counter(creator for item in shown.items for creator in item.creators)
    return float(max(counts.values()) > 2) if counts else None


def _topics(shown: Shown) -> list[metrics.Grades]:
    return [item.topics for item in shown.items]


class Measure(NamedTuple):
    label: str
    read: Callable[[Shown, Situation], Reading]
    sign: int = 1  # -1 where less is better


MEASURES = {
    "ndcg": Measure("nDCG", _against_truth(metrics.ndcg)),
    "recall": Measure("recall", _against_truth(metrics.recall)),
    "mrr": Measure("MRR", _against_truth(metrics.reciprocal_rank)),
    "score_retained": Measure("score retained", lambda s, at: (at.score_gain(s), at.score_gain(at.ranker))),
    "mean_distance": Measure("mean distance", lambda s, _: _distance(s, 0)),
    "least_distance": Measure("least distance", lambda s, _: _distance(s, 1)),
    "aspect_coverage": Measure(
        "aspect coverage", lambda s, at: metrics.aspect_coverage(_topics(s), at.wanted_topics)
    ),
    "alpha_ndcg": Measure("alpha-nDCG", lambda s, at: at.alpha_ndcg(s)),
    "intent_distance": Measure(
        "distance from intents", lambda s, at: metrics.intent_distance(_topics(s), at.intents), -1
    ),
    "repeat_rate": Measure("repeat rate", lambda s, _: (s.repeats, len(s.ids)), -1),
    "novelty": Measure("novelty, bits", _novelty),
    "fresh_share": Measure("fresh share", _fresh_share),
    "crowded_slates": Measure("3+ by one creator", _is_crowded, -1),
}


def record(means: Means, side: Hashable, shown: Shown, situation: Situation, names: Collection[str]) -> None:
    """Adds each named measure under the key (side, name)."""
    for name in names:
        reading = MEASURES[name].read(shown, situation)
        amount, out_of = reading if isinstance(reading, tuple) else (reading, 1.0)
        means.add((side, name), amount, out_of)
