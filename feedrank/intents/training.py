"""From clicks to a model: count them, fit a classifier, and calibrate both on clicks that were held out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from feedrank.intents.clicks import Clicks, Progress, Shares
from feedrank.intents.errors import IntentsError
from feedrank.intents.model import Calibration, Classifier, IntentModel, TopicTable
from feedrank.intents.regression import fit_classifier
from feedrank.intents.text import key_of
from feedrank.jit import Array

MOST_TOPICS = 5000
MOST_COUNTED_QUERIES = 1_000_000
_HELD_OUT = 0.1
_FEWEST_TO_CALIBRATE = 100  # clicks
_MOST_HELD_QUERIES, _MOST_CELLS = 5000, 1_000_000  # a cell is a held-out query's topic
_PULL = 2.0  # toward the default calibration, in nats for each squared log of a ratio to it


def train(clicks: Clicks, items: Mapping[str, Shares], progress: Progress) -> tuple[IntentModel, TopicTable]:
    """(the model, the items' topics). Raises IntentsError."""
    topics, ids = _clicked_topics(clicks, items), {item: row for row, item in enumerate(items)}
    item_topics, rows = _matrix(list(items.values()), topics), dict[str, int]()
    pairs = np.array([(rows.setdefault(text, len(rows)), ids[item]) for text, item in clicks.counts])
    texts, counts = list(rows), np.array(list(clicks.counts.values()))

    def by_topic(of_pairs: Array) -> csr_array:
        return csr_array((of_pairs, tuple(pairs.T)), shape=(len(texts), len(ids))) @ item_topics

    every, calibration = by_topic(counts), Calibration()
    prior = np.maximum(every.sum(axis=0) / every.sum(), np.finfo(np.float32).eps)
    if counts.sum() >= _FEWEST_TO_CALIBRATE:
        # Single clicks are held out, not queries, so as to meet new and seen queries as serving does.
        held = np.random.default_rng(0).binomial(counts, _HELD_OUT)
        rest = by_topic(counts - held)
        trial = fit_classifier(texts, rest, prior, progress(range(len(topics)), "calibrating"))
        calibration = _calibrate(trial, prior, texts, rest, by_topic(held))
    classifier = fit_classifier(texts, every, prior, progress(range(len(topics)), "training"))
    queries = _table(texts, every, MOST_COUNTED_QUERIES)
    return IntentModel(topics, prior, queries, classifier, calibration), _table(list(ids), item_topics)


def _clicked_topics(clicks: Clicks, items: Mapping[str, Shares]) -> list[str]:
    counts = Counter[str]()
    for (_, item), count in clicks.counts.items():
        counts.update(dict.fromkeys(items[item], count))
    if len(counts) == 1:
        raise IntentsError(
            f"every clicked item has the one topic {min(counts)!r}, so there is nothing to learn"
        )
    return [topic for topic, _ in counts.most_common(MOST_TOPICS)]


def _matrix(rows: Sequence[Shares], topics: Sequence[str]) -> csr_array:
    columns = {topic: column for column, topic in enumerate(topics)}
    entries = [
        (share, row, columns[topic])
        for row, shares in enumerate(rows)
        for topic, share in shares.items()
        if topic in columns
    ]
    values, *places = zip(*entries, strict=True)
    return csr_array((values, tuple(places)), shape=(len(rows), len(topics)))


def _table(texts: Sequence[str], matrix: csr_array, most: int | None = None) -> TopicTable:
    """Of the rows that have the highest totals."""
    totals = matrix.sum(axis=1)
    rows = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)][:most]
    keys, order = np.unique([key_of(texts[row]) for row in rows], return_index=True)
    kept = matrix[rows[order]]
    return TopicTable(
        keys, kept.indptr.astype(np.int64), kept.indices.astype(np.uint16), kept.data.astype(np.float32)
    )


def _calibrate(
    classifier: Classifier, prior: Array, texts: Sequence[str], rest: csr_array, held: csr_array
) -> Calibration:
    """The classifier is judged on the queries that are new to it, and the smoothing on the others."""
    most = min(_MOST_HELD_QUERIES, _MOST_CELLS // len(prior))
    is_seen, is_held = rest.sum(axis=1) > 0, held.sum(axis=1) > 0

    def sample(is_wanted: Array) -> tuple[Array, Array, Array]:
        """(evidence, own clicks, held-out clicks)"""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(is_wanted))[:most]
        found = {row: each for row in rows if (each := classifier.evidence(texts[row])) is not None}
        rows, evidence = np.array(list(found), np.int64), np.reshape(list(found.values()), (-1, len(prior)))
        return evidence, rest[rows].toarray(), held[rows].toarray()

    def estimates(calibration: Calibration, evidence: Array) -> Array:
        rows = [calibration.estimate(row, classifier.biases, prior) for row in evidence]
        return np.reshape(rows, evidence.shape)

    evidence, _, wanted = sample(is_held & ~is_seen)
    names = "evidence_scale", "bias_scale", "prior_odds"
    scaled = _fitted(Calibration(), names, lambda c: estimates(c, evidence), wanted)
    seen_evidence, own, wanted = sample(is_held & is_seen)
    estimate = estimates(scaled, seen_evidence)
    return _fitted(
        scaled, ("estimate_clicks", "prior_clicks"), lambda c: c.smoothed(own, estimate, prior), wanted
    )


def _fitted(
    start: Calibration, names: Sequence[str], shares: Callable[[Calibration], Array], clicks: Array
) -> Calibration:
    """With the named values that make the clicks likeliest. Few clicks move them little."""
    clicked = clicks.nonzero()

    def moved(logs: Array) -> Calibration:
        factors = zip(names, np.exp(logs).tolist(), strict=True)
        return start._replace(**{name: getattr(start, name) * factor for name, factor in factors})

    def loss(logs: Array) -> float:
        return float(_PULL * logs @ logs - clicks[clicked] @ np.log(shares(moved(logs))[clicked]))

    return moved(minimize(loss, np.zeros(len(names)), bounds=[(-5, 5)] * len(names), tol=1e-6).x)
