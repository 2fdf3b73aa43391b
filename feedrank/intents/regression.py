"""Fits the classifier with scikit-learn: one topic at a time, so that many topics take no more memory."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]

from feedrank.intents.model import Classifier
from feedrank.intents.text import ngram_keys
from feedrank.jit import Array

MOST_QUERIES = 200_000
MOST_NGRAMS = 200_000
WEIGHTS_PER_NGRAM = 16
_PENALTY = 0.1  # against the log loss summed over queries
_TOLERANCE = 0.2  # of that sum's gradient
_FEWEST_NEGATIVES, _NEGATIVES_PER_POSITIVE = 2000, 3


def fit_classifier(
    texts: Sequence[str], clicks: csr_array, prior: Array, topics: Iterable[int]
) -> Classifier:
    """`clicks` has a row for each text. `topics` counts through its columns, and may show progress."""
    random, totals = np.random.default_rng(0), clicks.sum(axis=1)
    shuffled = random.permutation(np.flatnonzero(totals))
    chosen = shuffled[np.argsort(-totals[shuffled], kind="stable")[:MOST_QUERIES]]
    keys, rarities, features = _features([texts[row] for row in chosen])
    # A last, empty query is clicked as the prior says, so that every topic has examples on both sides.
    features.resize(len(chosen) + 1, len(keys))
    # Frequent queries count for more, but do not drown the rare ones, which new queries resemble.
    importance = np.append(np.log2(1 + totals[chosen]), 1.0)
    by_topic = clicks[chosen].tocsc()
    shape = len(keys), min(WEIGHTS_PER_NGRAM, len(prior))
    fitted = Classifier(keys, np.zeros(shape, np.uint16), np.zeros(shape, np.float32), np.zeros(len(prior)))
    for topic in topics:
        shares = np.append(by_topic[:, [topic]].toarray().ravel() / totals[chosen], prior[topic])
        ngrams, weights, fitted.biases[topic] = _fit_topic(features, shares, importance, random)
        _keep_heaviest(fitted, topic, ngrams, weights * rarities[ngrams])
    return fitted


def _features(texts: Sequence[str]) -> tuple[Array, Array, csr_array]:
    """(the commonest n-grams' keys, their IDF, a row for each text as `Classifier.evidence` weighs it)"""
    each = [ngram_keys(text) for text in texts]
    lengths = np.array([len(keys) for keys in each])
    keys, columns, counts = np.unique(np.concatenate(each), return_inverse=True, return_counts=True)
    matrix = csr_array((np.repeat(lengths**-0.5, lengths), columns, np.append(0, lengths.cumsum())))
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_NGRAMS])
    rarities = np.log1p(len(texts) / counts[kept]) / np.log1p(len(texts))
    return keys[kept], rarities, csr_array(matrix[:, kept] * rarities)


def _fit_topic(
    features: csr_array, shares: Array, importance: Array, random: np.random.Generator
) -> tuple[Array, Array, float]:
    """(n-grams, their weights, the bias). A query with a share of 0.7 is 0.7 of a yes and 0.3 of a no."""
    yes, never = np.flatnonzero(shares), np.flatnonzero(shares == 0)
    sampled = random.permutation(never)[: max(_FEWEST_NEGATIVES, _NEGATIVES_PER_POSITIVE * len(yes))]
    partly = yes[shares[yes] < 1]
    rows = np.concatenate((yes, partly, sampled))
    stands_for = np.full(len(sampled), len(never) / max(1, len(sampled)))
    counts = np.concatenate((shares[yes], 1 - shares[partly], stands_for)) * importance[rows]
    examples = features[rows]
    ngrams = np.flatnonzero(np.bincount(examples.indices))
    tolerance = _TOLERANCE / counts.sum()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # calibration follows
        regression = LogisticRegression(alpha=_PENALTY, solver="newton-cg", tol=tolerance, max_iter=30)
        regression.fit(examples[:, ngrams], np.arange(len(rows)) < len(yes), counts)
    return ngrams, regression.coef_[0], float(regression.intercept_[0])


def _keep_heaviest(classifier: Classifier, topic: int, ngrams: Array, weights: Array) -> None:
    held = np.abs(classifier.weights[ngrams])
    is_heavier = np.abs(weights) > held.min(axis=1)
    places = ngrams[is_heavier], held[is_heavier].argmin(axis=1)
    classifier.topics[places], classifier.weights[places] = topic, weights[is_heavier]
