"""The rules that apply to a request, compiled to arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedrank.jit import Array
from feedrank.messages.keys import id_keys
from feedrank.rules.blocks import Diversity, Fading, Novelty
from feedrank.rules.conditions import TOPICS_COLUMN, Caution, Column, ItemFields, Predicates, key_column
from feedrank.rules.kinds import Boost, Exclude, Rule
from feedrank.rules.limits import UNGROUPED, Limits
from feedrank.rules.policy import Policy
from feedrank.rules.where import Condition
from feedrank.selection.greedy import greedy_for

_NO_DIVERSITY = Diversity.model_construct(method="none", strength=0.0)
_NO_NOVELTY = Novelty.model_construct()


class Scaling(NamedTuple):
    stretches: bool  # whether the lowest score maps to 0
    goes_by_rank: bool
    column: int  # each value of it is scaled apart; UNGROUPED for none


class Weights(NamedTuple):
    """What turns scores into relevance. Each pair is (a boost or penalty, its half-life)."""

    scaling: Scaling
    freshness: tuple[float, float]
    served: tuple[float, float]
    seen: tuple[float, float]
    creator: tuple[float, float]
    novelty_predicate: int
    boost_predicates: Array
    boost_factors: Array


class Tuning(NamedTuple):
    """What a diversity method is given, and what must be gathered for it and for the `similar` penalty."""

    size: int
    strength: float
    window: int
    mmr: float
    clusters: int
    reads_vectors: bool
    reads_intents: bool
    compares_topics: bool
    topics_column: int
    similar_penalty: float
    similar_last: int  # 0 if the penalty is off


class Compiled(NamedTuple):
    """All that compiled code takes of a plan, besides its predicates."""

    weights: Weights
    tuning: Tuning
    allows_repeats: bool
    exclusions: Array  # predicates
    limits: Array
    sources: Array
    demands: int
    draw_demands: Array
    new_predicate: int  # -1 if nothing is drawn


def _fading(term: Fading | None) -> tuple[float, float]:
    return (0.0, 1.0) if term is None else (float(term.penalty), float(term.half_life))


def reads_topics(policy: Policy) -> bool:
    diversity = policy.diversity or _NO_DIVERSITY
    return diversity.similarity == "topics" or "topics" in greedy_for(diversity.method).method.READS


class Plan:
    def __init__(self, policy: Policy, rules: Sequence[Rule], size: int, fields: ItemFields) -> None:
        self.policy, self.rules, self.size, self.fields = policy, rules, size, fields
        self.novelty = policy.novelty or _NO_NOVELTY
        self.diversity = policy.diversity or _NO_DIVERSITY
        self.method = self.diversity.method if self.diversity.strength or self.diversity.mmr else "none"
        self.window = (self.diversity.window or 0) if self.method != "none" else 0
        self.exclusions = [rule for rule in rules if isinstance(rule, Exclude)]
        self.boosts = [rule for rule in rules if isinstance(rule, Boost)]

        predicates, columns = Predicates(fields), fields.columns
        exclusions = np.array(
            [predicates.add(rule.where, caution_of(rule)) for rule in self.exclusions], np.int64
        )
        self.weights, self.tuning = self._weights(predicates, columns), self._tuning(columns)
        limits = Limits(size, predicates, columns)
        limits.add_all(rules, policy.exploration)
        self.matcher = predicates.compile()
        self.demands, self.limit_rules, self.shortening_rules = (
            limits.demands,
            limits.rule_names,
            limits.shortening,
        )
        self.pinned_items, self.pinned_keys = limits.pinned_items, id_keys(limits.pinned_items)
        self.compiled = Compiled(
            self.weights,
            self.tuning,
            self.novelty.repeat_in_session,
            exclusions,
            *limits.arrays(),
            len(limits.demands),
            limits.draw_demands,
            limits.new_predicate,
        )
        counters = int(np.maximum(1, self.compiled.limits["window"]).sum())
        self.checks_for_a_candidate = len(self.matcher.program.tests) + size * counters

    def _tuning(self, columns: Sequence[Column]) -> Tuning:
        diversity, similar, reads = self.diversity, self.novelty.similar, greedy_for(self.method).method.READS
        return Tuning(
            self.size,
            float(diversity.strength),
            self.window,
            float(diversity.mmr),
            diversity.clusters,
            "vectors" in reads or diversity.mmr > 0,
            "topics" in reads,
            diversity.similarity == "topics",
            columns.index(TOPICS_COLUMN) if reads_topics(self.policy) else -1,
            float(similar.penalty) if similar else 0.0,
            similar.last if similar and similar.penalty else 0,
        )

    def _weights(self, predicates: Predicates, columns: Sequence[Column]) -> Weights:
        scores, freshness = self.policy.scores, self.policy.freshness
        column = UNGROUPED if scores.per is None else columns.index(key_column(scores.per))
        if freshness:  # so that a date which cannot be read is counted
            predicates.add((Condition("age", "exists"),))
        return Weights(
            Scaling(scores.method != "ratio", scores.method == "rank", column),
            (0.0, 1.0) if freshness is None else (float(freshness.boost), float(freshness.half_life)),
            _fading(self.novelty.served),
            _fading(self.novelty.seen),
            _fading(self.novelty.creator),
            predicates.add(self.novelty.where),
            np.array([predicates.add(rule.where) for rule in self.boosts], np.int64),
            np.array([rule.factor for rule in self.boosts], np.float64),
        )


def caution_of(rule: Rule) -> Caution:
    return Caution(True, rule.if_missing == "exclude") if isinstance(rule, Exclude) else Caution()
