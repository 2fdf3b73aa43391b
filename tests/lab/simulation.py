"""Logs with known click rates. `python -m tests.lab.simulation` prints how often the intervals cover them."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from feedrank import Reranker
from feedrank.lab.metrics.off_policy import Estimator, outcomes
from feedrank.lab.replay.traffic import Files, Traffic
from feedrank.rules import parse_rules
from tests.lab.running import DAY, HOUR, NOW, Lab, request

# The cap ties the second draw to the first, and bars n4 outright.
_SHARED = "size: 4\nrules: [{name: cap, type: quota, per: creator, max: 1}]\n"
LOGGING = _SHARED + "exploration: {positions: [2, 4], max_age: 5d}"
TARGET = _SHARED + "exploration: {positions: [2, 4], max_age: 2d}"
CLICK_RATES = {"n0": 0.5, "n1": 0.3, "n2": 0.4, "n3": 0.2, "n4": 0.9, "n5": 0.05, "n6": 0.1}
_CREATORS, _DAYS_OLD = ["p", "p", "q", "r", "old0", "q", "s"], [1, 1, 1, 1, 1, 3, 3]
ITEMS = [{"id": f"old{n}", "creator": f"old{n}", "published_at": NOW - 9 * DAY} for n in range(2)] + [
    {"id": item, "creator": creator, "published_at": NOW - days * DAY}
    for item, creator, days in zip(CLICK_RATES, _CREATORS, _DAYS_OLD, strict=True)
]
_EARLIER_EVENTS = [
    {"type": kind, "user_id": f"earlier{n}", "item_id": item, "time": NOW - HOUR}
    for kind, item, count in (("click", "n0", 1), ("impression", "n3", 9), ("impression", "n0", 6))
    for n in range(count)
]
VISITS, _SLOTS = 3, (1, 3)


def _requests(users):
    ids = [item["id"] for item in ITEMS]
    return (
        request(n, *ids, user_id=n // VISITS, time=NOW + n % VISITS * 1e-3) for n in range(users * VISITS)
    )


def served(rules, users):
    return map(Reranker(parse_rules(rules), ITEMS, _EARLIER_EVENTS).rerank, _requests(users))


def true_click_rate(users):
    """By really serving the new rules."""
    return np.mean(
        [CLICK_RATES[slate["items"][at]["id"]] for slate in served(TARGET, users) for at in _SLOTS]
    )


def logged_files(lab, users):
    """A user likes an item or does not, on every visit alike, and some users like far more than others."""
    random, slates, clicks = np.random.default_rng(0), lab.file(served(LOGGING, users)), []
    for user in range(users):
        keenness = random.uniform(0.2, 1.8)
        liked = [item for item, rate in CLICK_RATES.items() if random.random() < rate * keenness]
        clicks += [{"type": "click", "user_id": user, "item_id": item, "time": NOW + 60} for item in liked]
    return Files(
        lab.file(_requests(users)), lab.file(ITEMS), lab.file(_EARLIER_EVENTS + clicks), slates=slates
    )


def coverage(lab, logs, users):
    """For each estimate, the share of the logs, each of `users` users, whose interval holds the true rate."""
    truth, covered = true_click_rate(min(20_000, logs * users)), Counter()
    estimators = [Estimator() for _ in range(logs)]
    with Traffic(logged_files(lab, logs * users), print) as traffic:
        for visit, drawn in outcomes(traffic, parse_rules(TARGET), HOUR):
            estimators[visit.user_id // users].add(visit.owner, drawn)
    for summary in map(Estimator.summary, estimators):
        for name in ("ips", "snips", "logged"):
            covered[name] += getattr(summary, name).low <= truth <= getattr(summary, name).high
    return {name: count / logs for name, count in covered.items()} | {"true click rate": float(truth)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(coverage(Lab(Path(folder)), logs=400, users=100)))
