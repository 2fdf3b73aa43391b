"""Finds the plan for a request. Requests that meet the same rules share one."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from feedrank.engine.context import context_fields, judge
from feedrank.messages import Request
from feedrank.messages.values import fold
from feedrank.rules.conditions import (
    BUILT_IN_COLUMNS,
    TOPICS_COLUMN,
    Column,
    ItemFields,
    Matcher,
    Predicates,
    column_of,
    item_columns,
    key_column,
)
from feedrank.rules.experiments import Assigner
from feedrank.rules.kinds import Pin, Quota, Rule
from feedrank.rules.plan import Plan, caution_of, reads_topics
from feedrank.rules.policy import Policy
from feedrank.rules.ruleset import Rules


class Choice(NamedTuple):
    """What applies to one request."""

    plan: Plan
    experiments: tuple[str, ...]
    unreadable: tuple[str, ...]  # the request's keys that could not be read in choosing


class _Conditional(NamedTuple):
    """The rules of a policy that do not always apply, each with its index and the predicate of its `when`."""

    rules: list[tuple[int, Rule, int]]
    matcher: Matcher
    has_pins: bool


class Rulebook:
    """One version of the rules. `fields` are the item fields that any of its plans reads."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        policies = list(self.policies())
        read = {column for policy in policies for column in _columns_of(policy)}
        self.fields = ItemFields(
            (*BUILT_IN_COLUMNS, *sorted(read.difference(BUILT_IN_COLUMNS))), rules.timezone
        )
        self.explores = any(policy.exploration for policy in policies)
        self.methods = sorted({method for policy in policies for method in _methods_of(policy)})
        self.looks_beyond_candidates = any(map(_looks_beyond_candidates, policies))
        spans = (rule.over for rule in rules.all_rules() if isinstance(rule, Quota))
        self.longest_cap = math.ceil(max((span for span in spans if isinstance(span, float)), default=0))
        self._assigner = Assigner(rules.experiments)
        self._surfaces = set(map(fold, rules.surfaces))
        self._conditional = lru_cache(maxsize=256)(self._find_conditional)
        self._plan = lru_cache(maxsize=256)(self._compile)

    def policies(self) -> Iterator[Policy]:
        """Each surface, alone and with each experiment."""
        for surface in (None, *self.rules.surfaces):
            yield self.rules.resolve(surface)
            for variant in self.rules.variants:
                yield self.rules.resolve(surface, (variant.label,))

    def choose(self, request: Request, is_first_page: bool) -> Choice:
        experiments, unreadable = self._assigner.assign(request.owner, request.experiments)
        surface = request.surface and fold(request.surface)
        layers = surface if surface in self._surfaces else None, experiments
        rules, matcher, has_pins = self._conditional(*layers)
        resting: tuple[int, ...] = ()
        if rules:
            holds, unreadable_keys = judge(matcher, request)
            resting = tuple(
                at for at, rule, when in rules if not (holds[when] and _is_due(rule, request.now))
            )
            unreadable += unreadable_keys
        plan = self._plan(*layers, resting, request.size, is_first_page or not has_pins)
        return Choice(plan, experiments, unreadable)

    def _find_conditional(self, surface: str | None, experiments: tuple[str, ...]) -> _Conditional:
        rules = self.rules.resolve(surface, experiments).rules
        columns = (column_of(condition) for rule in rules for condition in rule.when)
        predicates = Predicates(context_fields(columns, self.fields), on_items=False)
        conditional = [
            (index, rule, predicates.add(rule.when, caution_of(rule)))
            for index, rule in enumerate(rules)
            if rule.when or rule.starts is not None or rule.ends is not None
        ]
        return _Conditional(conditional, predicates.compile(), any(isinstance(rule, Pin) for rule in rules))

    def _compile(
        self,
        surface: str | None,
        experiments: tuple[str, ...],
        resting: tuple[int, ...],
        size: int | None,
        is_first_page: bool,
    ) -> Plan:
        policy = self.rules.resolve(surface, experiments)
        rules = [rule for index, rule in enumerate(policy.rules) if index not in resting]
        if not is_first_page:
            rules = list(map(_on_a_later_page, rules))
        return Plan(policy, rules, policy.size if size is None else size, self.fields)


def _is_due(rule: Rule, now: float) -> bool:
    return (rule.starts is None or now >= rule.starts) and (rule.ends is None or now < rule.ends)


def _on_a_later_page(rule: Rule) -> Rule:
    """A pin for page 1 has no position here. With `only`, that keeps its matches off the page."""
    is_spent = isinstance(rule, Pin) and not rule.every_page
    return rule.model_copy(update={"positions": ()}) if is_spent else rule


def _methods_of(policy: Policy) -> Iterator[str]:
    """Also the method that is named at strength 0, since another experiment may raise the strength."""
    if policy.diversity:
        yield policy.diversity.method
    if not (policy.diversity and policy.diversity.strength):
        yield "none"


def _looks_beyond_candidates(policy: Policy) -> bool:
    """Whether serving may need items that are pinned, or remembered from history."""
    return bool(
        reads_topics(policy)
        or (policy.diversity and policy.diversity.window)
        or (policy.novelty and policy.novelty.similar)
        or any(isinstance(rule, Pin) for rule in policy.rules)
    )


def _columns_of(policy: Policy) -> Iterator[Column]:
    for part in (*policy.rules, policy.novelty, policy.exploration):
        yield from item_columns(part.where if part else ())
    for grouped in (*policy.rules, policy.scores):
        if per := getattr(grouped, "per", None):
            yield key_column(per)
    if reads_topics(policy):
        yield TOPICS_COLUMN
