"""The rules that apply to a request, compiled to arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedrank.jit import Array
from feedrank.messages.keys import id_keys
from feedrank.rules.compile.conditions import NO_COLUMN, Clause, ItemFields, Matcher, key_column
from feedrank.rules.compile.limits import SOURCE, limit_record, source_record
from feedrank.rules.model.blocks import Diversity, Exploration, Fading, Novelty
from feedrank.rules.model.draft import PlanDraft
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.where import Condition
from feedrank.selection.constraints.state import LIMIT
from feedrank.selection.methods import spec_of

NO_PREDICATE = -1
_NO_DIVERSITY = Diversity.model_construct(method="none", strength=0.0)
_NO_NOVELTY = Novelty.model_construct()


class Scaling(NamedTuple):
    stretches: bool  # whether the lowest score maps to 0
    goes_by_rank: bool
    column: int  # each value of it is scaled apart; NO_COLUMN for none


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


class DiversitySettings(NamedTuple):
    """What a diversity method is given, and what must be gathered for it and for the `similar` penalty."""

    size: int
    strength: float
    window: int
    mmr: float
    clusters: int
    reads_vectors: bool
    reads_intents: bool
    compares_topics: bool
    similar_penalty: float
    similar_last: int  # 0 if the penalty is off


class Compiled(NamedTuple):
    """All that compiled code takes of a plan, besides its predicates."""

    weights: Weights
    settings: DiversitySettings
    exclusions: Array  # predicates
    limits: Array
    sources: Array
    constraints: int
    draw_constraints: Array
    new_predicate: int  # NO_PREDICATE if nothing is drawn


def _fading(term: Fading | None) -> tuple[float, float]:
    return (0.0, 1.0) if term is None else (float(term.penalty), float(term.half_life))


def reads_topics(policy: Policy) -> bool:
    diversity = policy.diversity or _NO_DIVERSITY
    return diversity.similarity == "topics" or spec_of(diversity.method).reads_topics


class Plan:
    """`rules` are those that act on the slate. `exclusions`, `boosts` and `limit_rules` are names."""

    def __init__(self, policy: Policy, rules: Sequence[Rule], size: int, fields: ItemFields) -> None:
        self.policy, self.size, self.fields, self.scorer = policy, size, fields, policy.scores.scorer
        self.novelty = policy.novelty or _NO_NOVELTY
        self.diversity = policy.diversity or _NO_DIVERSITY
        self.method = self.diversity.method if self.diversity.strength or self.diversity.mmr else "none"
        self.window = (self.diversity.window or 0) if self.method != "none" else 0

        draft = _draft(rules, policy.exploration, size)
        self.exclusions = [each.rule for each in draft.exclusions]
        self.boosts = [each.rule for each in draft.multipliers]
        self.constraints, self.limit_rules = draft.constraints, [each.rule for each in draft.limits]
        self.shortening_rules = {n: each.rule for n, each in enumerate(draft.limits) if each.can_shorten}
        self.pinned_items, self.pinned_keys = draft.pinned_items, id_keys(draft.pinned_items)
        acting = {*self.exclusions, *self.boosts, *self.limit_rules}
        self.rules = [rule for rule in rules if rule.name in acting]

        self._predicates: dict[Clause, int] = {}
        self.weights, self.settings = self._weights(draft), self._settings()
        self.compiled = self._compiled(draft)
        self.matcher = Matcher(list(self._predicates), fields)
        counters = sum(each.window or 1 for each in draft.limits)
        self.checks_for_a_candidate = len(self.matcher.program.tests) + size * counters

    def screening(self, rules: Sequence[Rule]) -> Plan:
        """A plan that fills no position. A preview under it shows which candidates these rules act on."""
        novelty = Novelty.model_construct(repeat_in_session=self.novelty.repeat_in_session)
        kept = {"scores": self.policy.scores, "feed": self.policy.feed, "novelty": novelty}
        policy = Policy().model_copy(update=kept)
        return Plan(policy, rules, 0, self.fields)

    def _predicate(self, *clause: Any) -> int:
        return self._predicates.setdefault(Clause(*clause), len(self._predicates))

    def _column(self, field: str | None) -> int:
        return NO_COLUMN if field is None else self.fields.columns.index(key_column(field))

    def _compiled(self, draft: PlanDraft) -> Compiled:
        exclusions = [self._predicate(each.where, True, each.fails_closed) for each in draft.exclusions]
        sources = [
            source_record(limit, number, self._predicate(limit.where), self._column(limit.per))
            for number, limit in enumerate(draft.limits)
        ]
        return Compiled(
            self.weights,
            self.settings,
            np.array(exclusions, np.int64),
            np.array(list(map(limit_record, draft.limits)), LIMIT),
            np.array(sources, SOURCE),
            len(draft.constraints),
            np.array([draft.drawn_positions.get(position, 0) for position in range(self.size)], np.int64),
            self._predicate(draft.drawn_from) if draft.drawn_positions else NO_PREDICATE,
        )

    def _settings(self) -> DiversitySettings:
        diversity, similar, spec = self.diversity, self.novelty.similar, spec_of(self.method)
        return DiversitySettings(
            self.size,
            float(diversity.strength),
            self.window,
            float(diversity.mmr),
            diversity.clusters,
            spec.reads_vectors or diversity.mmr > 0,
            spec.reads_topics,
            diversity.similarity == "topics",
            float(similar.penalty) if similar else 0.0,
            similar.last if similar and similar.penalty else 0,
        )

    def _weights(self, draft: PlanDraft) -> Weights:
        scores, freshness = self.policy.scores, self.policy.freshness
        if freshness:  # so that a date which cannot be read is counted
            self._predicate((Condition("age", "exists"),))
        return Weights(
            Scaling(scores.method != "ratio", scores.method == "rank", self._column(scores.per)),
            (0.0, 1.0) if freshness is None else (float(freshness.boost), float(freshness.half_life)),
            _fading(self.novelty.served),
            _fading(self.novelty.seen),
            _fading(self.novelty.creator),
            self._predicate(self.novelty.where),
            np.array([self._predicate(each.where) for each in draft.multipliers], np.int64),
            np.array([each.factor for each in draft.multipliers], np.float64),
        )


def _draft(rules: Sequence[Rule], exploration: Exploration | None, size: int) -> PlanDraft:
    draft = PlanDraft(size)
    for rule in sorted(rules, key=lambda rule: not rule.goes_first):
        rule.compile(draft)
    if exploration is not None:
        exploration.compile(draft)
    return draft
