"""The rules that apply to a request, compiled to arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedrank.jit import Array
from feedrank.messages.keys import id_key, id_keys
from feedrank.rules.compile.columns import NO_COLUMN, ItemFields, key_column, vector_columns
from feedrank.rules.compile.conditions import Clause, Matcher
from feedrank.rules.compile.limits import BY_IMPRESSIONS, NO_PREDICATE, SOURCE, limit_record, source_record
from feedrank.rules.model.blocks import Diversity, Exploration, Fading, Novelty
from feedrank.rules.model.draft import GoalDraft, Limit, Multiplier, PlanDraft
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.rule_types.dedupe import PASTS
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import Condition, Operation, Term
from feedrank.selection.constraints.state import LIMIT
from feedrank.selection.methods import spec_of

BOOST = np.dtype(
    [("predicate", np.int64), ("row", np.int64), ("factor", np.float64), ("buries", np.bool_)], align=True
)
NO_ROW = -1  # of the program's numbers: the boost has one factor for all
# Each bit of `against` stands for one of PASTS.
COPY_CHECK = np.dtype(
    [("limit", np.int64), ("predicate", np.int64), ("against", np.int64), ("similarity", np.float64)]
)
QUEUE = np.dtype([("first", np.int64), ("last", np.int64)])  # the predicates of a pin's items, in order
# How many candidates have matched a rule: those of its predicate, or without one the members of its limit.
WATCH = np.dtype([("predicate", np.int64), ("limit", np.int64), ("matches", np.int64)])
# A bound is in that row of the program's numbers, or with NO_ROW the same for all. NaN is no bound.
GOAL = np.dtype(
    [(name, np.int64) for name in ("salt", "predicate", "column", "span", "limit", "least_row", "most_row")]
    + [(name, np.float64) for name in ("least", "most", "max_lift")]
)
_CHECKS_FOR_A_REGISTER = 100  # it takes memory as well as time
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
    boosts: Array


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
    vector_column: int  # NO_COLUMN for the embedding
    similar_penalty: float
    similar_last: int  # 0 if the penalty is off
    max_loss: float  # 0 if the strength is fixed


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
    queues: Array
    copy_checks: Array
    impression_seconds: int  # how far back the longest cap on impressions looks
    watches: Array
    goals: Array


def _fading(term: Fading | None) -> tuple[float, float]:
    return (0.0, 1.0) if term is None else (float(term.penalty), float(term.half_life))


def reads_topics(policy: Policy) -> bool:
    diversity = policy.diversity or _NO_DIVERSITY
    return diversity.similarity == "topics" or spec_of(diversity.method).reads_topics


class Plan:
    """`rules` act on the slate. `exclusions`, `boosts`, `goals` and `limit_rules` are names."""

    def __init__(self, policy: Policy, rules: Sequence[Rule], size: int, fields: ItemFields) -> None:
        self.policy, self.size, self.fields, self.scorer = policy, size, fields, policy.scores.scorer
        self.novelty = policy.novelty or _NO_NOVELTY
        self.diversity = policy.diversity or _NO_DIVERSITY
        self.method = self.diversity.method if self.diversity.is_active else "none"
        self.window = (self.diversity.window or 0) if self.method != "none" else 0

        draft = _draft(rules, policy.exploration, size)
        self.exclusions = [each.rule for each in draft.exclusions]
        self.boosts = [each.rule for each in draft.multipliers]
        self.constraints, self.limit_rules = draft.constraints, [each.rule for each in draft.limits]
        self.shortening_rules = {n: each.rule for n, each in enumerate(draft.limits) if each.can_shorten}
        self.pinned_items, self.pinned_keys = draft.pinned_items, id_keys(draft.pinned_items)
        self.goals = [each.rule for each in draft.goals]
        self.max_loss = (self.diversity.max_loss or 0.0) if self.method != "none" and size else 0.0
        acting = {*self.exclusions, *self.boosts, *self.limit_rules, *self.goals}
        self.rules = [rule for rule in rules if rule.name in acting]

        self._predicates: dict[Clause, int] = {}
        self._formulas: list[Term] = []
        self._queues: dict[str, tuple[int, int]] = {}
        self.weights, self.settings = self._weights(draft), self._settings()
        self.compiled = self._compiled(draft)
        self.matcher = Matcher(list(self._predicates), fields, formulas=self._formulas)
        formula = policy.scores.formula
        self.formula = Matcher([], fields, formulas=[formula]) if formula else None
        self.compared_pasts = int(np.bitwise_or.reduce(self.compiled.copy_checks["against"]))
        counters = sum(each.window or 1 for each in draft.limits)
        program = self.matcher.program
        self.checks_for_a_candidate = (
            len(program.tests)
            + len(program.steps)
            + _CHECKS_FOR_A_REGISTER * program.registers
            + size * counters
        )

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

    def _members(self, limit: Limit) -> int:
        """The predicate of those who count under it."""
        if limit.has_found_members or (limit.queue and limit.queue.place >= len(limit.queue.items)):
            return NO_PREDICATE
        if limit.queue is None:
            return self._predicate(limit.where)
        # The engine moves these rows up over those of the items that are not eligible.
        each_item = ((Condition("id", "any_of", (item,)),) for item in limit.queue.items)
        if limit.rule not in self._queues:
            rows = [self._predicate(where, False, False, limit.rule) for where in each_item]
            self._queues[limit.rule] = rows[0], rows[-1] + 1
        return self._queues[limit.rule][0] + limit.queue.place

    def _compiled(self, draft: PlanDraft) -> Compiled:
        exclusions = [self._predicate(each.where, True, each.fails_closed) for each in draft.exclusions]
        records = [
            source_record(limit, number, self._members(limit), self._column(limit.per))
            for number, limit in enumerate(draft.limits)
        ]
        sources, checks = np.array(records, SOURCE), []
        for limit, similarity, against in draft.copy_checks:
            pasts = sum(1 << PASTS.index(past) for past in against)
            checks.append((limit, self._predicate(draft.limits[limit].where), pasts, similarity))
        goals = np.array(list(map(self._goal, draft.goals)), GOAL)
        return Compiled(
            self.weights,
            self.settings,
            np.array(exclusions, np.int64),
            np.array([limit_record(limit, number) for number, limit in enumerate(draft.limits)], LIMIT),
            sources,
            len(draft.constraints),
            np.array([draft.drawn_positions.get(position, 0) for position in range(self.size)], np.int64),
            self._predicate(draft.drawn_from) if draft.drawn_positions else NO_PREDICATE,
            np.array(list(self._queues.values()), QUEUE),
            np.array(checks, COPY_CHECK),
            int(sources["seconds"][sources["memory"] == BY_IMPRESSIONS].max(initial=0)),
            self._watches(exclusions, goals),
            goals,
        )

    def _goal(self, goal: GoalDraft) -> tuple[float, ...]:
        (least_row, least), (most_row, most) = self._number(goal.least), self._number(goal.most)
        members = self._predicate(goal.where), self._column(goal.per)
        salt = id_key(goal.identity)
        return salt, *members, goal.span, goal.limit, least_row, most_row, least, most, goal.max_lift

    def _number(self, value: float | Term | None) -> tuple[int, float]:
        """(its row of the program's numbers, its value if it has none)"""
        if not isinstance(value, Condition | Operation):
            return NO_ROW, np.nan if value is None else value
        self._formulas.append(value)
        return len(self._formulas) - 1, 1.0

    def _watches(self, exclusions: list[int], goals: Array) -> Array:
        """One for each of `rules`."""
        predicates = dict(zip(self.exclusions, exclusions, strict=True))
        predicates |= zip(self.boosts, self.weights.boosts["predicate"].tolist(), strict=True)
        predicates |= zip(self.goals, goals["predicate"].tolist(), strict=True)
        watches = [
            (predicates[rule.name], 0, 0)
            if rule.name in predicates
            else (NO_PREDICATE, self.limit_rules.index(rule.name), 0)
            for rule in self.rules
        ]
        return np.array(watches, WATCH)

    def _boost(self, multiplier: Multiplier) -> tuple[int, int, float, bool]:
        return self._predicate(multiplier.where), *self._number(multiplier.factor), multiplier.buries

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
            next(map(self.fields.columns.index, vector_columns(diversity.vector)), NO_COLUMN),
            float(similar.penalty) if similar else 0.0,
            similar.last if similar and similar.penalty else 0,
            self.max_loss,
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
            np.array(list(map(self._boost, draft.multipliers)), BOOST),
        )


def _draft(rules: Sequence[Rule], exploration: Exploration | None, size: int) -> PlanDraft:
    draft = PlanDraft(size)
    for rule in sorted(rules, key=lambda rule: not rule.goes_first):
        rule.compile(draft)
    if exploration is not None:
        exploration.compile(draft)
    return draft
