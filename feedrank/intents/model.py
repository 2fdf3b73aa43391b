"""From a query to each topic's share of its clicks."""

from typing import NamedTuple

import numpy as np

from feedrank.intents.kernels import add_weights, calibrated_shares, highest
from feedrank.intents.text import key_of, ngram_keys, normalised
from feedrank.jit import Array
from feedrank.messages import Id

MOST_INTENTS = 32
_LEAST_OF_THE_HIGHEST = 0.01


class TopicTable(NamedTuple):
    """The text whose key is `keys[i]` has `amounts[starts[i]:starts[i + 1]]` of those `topics`."""

    keys: Array  # ascending
    starts: Array
    topics: Array
    amounts: Array

    def find(self, text: str) -> tuple[Array, Array] | None:
        """(its topics, their amounts)"""
        key = key_of(text)
        row = self.keys.searchsorted(key)
        if row == len(self.keys) or self.keys[row] != key:
            return None
        entries = slice(self.starts[row], self.starts[row + 1])
        return self.topics[entries], self.amounts[entries]


class Classifier(NamedTuple):
    """A logistic regression for each topic. An n-gram keeps only its few heaviest weights."""

    keys: Array  # of the n-grams, ascending
    topics: Array  # a row for each n-gram
    weights: Array  # the same
    biases: Array

    def evidence(self, text: str) -> Array | None:
        """What the text adds to each topic's logit. None if it has no known n-gram."""
        wanted, sums = ngram_keys(text), np.zeros(len(self.biases))
        found = add_weights(
            wanted, self.keys.searchsorted(wanted), self.keys, self.topics, self.weights, sums
        )
        return sums if found else None


class Calibration(NamedTuple):
    """Fitted to held-out clicks. The defaults serve a log that is too small for that."""

    evidence_scale: float = 1.0
    bias_scale: float = 1.0
    prior_odds: float = 0.01  # the prior's weight in an estimate, beside the classifier's 1
    estimate_clicks: float = 1.0  # the estimate counts as this many clicks beside a query's own
    prior_clicks: float = 0.1  # and so does the prior

    def estimate(self, evidence: Array, biases: Array, prior: Array) -> Array:
        return calibrated_shares(
            evidence, biases, prior, self.evidence_scale, self.bias_scale, self.prior_odds
        )

    def smoothed(self, clicks: Array, estimate: Array, prior: Array) -> Array:
        """For a query, or for rows of them."""
        counted: Array = clicks + self.estimate_clicks * estimate + self.prior_clicks * prior
        return counted / counted.sum(axis=-1, keepdims=True)


class IntentModel(NamedTuple):
    topics: list[str]
    prior: Array  # each topic's share of all clicks
    queries: TopicTable  # their clicks
    classifier: Classifier
    calibration: Calibration

    def shares(self, text: str) -> Array | None:
        """Of every topic, for a normalised query. None if the model knows nothing of it."""
        evidence = self.classifier.evidence(text)
        found, biases = self.queries.find(text), self.classifier.biases
        estimate = None if evidence is None else self.calibration.estimate(evidence, biases, self.prior)
        if found is None:
            return estimate
        clicks = np.bincount(*found, len(self.topics))
        return self.calibration.smoothed(clicks, self.prior if estimate is None else estimate, self.prior)

    def intents(self, query: str) -> dict[Id, float]:
        """The likeliest topics, as a request would give them."""
        shares = self.shares(normalised(query))
        if shares is None:
            return {}
        kept = highest(shares, MOST_INTENTS, _LEAST_OF_THE_HIGHEST)
        return {
            self.topics[at]: share for at, share in zip(kept.tolist(), shares[kept].tolist(), strict=True)
        }

    def warm_up(self) -> None:
        """Compile every kernel, so that no query waits for one."""
        self.classifier.evidence("")
        shares = self.calibration.estimate(self.prior, self.classifier.biases, self.prior)
        highest(shares, MOST_INTENTS, _LEAST_OF_THE_HIGHEST)
