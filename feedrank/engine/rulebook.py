"""Finds the plan for a request. Requests that meet the same rules share one."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from feedrank.engine.eligibility.context import judge, when_matcher
from feedrank.engine.impression_caps import IMPRESSION_TYPES
from feedrank.messages import Request
from feedrank.messages.keys import id_key, id_keys
from feedrank.messages.values import fold
from feedrank.rules.compile.columns import (
    BUILT_IN_COLUMNS,
    Column,
    ItemFields,
    item_columns,
    key_column,
    vector_columns,
)
from feedrank.rules.compile.conditions import Clause, Matcher, typed_set
from feedrank.rules.compile.plan import Plan, reads_topics
from feedrank.rules.experiments import Assigner
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.rule_types.pace import Pace
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scorers import fields_of
from feedrank.rules.model.terms import COUNT_FIELD
from feedrank.rules.readings import Reading, readings_of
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
    cycle: tuple[int, int]  # as a rule's, for them all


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
        self.counts_positions = any(rule.cycle[1] > 1 or rule.cycle[0] for rule in rules.all_rules())
        self.has_timed_caps = any(rule.remembered_seconds for rule in rules.all_rules())
        self.paces = [rule for rule in rules.all_rules() if isinstance(rule, Pace)]
        self.paces_impressions = any(rule.count == "impressions" for rule in self.paces)
        self.pinned_keys = id_keys({item for rule in rules.all_rules() for item in rule.pinned_items})
        self.horizons = _horizons(rules)
        counts = {
            each.condition.field for each in _readings(rules) if each.condition.field.startswith(COUNT_FIELD)
        }
        # The request's key for the events of each named item, with their type and that item's key.
        self.counted_items = {
            key: (named[0], id_key(named[1])) for key in counts if len(named := _counted(key)) > 1
        }
        self.counted_types = {_counted(key)[0] for key in counts}
        if any(rule.counts_impressions for rule in rules.all_rules()):
            self.counted_types.update(IMPRESSION_TYPES)
        for reading in _readings(rules):  # so that no request waits for a long list
            if reading.condition.list_name:
                typed_set(reading.condition)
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

    def choose(self, request: Request, is_first_page: bool, positions_before: int = 0) -> ChosenPlan:
        experiments, unreadable = self._assigner.assign(request.owner, request.experiments)
        surface = request.surface and fold(request.surface)
        layers = surface if surface in self._surfaces else None, experiments
        rules, matcher, goes_by_page, (lead, period) = self._conditional(*layers)
        resting: tuple[int, ...] = ()
        if rules:
            holds, unreadable_keys, _ = judge(matcher, request)
            verdicts = zip(rules.items(), holds, strict=True)
            resting = tuple(
                at for (at, rule), is_met in verdicts if not (is_met and rule.is_due(request.now))
            )
            unreadable += unreadable_keys
        phase = min(positions_before, lead + (positions_before - lead) % period)
        plan = self._plan(*layers, resting, request.size, is_first_page or not goes_by_page, phase)
        return ChosenPlan(plan, experiments, unreadable)

    def surfaces_sharing(self, feed: str, surfaces: Iterable[str], experiments: tuple[str, ...]) -> list[str]:
        """Those of the surfaces that are in this feed."""
        feeds = ((each, self.rules.resolve(each, experiments).feed) for each in surfaces)
        return [surface for surface, own in feeds if own and fold(own) == fold(feed)]

    def _find_conditional(self, surface: str | None, experiments: tuple[str, ...]) -> _Conditional:
        rules = self.rules.resolve(surface, experiments).rules
        conditional = {index: rule for index, rule in enumerate(rules) if rule.when or rule.is_scheduled}
        clauses = [Clause(rule.when, rule.is_exclusion, rule.fails_closed) for rule in conditional.values()]
        goes_by_page = any(rule.on_page(False, 0) is not rule for rule in rules)
        cycle = (
            max((rule.cycle[0] for rule in rules), default=0),
            math.lcm(*(rule.cycle[1] for rule in rules)),
        )
        return _Conditional(conditional, when_matcher(clauses, self.fields), goes_by_page, cycle)

    def _compile(
        self,
        surface: str | None,
        experiments: tuple[str, ...],
        resting: tuple[int, ...],
        size: int | None,
        is_first_page: bool,
        positions_before: int,
    ) -> Plan:
        policy = self.rules.resolve(surface, experiments)
        rules = [rule for index, rule in enumerate(policy.rules) if index not in resting]
        rules = [rule.on_page(is_first_page, positions_before) for rule in rules]
        return Plan(policy, rules, policy.size if size is None else size, self.fields)


def _readings(rules: Rules) -> Iterator[Reading]:
    return (reading for _, layer in rules.layers for reading in readings_of(layer))


def _counted(field: str) -> list[str]:
    """The type of event, and the item's id if the field names one."""
    return field.removeprefix(COUNT_FIELD).split(" ", 1)


def _horizons(rules: Rules) -> Horizons:
    """Each layer is read by itself, since one experiment may set a penalty and another its half-life."""
    novelties = [layer.novelty for _, layer in rules.layers if layer.novelty]
    fields = {each.condition.field for each in _readings(rules)}
    tests_seen = any(field == "seen" or field.startswith(COUNT_FIELD) for field in fields)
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
        or any(rule.looks_beyond_candidates for rule in policy.rules)
    )


def _columns_of(policy: Policy) -> Iterator[Column]:
    yield from item_columns(each.condition for each in readings_of(policy) if not each.is_of_request)
    yield from vector_columns(policy.diversity.vector if policy.diversity else None)
    yield from map(key_column, filter(None, (policy.scores.per, *(rule.grouped_by for rule in policy.rules))))
    for field in fields_of(policy.scores.scorer):
        yield from (key_column(field), Column(field, is_numeric=True))
