"""The measures of a slate, and their running means."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from statistics import fmean
from typing import NamedTuple

from feedrank.lab.metrics import formulas
from feedrank.lab.metrics.intervals import Means
from feedrank.lab.replay.measured import MeasuredRequest, MeasuredSlate

FRESH_FOR = 86400.0
RANKER = "ranker"

# A number, nothing where the measure is not defined, or (amount, out of).
type Reading = float | tuple[float, float] | None


def _against_truth(
    metric: Callable[..., float | None],
) -> Callable[[MeasuredSlate, MeasuredRequest], Reading]:
    return lambda shown, measured: metric(shown.ids, measured.grades, shown.size)


def _distance(shown: MeasuredSlate, which: int) -> Reading:
    vectors = [item.vector for item in shown.items if item.vector is not None]
    lengths = list(map(len, vectors))
    commonest = max(set(lengths), key=lengths.count, default=0)
    distances = formulas.pairwise_distances([vector for vector in vectors if len(vector) == commonest])
    return distances and distances[which]


def _novelty(shown: MeasuredSlate, measured: MeasuredRequest) -> Reading:
    bits = [each for each in map(measured.popularity.surprise, shown.ids) if each is not None]
    return fmean(bits) if bits else None


def _fresh_share(shown: MeasuredSlate, measured: MeasuredRequest) -> Reading:
    ages = [measured.request.now - item.published_at for item in shown.items if item.published_at is not None]
    return sum(age <= FRESH_FOR for age in ages), len(ages)


def _is_crowded(shown: MeasuredSlate, _: MeasuredRequest) -> Reading:
    counts = Counter(creator for item in shown.items for creator in item.creators)
    return float(max(counts.values()) > 2) if counts else None


def _topics(shown: MeasuredSlate) -> list[formulas.Grades]:
    return [item.topics for item in shown.items]


class Measure(NamedTuple):
    label: str
    read: Callable[[MeasuredSlate, MeasuredRequest], Reading]
    sign: int = 1  # -1 where less is better


MEASURES = {
    "ndcg": Measure("nDCG", _against_truth(formulas.ndcg)),
    "recall": Measure("recall", _against_truth(formulas.recall)),
    "mrr": Measure("MRR", _against_truth(formulas.reciprocal_rank)),
    "score_retained": Measure("score retained", lambda s, at: (at.score_gain(s), at.score_gain(at.ranker))),
    "mean_distance": Measure("mean distance", lambda s, _: _distance(s, 0)),
    "least_distance": Measure("least distance", lambda s, _: _distance(s, 1)),
    "aspect_coverage": Measure(
        "aspect coverage", lambda s, at: formulas.aspect_coverage(_topics(s), at.wanted_topics)
    ),
    "alpha_ndcg": Measure("alpha-nDCG", lambda s, at: at.alpha_ndcg(s)),
    "intent_distance": Measure(
        "distance from intents", lambda s, at: formulas.intent_distance(_topics(s), at.intents), -1
    ),
    "repeat_rate": Measure("repeat rate", lambda s, _: (s.repeats, len(s.ids)), -1),
    "novelty": Measure("novelty, bits", _novelty),
    "fresh_share": Measure("fresh share", _fresh_share),
    "crowded_slates": Measure("3+ by one creator", _is_crowded, -1),
}


def record(
    means: Means, side: Hashable, shown: MeasuredSlate, measured: MeasuredRequest, names: Collection[str]
) -> None:
    """Adds each named measure under the key (side, name)."""
    for name in names:
        reading = MEASURES[name].read(shown, measured)
        amount, out_of = reading if isinstance(reading, tuple) else (reading, 1.0)
        means.add((side, name), amount, out_of)
