"""How well a model foretells the topics of clicks, beside the prior, which ignores the query."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from feedrank.intents.clicks import Clicks, Progress, Shares
from feedrank.intents.model import IntentModel, TopicTable
from feedrank.jit import Array


class KnownItems:
    """The items that the model was trained with, under any `newer` ones."""

    def __init__(self, model: IntentModel, stored: TopicTable, newer: Mapping[str, Shares]) -> None:
        self._stored, self._newer = stored, newer
        self._numbers = {topic: number for number, topic in enumerate(model.topics)}
        self.find = lru_cache(maxsize=100_000)(self._find)

    def has_topics(self, item: str) -> bool:
        return self.find(item) is not None

    def _find(self, item: str) -> tuple[Array, Array] | None:
        """(those of its topics that the model has, their shares)"""
        if item not in self._newer:
            return self._stored.find(item)
        known = {self._numbers[t]: share for t, share in self._newer[item].items() if t in self._numbers}
        return (np.array(list(known)), np.array(list(known.values()))) if known else None


@dataclass(frozen=True)
class Scores:
    """Means over clicks. Log loss is in nats."""

    queries: int
    clicks: int
    log_loss: float
    prior_log_loss: float
    top_topic_expected: float  # the share of clicks that the model gives its likeliest topic
    top_topic_clicked: float  # the share that this topic got


def evaluate(model: IntentModel, clicks: Clicks, items: KnownItems, progress: Progress) -> dict[str, Scores]:
    """For `all` queries, those `seen` in training and the `new`. A group without clicks is left out."""
    by_query: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for (text, item), count in clicks.counts.items():
        by_query[text].append((item, count))
    sums, prior_losses = {group: np.zeros(6) for group in ("all", "seen", "new")}, -np.log(model.prior)
    for text, clicked in progress(by_query.items(), "measuring"):
        wanted, shares = _by_topic(clicked, items, len(model.topics)), model.shares(text)
        shares = model.prior if shares is None else shares
        top, total = shares.argmax(), sum(count for _, count in clicked)
        row = 1, total, -np.log(shares) @ wanted, prior_losses @ wanted, total * shares[top], wanted[top]
        for group in ("all", "new" if model.queries.find(text) is None else "seen"):
            sums[group] += np.array(row)
    return {
        group: Scores(int(each[0]), int(each[1]), *(each[2:] / each[1]).tolist())
        for group, each in sums.items()
        if each[0]
    }


def _by_topic(clicked: list[tuple[str, int]], items: KnownItems, count: int) -> Array:
    wanted = np.zeros(count)
    for item, clicks in clicked:
        if found := items.find(item):
            topics, shares = found
            wanted[topics] += clicks * shares / shares.sum()
    return wanted
