"""Measures of one ranked list. Each gives None where it is not defined."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Grades = Mapping[str, float]  # the relevant items, each with a gain above 0
type Aspects = Mapping[str, Collection[str]]  # the relevant items, each with the aspects that it covers

ALPHA = 0.5


def dcg(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank) for rank, gain in enumerate(gains, 2))


def ndcg(ranking: Sequence[str], grades: Grades, cutoff: int) -> float | None:
    """With linear gains, as in trec_eval. The ideal list includes relevant items that were never ranked."""
    ideal = dcg(sorted(grades.values(), reverse=True)[:cutoff])
    return dcg(grades.get(item, 0) for item in ranking[:cutoff]) / ideal if ideal else None


def recall(ranking: Sequence[str], grades: Grades, cutoff: int) -> float | None:
    return len(grades.keys() & ranking[:cutoff]) / len(grades) if grades else None


def reciprocal_rank(ranking: Sequence[str], grades: Grades, cutoff: int) -> float | None:
    hits = (1 / rank for rank, item in enumerate(ranking[:cutoff], 1) if item in grades)
    return next(hits, 0.0) if grades else None


def _alpha_dcg(ranking: Sequence[str], aspects: Aspects) -> float:
    """Clarke et al. 2008: an aspect is worth 1 - ALPHA times less with each item that has covered it."""
    covered, gains = Counter[str](), []
    for item in ranking:
        gains.append(sum((1 - ALPHA) ** covered[aspect] for aspect in aspects.get(item, ())))
        covered.update(list(aspects.get(item, ())))
    return dcg(gains)


def _ideal_alpha_dcg(aspects: Aspects, cutoff: int) -> float:
    """The true ideal is NP-hard. This is ndeval's greedy one, in which ties go to the last id."""
    items, numbers = sorted(aspects, reverse=True), dict[str, int]()
    pairs = [(row, numbers.setdefault(a, len(numbers))) for row, i in enumerate(items) for a in aspects[i]]
    if not pairs:
        return 0.0
    (rows, columns), worth, gains = np.array(pairs).T, np.ones(len(numbers)), []
    is_left = np.ones(len(items))
    for _ in range(min(cutoff, len(items))):
        offers = np.bincount(rows, worth[columns], len(items)) * is_left
        best = offers.argmax()
        gains.append(float(offers[best]))
        worth[columns[rows == best]] *= 1 - ALPHA
        is_left[best] = 0
    return dcg(gains)


def alpha_ndcg(aspects: Aspects, cutoff: int) -> Callable[[Sequence[str]], float | None]:
    """The measure of a ranking. The ideal is costly, so it is worked out once for any number of them."""
    ideal = _ideal_alpha_dcg(aspects, cutoff)
    return lambda ranking: _alpha_dcg(ranking[:cutoff], aspects) / ideal if ideal else None


def aspect_coverage(shown: Iterable[Collection[str]], wanted: Collection[str]) -> float | None:
    """The share of the wanted aspects that some item has, also known as subtopic recall."""
    return len({a for aspects in shown for a in aspects if a in wanted}) / len(wanted) if wanted else None


def topic_shares(votes: Iterable[tuple[Mapping[str, float], float]]) -> dict[str, float]:
    """Each (topics, vote) splits its vote among the topics by their weights. The shares sum to 1."""
    shares: dict[str, float] = {}
    for topics, vote in votes:
        total = sum(topics.values())
        for topic, weight in topics.items():
            shares[topic] = shares.get(topic, 0) + vote * weight / total
    total = sum(shares.values())
    return {topic: share / total for topic, share in shares.items() if share}


def intent_distance(shown: Iterable[Mapping[str, float]], intents: Mapping[str, float]) -> float | None:
    """The total variation, 0 to 1, between the items' topics and `intents`, which sum to 1."""
    shares = topic_shares((topics, 1) for topics in shown)
    overlap = sum(min(share, intents.get(topic, 0)) for topic, share in shares.items())
    return max(0.0, 1 - overlap) if intents else None


def pairwise_distances(vectors: ArrayLike) -> tuple[float, float] | None:
    """The (mean, least) cosine distance between the rows, none of which may be zero."""
    rows = np.array(vectors, np.float64)
    if len(rows) < 2:
        return None
    products = rows @ rows.T
    lengths = np.sqrt(products.diagonal())
    cosines = products / lengths / lengths[:, None]
    mean = (cosines.sum() - len(rows)) / (len(rows) * (len(rows) - 1))
    cosines.flat[:: len(rows) + 1] = -1
    return max(0.0, float(1 - mean)), max(0.0, float(1 - cosines.max()))


def lorenz_curve(amounts: Collection[float]) -> NDArray[np.float64]:
    """The share of the total that the poorest 0, 1, ... n hold. The total must be above 0."""
    held = np.cumsum([0.0, *sorted(amounts)])
    return np.asarray(held / held[-1])


def gini(amounts: Collection[float]) -> float | None:
    """0 when all have the same, and near 1 when one has everything."""
    return float(1 - 2 * np.trapezoid(lorenz_curve(amounts)) / len(amounts)) if any(amounts) else None
