"""Finds the plan for a request. Requests that meet the same rules share one."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from feedrank.engine.eligibility.context import judge, when_matcher
from feedrank.messages import Request
from feedrank.messages.keys import id_keys
from feedrank.messages.values import fold
from feedrank.rules.compile.conditions import (
    BUILT_IN_COLUMNS,
    Clause,
    Column,
    ItemFields,
    Matcher,
    item_columns,
    key_column,
)
from feedrank.rules.compile.plan import Plan, reads_topics
from feedrank.rules.experiments import Assigner
from feedrank.rules.model.blocks import Exploration, Novelty
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scorers import fields_of
from feedrank.rules.ruleset import Rules

_HALF_LIVES_THAT_MATTER = 7  # any penalty is under 1% by then


class ChosenPlan(NamedTuple):
    """What applies to one request."""

    plan: Plan
    experiments: tuple[str, ...]
    unreadable: tuple[str, ...]  # the request's keys that could not be read in choosing


class Horizons(NamedTuple):
    """For how many seconds it can matter to the rules that an item was served, or seen."""

    served: float
    seen: float


class _Conditional(NamedTuple):
    """The rules of a policy that do not always apply, by their index, and the matcher of their `when`s."""

    rules: dict[int, Rule]
    matcher: Matcher
    goes_by_page: bool


class Rulebook:
    """One version of the rules. `fields` are the item fields that any of its plans reads."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        policies = list(self._policies())
        read = {column for policy in policies for column in _columns_of(policy)}
        self.fields = ItemFields(
            (*BUILT_IN_COLUMNS, *sorted(read.difference(BUILT_IN_COLUMNS))), rules.timezone
        )
        self.explores = any(policy.exploration for policy in policies)
        self.methods = sorted({method for policy in policies for method in _methods_of(policy)})
        self.looks_beyond_candidates = any(map(_looks_beyond_candidates, policies))
        self.has_timed_caps = any(rule.remembered_seconds for rule in rules.all_rules())
        self.pinned_keys = id_keys({item for rule in rules.all_rules() for item in rule.pinned_items})
        self.horizons = _horizons(rules)
        self._assigner = Assigner(rules.experiments)
        self._surfaces = set(map(fold, rules.surfaces))
        self._conditional = lru_cache(maxsize=256)(self._find_conditional)
        self._plan = lru_cache(maxsize=256)(self._compile)

    def _policies(self) -> Iterator[Policy]:
        """Each surface, alone and with each experiment."""
        for surface in (None, *self.rules.surfaces):
            yield self.rules.resolve(surface)
            for variant in self.rules.variants:
                yield self.rules.resolve(surface, (variant.label,))

    def choose(self, request: Request, is_first_page: bool) -> ChosenPlan:
        experiments, unreadable = self._assigner.assign(request.owner, request.experiments)
        surface = request.surface and fold(request.surface)
        layers = surface if surface in self._surfaces else None, experiments
        rules, matcher, goes_by_page = self._conditional(*layers)
        resting: tuple[int, ...] = ()
        if rules:
            holds, unreadable_keys = judge(matcher, request)
            verdicts = zip(rules.items(), holds, strict=True)
            resting = tuple(
                at for (at, rule), is_met in verdicts if not (is_met and rule.is_due(request.now))
            )
            unreadable += unreadable_keys
        plan = self._plan(*layers, resting, request.size, is_first_page or not goes_by_page)
        return ChosenPlan(plan, experiments, unreadable)

    def surfaces_sharing(self, feed: str, surfaces: Iterable[str], experiments: tuple[str, ...]) -> list[str]:
        """Those of the surfaces that are in this feed."""
        feeds = ((each, self.rules.resolve(each, experiments).feed) for each in surfaces)
        return [surface for surface, own in feeds if own and fold(own) == fold(feed)]

    def _find_conditional(self, surface: str | None, experiments: tuple[str, ...]) -> _Conditional:
        rules = self.rules.resolve(surface, experiments).rules
        conditional = {
            index: rule
            for index, rule in enumerate(rules)
            if rule.when or rule.starts is not None or rule.ends is not None
        }
        clauses = [Clause(rule.when, rule.is_exclusion, rule.fails_closed) for rule in conditional.values()]
        goes_by_page = any(rule.on_later_pages() is not rule for rule in rules)
        return _Conditional(conditional, when_matcher(clauses, self.fields), goes_by_page)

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
            rules = [rule.on_later_pages() for rule in rules]
        return Plan(policy, rules, policy.size if size is None else size, self.fields)


def _horizons(rules: Rules) -> Horizons:
    """Each layer is read by itself, since one experiment may set a penalty and another its half-life."""
    novelties = [layer.novelty for _, layer in rules.layers if layer.novelty]
    explorations = [layer.exploration for _, layer in rules.layers if layer.exploration]
    parts: list[Rule | Novelty | Exploration] = [*rules.all_rules(), *novelties, *explorations]
    tests_seen = any(condition.field == "seen" for part in parts for condition in part.where)
    served, seen = (
        _HALF_LIVES_THAT_MATTER * max((term.half_life for term in terms if term), default=0)
        for terms in ([each.served for each in novelties], [each.seen for each in novelties])
    )
    return Horizons(served, math.inf if tests_seen else seen)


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
        or any(rule.pinned_items for rule in policy.rules)
    )


def _columns_of(policy: Policy) -> Iterator[Column]:
    for part in (*policy.rules, policy.novelty, policy.exploration):
        yield from item_columns(part.where if part else ())
    yield from map(key_column, filter(None, (policy.scores.per, *(rule.grouped_by for rule in policy.rules))))
    for field in fields_of(policy.scores.scorer):
        yield from (key_column(field), Column(field, is_numeric=True))
