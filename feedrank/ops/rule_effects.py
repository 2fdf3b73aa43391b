"""What each rule does to the slates of a replay, found by serving each request again without it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from feedrank.engine.rerank import Result
from feedrank.messages import BadInput, Request, Slate
from feedrank.ops.replay import serve_alone
from feedrank.rules import Rules
from feedrank.rules.compile.plan import Plan
from feedrank.rules.model.rule_types.boost import Boost
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import Condition
from feedrank.service.batch import Answer
from feedrank.service.service import Service


class RuleTrial(NamedTuple):
    matches: bool  # some candidate falls under it
    binds: bool  # the items or their order differ without it
    is_unmet: bool
    without: Slate  # on the same history


class Trial(NamedTuple):
    """One served request. `rules` has those that applied to it, by name."""

    request: Request
    slate: Slate
    rules: dict[str, RuleTrial]


@dataclass
class Effect:
    """Counts of requests."""

    type: str
    applies: int = 0
    matches: int = 0
    binds: int = 0
    unmet: int = 0


class RuleEffects:
    """`by_rule` is in the order of the file. A rule and its overrides count as one."""

    def __init__(self, rules: Rules) -> None:
        self.requests = 0
        self.by_rule: dict[str, Effect] = {}
        self._by_folded_name: dict[str, Effect] = {}
        for rule in rules.all_rules():
            if rule.name.casefold() not in self._by_folded_name:
                self.by_rule[rule.name] = self._by_folded_name[rule.name.casefold()] = Effect(rule.type)

    def add(self, outcomes: dict[str, RuleTrial]) -> None:
        """Those of one request."""
        self.requests += 1
        for name, outcome in outcomes.items():
            effect = self._by_folded_name[name.casefold()]
            effect.applies += 1
            effect.matches += outcome.matches
            effect.binds += outcome.binds
            effect.unmet += outcome.is_unmet


class RuleProbe:
    """Calls `on_trial` for each request that is served anew. That takes two more reranks for each rule."""

    def __init__(self, on_trial: Callable[[Trial], None]) -> None:
        self._on_trial = on_trial

    def serve(self, service: Service, request: Request) -> Answer | BadInput:
        """The answer and the service's state are as without the probe."""
        trial = _trial(service, replace(request, explain=False))
        answer = serve_alone(service, request)
        if trial and isinstance(answer, Answer) and answer.result:
            self._on_trial(trial)
        return answer


def _trial(service: Service, request: Request) -> Trial | None:
    if (served := service.preview(request)) is None:
        return None
    slate, rules = served.slate, {}
    for rule, without, marking in _probes(served.plan):
        other = service.preview(request, without) or served  # refused only if lifting the rule passes a limit
        binds = [item.id for item in slate.items] != [item.id for item in other.slate.items]
        matches = binds or (rule.type != "dedupe" and _has_marks(service.preview(request, marking), rule))
        is_unmet = any(unmet.rule == rule.name for unmet in slate.unmet)
        rules[rule.name] = RuleTrial(matches, binds, is_unmet, other.slate)
    return Trial(request, slate, rules)


@lru_cache(maxsize=256)
def _probes(plan: Plan) -> list[tuple[Rule, Plan, Plan]]:
    """For each rule: the plan without it, and one under which the engine marks what it matches."""
    return [
        (
            rule,
            Plan(plan.policy, [other for other in plan.rules if other is not rule], plan.size, plan.fields),
            plan.screening(_marking(rule, plan.rules)),
        )
        for rule in plan.rules
    ]


def _marking(rule: Rule, rules: list[Rule]) -> list[Rule]:
    """The marks are that a candidate is excluded, or that it has no relevance."""
    if rule.is_exclusion:
        return [rule]
    where = (*rule.matched, Condition(rule.grouped_by, "exists")) if rule.grouped_by else rule.matched
    zeroing = Boost.model_construct(name=rule.name, type="boost", where=where, factor=0.0)
    return [*(other for other in rules if other.is_exclusion), zeroing]


def _has_marks(marked: Result | None, rule: Rule) -> bool:
    if marked is None:
        return False
    return (
        "excluded" in marked.slate.dropped if rule.is_exclusion else not marked.details.pool.relevance.all()
    )
