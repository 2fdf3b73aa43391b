"""One request of the sample, as the operator has changed it, served under the live rules and the draft."""

import time
from dataclasses import replace
from datetime import UTC
from typing import NamedTuple

import msgspec

from feedrank.console.kernels import require_kernels
from feedrank.console.sources.catalogue import card_of
from feedrank.console.sources.environment import Environment
from feedrank.console.sources.stores import Unwritten
from feedrank.messages import Request
from feedrank.messages.owner import owner_of
from feedrank.ops.explain.explanation import Entry, Explanation, explain_slate
from feedrank.ops.users.report import report_on
from feedrank.rules import Rules
from feedrank.rules.model.dates import read_period
from feedrank.service import Service


class Scene(msgspec.Struct):
    """A request of the sample, and what to change in it. An empty text leaves its part as it is."""

    text: str  # of the draft
    request: str
    user: str = ""
    surface: str = ""
    context: dict[str, str] = {}  # here an empty text removes the key
    at: str = ""
    variant: str = ""
    item: str | None = None
    tests: str = ""


class Served(NamedTuple):
    explanation: Explanation
    service: Service

    def fields_of(self, item_id: str) -> Entry:
        explanation = self.explanation
        position, absence = explanation.position_of(item_id), explanation.absence_of(item_id)
        rank = (
            explanation.slate.items[position - 1].source_rank
            if position
            else (absence or {}).get("source_rank")
        )
        sent = explanation.candidates[rank - 1] if rank else {}
        return explanation.catalogued(item_id) | {
            key: value for key, value in sent.items() if value is not None
        }

    def card(self, item_id: str) -> Entry:
        return card_of(item_id, self.fields_of(item_id))

    def user(self) -> Entry | None:
        request = self.explanation.request
        if request.owner is None:
            return None
        ids = [str(each) for each in request.candidates.ids() if each is not None]
        return report_on(self.service.users, request.owner, request.history_time, ids)


def served_by_both(environment: Environment, scene: Scene) -> tuple[Served, Served]:
    live = environment.live()
    old, new = live.rules, live.draft(scene.text)
    require_kernels((old, new))
    at = read_period(scene.at, new.timezone or UTC).start if scene.at else None
    request = environment.traffic.request(scene.request)
    return _serve(environment, old, request, scene, at), _serve(environment, new, request, scene, at)


def _serve(
    environment: Environment, rules: Rules, request: Request, scene: Scene, at: float | None
) -> Served:
    is_other_user = scene.user not in ("", str(request.user_id))
    if is_other_user:
        owner = owner_of(scene.user, None)
        request = replace(
            request,
            user_id=scene.user,
            owner=owner,
            session_id=None,
            visitor=None,
            page=None,
            followed=[],
            personalize=True,
        )
    if is_other_user and environment.connection:
        service, now = (
            Service(Unwritten(environment.store), rules, environment.options),
            time.time() if at is None else at,
        )
        request = replace(request, now=now, history_time=now, deadline=None, record=False)
    else:
        service, request = environment.traffic.prepared(rules, environment.catalogue, request, at)
    context = {
        key: value for key, value in (request.context | scene.context).items() if scene.context.get(key) != ""
    }
    request = replace(request, surface=scene.surface or request.surface, context=context, deadline=None)
    for each in rules.experiments:
        chosen: Entry = {each.label_of(variant): variant.name for variant in each.variants} or {
            each.name: True
        }
        if scene.variant in chosen:
            request = replace(request, experiments={**request.experiments, each.name: chosen[scene.variant]})
    return Served(explain_slate(service, request), service)
