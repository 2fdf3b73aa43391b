"""A worker's Prometheus metrics. No label comes from a message."""

import collections
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from feedrank.formats.records import Record
from feedrank.messages import BadInput
from feedrank.messages.slate import Unmet
from feedrank.rules.compile.plan import Plan
from feedrank.service import Answer
from feedrank.state.catalogue.cache import ItemCache
from feedrank.state.pacing.progress import Progress
from feedrank.worker.health.deferred import DeferredUpdates

STAGES = ("items", "events", "requests", "store_read", "store_write", "send")
INPUTS = ("items", "events", "candidates")
CAUSES = ("undecodable", "invalid", "limit", "expired", "internal")
SECONDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30)
SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._later = DeferredUpdates(self._read_cache)
        self.registry.register(self._later)
        ProcessCollector(registry=self.registry)
        self._stages = self._histograms("stage_seconds", "Time for one batch.", SECONDS, "stage", STAGES)
        self._sizes = self._histograms("batch_size", "Messages handled together.", SIZES, "topic", INPUTS)
        self._wait = Histogram(
            "feedrank_answer_seconds",
            "From the timestamp of a batch's oldest request until Kafka has the answers.",
            buckets=SECONDS,
            registry=self.registry,
        )
        self._slates = self._counter("slates", "Slates made.", "kind")
        self._kinds = {kind: self._slates.labels(kind) for kind in ("new", "repeat", "degraded")}
        self.refused = self._counter("refused", "Messages that could not be used.", "topic", "cause")
        for topic in INPUTS:  # a series that begins at 1 shows no increase
            for cause in CAUSES:
                self.refused.labels(topic, cause)
        self.unused_events = self._counter("unused_events", "Events of a type that has no effect.", "cause")
        for cause in ("ignored", "unknown"):
            self.unused_events.labels(cause)
        self._dropped = self._counter("dropped", "Candidates dropped.", "cause")
        self._unmet = self._counter("unmet", "Slates that did not meet a rule.", "rule")
        self._rule_requests = self._counter("rule_requests", "Requests that a rule applied to.", "rule")
        self._rule_matches = self._counter("rule_matches", "Candidates that a rule matched.", "rule")
        self._plans = collections.Counter[Plan]()  # the requests of each since `count_rules`
        self._owed = self._gauge("pace_owed", "Showings that a goal owes in this period.", "rule")
        self._delivered = self._gauge("pace_delivered", "Showings under a goal in this period.", "rule")
        self._behind = self._gauge("pace_behind", "1 while a goal is falling behind.", "rule")
        self._unreadable = self._counter("unreadable", "Values that a rule could not read.", "field")
        self.unresolved_tombstones = self._counter(
            "unresolved_tombstones", "Tombstones whose key names no known item, or several.", "problem"
        )
        for problem in ("unknown", "ambiguous"):
            self.unresolved_tombstones.labels(problem)
        self._history_dropped = self._counter(
            "history_dropped", "Entries that a bound pushed out too early.", "kind"
        )
        for kind in ("served", "seen", "caps", "session", "choices"):
            self._history_dropped.labels(kind)
        self._unembedded = self._counter("unembedded", "Candidates without a usable embedding.")
        self._distance = self._counter("distance", "Sum of mean pairwise distances.", "order")
        self._distance_samples = self._counter("distance_samples", "Slates whose distances were measured.")
        self._lookups = self._counter("cache_lookups", "Items looked up in the cache.")
        self._misses = self._counter("cache_misses", "Look-ups that went to the store.")
        self._cache_bytes = self._gauge("cache_bytes", "Memory that the item cache uses.")
        self._cache: ItemCache | None = None
        self._cache_counted = 0, 0
        self.lag = self._gauge("lag", "Records not yet handled, in this worker's partitions.", "topic")
        self.blocked = self._gauge(
            "blocked_seconds", "How long an open transaction has hidden records.", "topic"
        )
        self.skipped = self._counter("skipped", "Records that Kafka deleted before they were read.", "topic")
        for topic in INPUTS:
            self.skipped.labels(topic)
        self.state_lost = self._gauge("state_lost", "1 until a loss is made good or accepted.", "part")
        self.topics_missing = self._gauge("topics_missing", "Topics that have been deleted.")
        self.sends_refused = self._gauge("sends_refused", "Topics that do not take what the worker sends.")
        self.ready = self._gauge("ready", "1 while /readyz answers 200.")
        self.stalled = self._gauge("stalled_seconds", "Time with lag and no progress.")
        self.store_up = self._gauge("store_up", "1 while the store takes reads and writes.")
        self.registry_down = self._gauge("registry_down", "1 while records wait for the schema registry.")
        self.store_emptied_at = self._gauge("store_emptied_at_seconds", "When it was last found empty, or 0.")
        self.catch_up_cut = self._counter(
            "catch_up_cut", "Times that requests waited only for urgent records."
        )
        self._rules = self._gauge("rules_info", "The rules in use.", "version")
        self.rules_refused = self._gauge("rules_refused", "1 while the newest rules cannot be loaded.")
        self.reload_failures = self._counter("rules_reload_failures", "Rule changes that were refused.")

    def timing(self, stage: str) -> AbstractContextManager[object]:
        return self._stages[stage].time()

    def count_time(self, stage: str, seconds: float) -> None:
        self._later.add(self._stages[stage].observe, seconds)

    def count_batch(self, topic: str, size: int) -> None:
        self._later.add(self._sizes[topic].observe, size)

    def count_refusal(self, record: Record, error: BadInput) -> None:
        self.refused.labels(record.topic.rpartition(".")[2], error.cause).inc()

    def count_wait(self, timestamp_ms: float) -> None:
        if timestamp_ms >= 0:
            self._later.add(self._wait.observe, max(0.0, time.time() - timestamp_ms / 1000))

    def count_slates(self, answers: Sequence[Answer]) -> None:
        for _, result in answers:
            if result is None:
                self._later.add(self._kinds["repeat"].inc, 1)
                continue
            self._plans[result.plan] += 1
            slate = result.slate
            self._later.add(self._kinds["degraded" if slate.degraded else "new"].inc, 1)
            if slate.dropped or slate.unreadable or slate.unmet:
                self._later.add(self._count_troubles, (slate.dropped, slate.unreadable, slate.unmet))
            if result.unembedded:
                self._later.add(self._unembedded.inc, result.unembedded)
            if result.distances:
                self._later.add(self._count_distances, result.distances)

    def _count_troubles(self, troubles: tuple[dict[str, int], dict[str, int], list[Unmet]]) -> None:
        dropped, unreadable, unmet = troubles
        _add(self._dropped, dropped)
        _add(self._unreadable, unreadable)
        _add(self._unmet, collections.Counter(each.rule for each in unmet))

    def _count_distances(self, distances: tuple[float, float]) -> None:
        _add(self._distance, {"score": distances[0], "slate": distances[1]})
        self._distance_samples.inc()

    def count_rules(self) -> None:
        """Plans keep their own counts, so this need not be called for each batch."""
        for plan, requests in self._plans.items():
            matches = plan.compiled.watches["matches"]
            for rule, count in zip(plan.rules, matches.tolist(), strict=True):
                self._rule_requests.labels(rule.name).inc(requests)
                self._rule_matches.labels(rule.name).inc(count)
            matches[:] = 0
        self._plans.clear()

    def count_forgotten(self, dropped: dict[str, int]) -> None:
        """Empties `dropped`."""
        if dropped:
            _add(self._history_dropped, dropped)
            dropped.clear()

    def count_cache(self, cache: ItemCache) -> None:
        """New rules can bring a new cache, whose own counts start again."""
        if cache is not self._cache:
            self._later.add(self._turn_to_cache, cache)
            self._later.flush()  # so that the old one is let go

    def _turn_to_cache(self, cache: ItemCache) -> None:
        self._read_cache()
        self._cache, self._cache_counted = cache, (0, 0)

    def _read_cache(self) -> None:
        if (cache := self._cache) is not None:
            (lookups, misses), self._cache_counted = self._cache_counted, (cache.lookups, cache.misses)
            self._lookups.inc(self._cache_counted[0] - lookups)
            self._misses.inc(self._cache_counted[1] - misses)
            self._cache_bytes.set(cache.table.bytes_used)

    def show_goals(self, goals: Iterable[Progress]) -> None:
        for gauge in (self._owed, self._delivered, self._behind):
            gauge.clear()
        for each in goals:
            self._owed.labels(each.goal.rule.name).set(np.nansum(each.owed))
            self._delivered.labels(each.goal.rule.name).set(each.delivered.sum())
            self._behind.labels(each.goal.rule.name).set(each.is_falling_behind)

    def show_rules(self, version: str) -> None:
        self._rules.clear()
        self._rules.labels(version).set(1)
        self.rules_refused.set(0)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"feedrank_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"feedrank_{name}", meaning, labels, registry=self.registry)

    def _histograms(
        self, name: str, meaning: str, buckets: Sequence[float], label: str, values: Sequence[str]
    ) -> dict[str, Histogram]:
        family = Histogram(f"feedrank_{name}", meaning, [label], buckets=buckets, registry=self.registry)
        return {value: family.labels(value) for value in values}


def _add(counter: Counter, amounts: Mapping[str, float]) -> None:
    for label, amount in amounts.items():
        counter.labels(label).inc(max(0.0, amount))
