"""The measures of a slate."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from feedrank.lab.metrics import formulas
from feedrank.lab.replay.catalogue import Item
from feedrank.lab.replay.measured import MeasuredRequest, MeasuredSlate

FRESH_FOR = 86400.0
RANKER = "ranker"

# A number, nothing where the measure is not defined, or (amount, out of).
type Reading = float | tuple[float, float] | None
type Readings = dict[tuple[int, str], tuple[float, float]]  # by side and measure


def _against_truth(
    metric: Callable[..., float | None],
) -> Callable[[MeasuredSlate, MeasuredRequest], Reading]:
    """A request whose judged items are all irrelevant scores 0, as in trec_eval."""
    return lambda shown, at: metric(shown.ids, at.truth.grades, shown.size) or (0.0 if at.truth else None)


def distance(items: Sequence[Item], which: int) -> float | None:
    """The mean (0) or the least (1) between their embeddings."""
    vectors = [item.vector for item in items if item.vector is not None]
    lengths = list(map(len, vectors))
    commonest = max(set(lengths), key=lengths.count, default=0)
    distances = formulas.pairwise_distances([vector for vector in vectors if len(vector) == commonest])
    return None if distances is None else distances[which]


def is_crowded(items: Sequence[Item]) -> float | None:
    counts = Counter(creator for item in items for creator in item.creators)
    return float(max(counts.values()) > 2) if counts else None


def _novelty(shown: MeasuredSlate, measured: MeasuredRequest) -> Reading:
    bits = [each for each in map(measured.popularity.surprise, shown.ids) if each is not None]
    return fmean(bits) if bits else None


def _fresh_share(shown: MeasuredSlate, measured: MeasuredRequest) -> Reading:
    ages = [measured.request.now - item.published_at for item in shown.items if item.published_at is not None]
    return sum(age <= FRESH_FOR for age in ages), len(ages)


def _intent_distance(shown: MeasuredSlate, measured: MeasuredRequest) -> Reading:
    if not (shown.items and any(item.topics for item in measured.candidates)):
        return None
    return formulas.intent_distance((item.topics for item in shown.items), measured.intents)


def _repeat_rate(shown: MeasuredSlate, measured: MeasuredRequest) -> Reading:
    return (sum(shown.repeats), len(shown.ids)) if measured.request.owner else None


class Measure(NamedTuple):
    label: str
    read: Callable[[MeasuredSlate, MeasuredRequest], Reading]
    needs: str = "slates"
    sign: int = 1  # -1 where less is better
    is_share: bool = False  # its changes are told in percentage points, and those of the others in percent
    favours_short: bool = False  # a slate could look better merely by lacking items


_TRUTH, _VECTORS = "--truth", "slates of two or more items that have an `embedding`"
_ASPECTS = "items that have `topics`, or truth with subtopics"

MEASURES = {
    "empty_slates": Measure(
        "empty slates", lambda s, _: float(not s.ids) if s.size else None, sign=-1, is_share=True
    ),
    "short_slates": Measure(
        "short slates",
        lambda s, _: float(0 < len(s.ids) < s.size) if s.size else None,
        sign=-1,
        is_share=True,
    ),
    "ndcg": Measure("nDCG", _against_truth(formulas.ndcg), _TRUTH),
    "recall": Measure("recall", _against_truth(formulas.recall), _TRUTH),
    "mrr": Measure("MRR", _against_truth(formulas.reciprocal_rank), _TRUTH),
    "score_retained": Measure(
        "score retained", lambda s, at: (at.score_gain(s), at.score_gain(at.ranker)), "scores", is_share=True
    ),
    "mean_distance": Measure(
        "mean distance", lambda s, _: distance(s.items, 0), _VECTORS, favours_short=True
    ),
    "least_distance": Measure(
        "least distance", lambda s, _: distance(s.items, 1), _VECTORS, favours_short=True
    ),
    "aspect_coverage": Measure("aspect coverage", lambda s, at: at.aspect_coverage(s), _ASPECTS),
    "alpha_ndcg": Measure("alpha-nDCG", lambda s, at: at.alpha_ndcg(s), _ASPECTS),
    "intent_distance": Measure(
        "distance from intents",
        _intent_distance,
        "items that have `topics`, and `intents` or clicks",
        -1,
        favours_short=True,
    ),
    "repeat_rate": Measure(
        "repeat rate", _repeat_rate, "requests that name a user or a session", -1, True, True
    ),
    "novelty": Measure("novelty, bits", _novelty, "impressions or clicks in --events", favours_short=True),
    "fresh_share": Measure("fresh share", _fresh_share, "items that have `published_at`", 1, True, True),
    "crowded_slates": Measure(
        "3+ by one creator", lambda s, _: is_crowded(s.items), "items that have a `creator`", -1, True, True
    ),
}


def read(sides: Sequence[MeasuredSlate], measured: MeasuredRequest, names: Collection[str]) -> Readings:
    """A measure that favours short slates reads, on every side, only as many items as the shortest has."""
    shortest, readings = min(len(shown.ids) for shown in sides), {}
    for side, shown in enumerate(sides):
        alike = shown.cut_to(shortest)
        for name in names:
            measure = MEASURES[name]
            reading = measure.read(alike if measure.favours_short else shown, measured)
            if reading is not None:
                readings[side, name] = reading if isinstance(reading, tuple) else (reading, 1.0)
    return readings
