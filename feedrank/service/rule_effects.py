"""What each rule does to the slates of a replay, found by serving each request again without it.

    effects = RuleEffects(rules)
    service = ProbingService(MemoryStore(), rules, on_trial=effects.add)
    ...  # load and replay as with any Service; its answers and its state are a plain Service's

A rule's cost by any measure is that measure of `trial.rules[name].without`, less that of `trial.slate`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from feedrank.engine.rerank import Result
from feedrank.engine.rulebook import Choice, Rulebook
from feedrank.messages import BadInput, Request, Slate
from feedrank.rules import Boost, Condition, Exclude, Novelty, Pin, Policy, Quota, Rule, Rules
from feedrank.rules.plan import Plan
from feedrank.service.batch import Answer
from feedrank.service.options import Options
from feedrank.service.service import Service
from feedrank.state.store import Store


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

    def add(self, trial: Trial) -> None:
        self.requests += 1
        for name, outcome in trial.rules.items():
            effect = self._by_folded_name[name.casefold()]
            effect.applies += 1
            effect.matches += outcome.matches
            effect.binds += outcome.binds
            effect.unmet += outcome.is_unmet


def rules_of(plan: Plan) -> list[Rule]:
    """Those that apply to the plan's requests."""
    names = {*plan.limit_rules, *(rule.name for rule in (*plan.exclusions, *plan.boosts))}
    return [rule for rule in plan.rules if rule.name in names]


class _ProbingRulebook(Rulebook):
    """Gives `substitute` in place of a request's plan, when there is one."""

    substitute: Plan | None = None
    latest: Plan

    def choose(self, request: Request, is_first_page: bool) -> Choice:
        choice = super().choose(request, is_first_page)
        self.latest = self.substitute or choice.plan
        return choice._replace(plan=self.latest)


class ProbingService(Service):
    """Calls `on_trial` for each request that it serves: not for a refused one, nor for a repeat.

    That takes two more reranks a rule, none of which is recorded. Its rules cannot be changed.
    """

    def __init__(
        self, store: Store, rules: Rules, on_trial: Callable[[Trial], None], options: Options | None = None
    ) -> None:
        super().__init__(store, rules, replace(options or Options(), keeps_workings=True))
        self._on_trial, self._rulebook = on_trial, _ProbingRulebook(rules)
        self._probes = lru_cache(maxsize=256)(self._compile_probes)
        self.setup = self.setup._replace(rulebook=self._rulebook)

    def rerank(self, requests: Sequence[Request]) -> list[Answer | BadInput]:
        return [self._try(request) for request in requests]

    def _try(self, request: Request) -> Answer | BadInput:
        if served := self._preview(request, None):
            probes = self._probes(self._rulebook.latest)
            rules = {rule.name: self._judge(request, served.slate, rule, *plans) for rule, *plans in probes}
            self._on_trial(Trial(request, served.slate, rules))
        return super().rerank([request])[0]

    def _judge(self, request: Request, slate: Slate, rule: Rule, without: Plan, marking: Plan) -> RuleTrial:
        other, marked = self._preview(request, without), self._preview(request, marking)
        other_slate = other.slate if other else slate  # refused only if lifting the rule passes a limit
        binds = [item.id for item in slate.items] != [item.id for item in other_slate.items]
        is_unmet = any(unmet.rule == rule.name for unmet in slate.unmet)
        return RuleTrial(binds or bool(marked and _has_marks(marked, rule)), binds, is_unmet, other_slate)

    def _preview(self, request: Request, plan: Plan | None) -> Result | None:
        self._rulebook.substitute = plan
        try:
            (answer,) = super().rerank([replace(request, record=False, explain=False)])
        finally:
            self._rulebook.substitute = None
        return answer.result if isinstance(answer, Answer) else None

    def _compile_probes(self, plan: Plan) -> list[tuple[Rule, Plan, Plan]]:
        rules, fields = rules_of(plan), self._rulebook.fields
        novelty = Novelty.model_construct(repeat_in_session=plan.novelty.repeat_in_session)
        scores_only = Policy().model_copy(update={"novelty": novelty})
        return [
            (
                rule,
                Plan(plan.policy, [other for other in rules if other is not rule], plan.size, fields),
                Plan(scores_only, _marking(rule, rules), 0, fields),
            )
            for rule in rules
        ]


def _marking(rule: Rule, rules: list[Rule]) -> list[Rule]:
    """Rules under which the engine shows what `rule` matches: as excluded, or as having no relevance."""
    if isinstance(rule, Exclude):
        return [rule]
    where = rule.where
    if isinstance(rule, Pin) and rule.item is not None:
        where = (Condition("id", "any_of", (rule.item,)),)
    if isinstance(rule, Quota) and rule.per is not None:
        where += (Condition(rule.per, "exists"),)
    zeroing = Boost.model_construct(name=rule.name, type="boost", where=where, factor=0.0)
    return [*(other for other in rules if isinstance(other, Exclude)), zeroing]


def _has_marks(marked: Result, rule: Rule) -> bool:
    return (
        "excluded" in marked.slate.dropped
        if isinstance(rule, Exclude)
        else not marked.workings.pool.relevance.all()
    )
