"""The chance that new rules would have made each of a log's exploration draws, asked of the engine itself."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from feedrank.engine.exploration import draw_weights
from feedrank.lab.replay.lookup import LoggedSlate, Lookup
from feedrank.messages import BadInput, Request, Slate
from feedrank.messages.keys import id_key
from feedrank.messages.owner import owner_of
from feedrank.ops.replay import serve_alone
from feedrank.rules.compile.plan import Plan
from feedrank.rules.model.rule_types.pin import Pin
from feedrank.rules.model.terms import Condition
from feedrank.service import Answer, Service


class Draw(NamedTuple):
    position: int
    item: str
    weight: float  # the new chance over the logged one, of this draw and the slate's earlier draws


class LogFollower:
    """Serves the logged slates again, so that each request meets the history that it really had.

    `draws` are the latest request's, at the positions where the new rules draw too.
    """

    def __init__(self, log: Lookup[LoggedSlate]) -> None:
        self._log, self.draws = log, list[Draw]()

    def serve(self, service: Service, request: Request) -> Answer | BadInput:
        slates = (
            s for s in self._log.about(request) if owner_of(s.user_id, s.session_id) in (request.owner, None)
        )
        logged = next((slate.items for slate in slates if slate.items), [])
        own, ids = service.preview(request), tuple(str(item.id) for item in logged)
        self.draws, weight = [], 1.0
        if own is None or not logged:
            return serve_alone(service, replace(request, record=False))
        for at, item in enumerate(logged):
            if (
                item.propensity
                and (chance := _chance(service, request, own.plan, ids[:at], ids[at])) is not None
            ):
                weight *= chance / item.propensity
                self.draws.append(Draw(at + 1, ids[at], weight))
        return service.rerank([request], _starting_with(ids, own.plan))[0]


def _chance(
    service: Service, request: Request, plan: Plan, start: tuple[str, ...], item: str
) -> float | None:
    """Of drawing `item` right after `start`. None if the new rules draw nothing there."""
    free, at = service.preview(request, _starting_with(start, plan)), len(start)
    if free is None or len(free.details.picks) <= at or not free.details.picks[at]["propensity"]:
        return None
    eligible, made = free.details.eligible, free.details.picks[at]
    weights = draw_weights(service.cache.table.columns, eligible, free.plan.compiled.new_predicate)
    own_weight = weights[eligible.facts["key"][eligible.indices] == id_key(item)].sum()
    # The draw that was made gives the total weight of the items that the other rules allow here.
    chance = float(own_weight * made["propensity"] / weights[made["candidate"]])
    forced = service.preview(request, _starting_with((*start, item), plan)) if chance else None
    return chance if forced and _is_no_worse(forced.slate, free.slate) else 0.0


def _is_no_worse(slate: Slate, other: Slate) -> bool:
    unmet, others_unmet = ({each.rule for each in one.unmet} for one in (slate, other))
    return len(slate.items) >= len(other.items) and unmet <= others_unmet


@lru_cache(maxsize=1024)
def _starting_with(start: tuple[str, ...], plan: Plan) -> Plan:
    pins = [
        Pin.model_construct(
            type="pin", name=f"\0{at}", where=(Condition("id", "any_of", (item,)),), positions=(at,)
        )
        for at, item in enumerate(start[: plan.size], 1)
    ]
    return Plan(plan.policy, [*pins, *plan.rules], plan.size, plan.fields)
