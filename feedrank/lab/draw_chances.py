"""The chance that new rules would have made each of a log's exploration draws, asked of the engine itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feedrank.engine.exploration import draw_weights
from feedrank.engine.rerank import Result
from feedrank.engine.rulebook import Choice, Rulebook
from feedrank.lab.lookup import LoggedItem, LoggedSlate, Lookup
from feedrank.messages import BadInput, Request
from feedrank.messages.keys import id_key
from feedrank.messages.owner import owner_of
from feedrank.rules import Condition, Pin, Rules
from feedrank.rules.plan import Plan
from feedrank.service import Answer, Options, Service
from feedrank.service.rule_effects import rules_of
from feedrank.state.store import Store


class Draw(NamedTuple):
    position: int
    item: str
    weight: float  # the new chance over the logged one, of this draw and the slate's earlier draws


class _PinningRulebook(Rulebook):
    """Its plans start the slate with the items of `start`."""

    latest: Plan

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.start: tuple[str, ...] = ()
        self._pinned = lru_cache(maxsize=1024)(self._pin)

    def choose(self, request: Request, is_first_page: bool) -> Choice:
        choice = super().choose(request, is_first_page)
        self.latest = self._pinned(choice.plan, self.start)
        return choice._replace(plan=self.latest)

    def _pin(self, plan: Plan, start: tuple[str, ...]) -> Plan:
        pins = [
            Pin.model_construct(
                type="pin", name=f"\0{at}", where=(Condition("id", "any_of", (item,)),), positions=(at,)
            )
            for at, item in enumerate(start[: plan.size], 1)
        ]
        return Plan(plan.policy, [*pins, *rules_of(plan)], plan.size, self.fields)


class LogFollower(Service):
    """Serves the logged slates again, so that each request meets the history that it really had.

    `draws` are the latest request's, at the positions where the new rules draw too.
    """

    def __init__(self, store: Store, rules: Rules, options: Options, log: Lookup[LoggedSlate]) -> None:
        super().__init__(store, rules, options)
        self._log, self._rulebook = log, _PinningRulebook(rules)
        self.setup = self.setup._replace(rulebook=self._rulebook)
        self.draws: list[Draw] = []

    def rerank(self, requests: Sequence[Request]) -> list[Answer | BadInput]:
        (request,) = requests
        slates = (
            s for s in self._log.about(request) if owner_of(s.user_id, s.session_id) in (request.owner, None)
        )
        logged = next((slate.items for slate in slates if slate.items), [])
        ids = tuple(str(item.id) for item in logged)
        self.draws = list(self._weigh(replace(request, record=False), logged, ids))
        self._rulebook.start = ids
        return super().rerank([request if logged else replace(request, record=False)])

    def _weigh(self, request: Request, logged: list[LoggedItem], ids: tuple[str, ...]) -> Iterator[Draw]:
        weight = 1.0
        for at, item in enumerate(logged):
            if item.propensity and (chance := self._chance(request, ids[:at], ids[at])) is not None:
                weight *= chance / item.propensity
                yield Draw(at + 1, ids[at], weight)

    def _chance(self, request: Request, start: tuple[str, ...], item: str) -> float | None:
        """Of drawing `item` right after `start`. None if the new rules draw nothing there."""
        free, at = self._preview(request, start), len(start)
        if free is None or len(free.workings.picks) <= at or not free.workings.picks[at]["propensity"]:
            return None
        facts, eligible = free.workings.field.facts, free.workings.field.eligible
        (asked,) = np.nonzero(facts["key"][eligible] == id_key(item))
        drawn, *weight = self._draw_weights(free, [free.workings.picks[at]["candidate"], *asked])
        # The draw that was made gives the total weight of the items that the other rules allow here.
        chance = sum(weight) * float(free.workings.picks[at]["propensity"]) / drawn
        return chance if chance and self._is_allowed(request, (*start, item), free) else 0.0

    def _draw_weights(self, result: Result, candidates: list[int]) -> list[float]:
        field = result.workings.field._replace(eligible=result.workings.field.eligible[candidates])
        weights = draw_weights(
            self.setup.cache.table.columns, field, self._rulebook.latest.compiled.new_predicate
        )
        return list(weights.tolist())

    def _is_allowed(self, request: Request, start: tuple[str, ...], free: Result) -> bool:
        forced = self._preview(request, start)
        if forced is None or len(forced.workings.picks) < len(free.workings.picks):
            return False
        return {each.rule for each in forced.slate.unmet} <= {each.rule for each in free.slate.unmet}

    def _preview(self, request: Request, start: tuple[str, ...]) -> Result | None:
        self._rulebook.start = start
        (answer,) = super().rerank([request])
        return answer.result if isinstance(answer, Answer) else None
