"""What is being served now."""

import math
import time
from typing import Any

import msgspec
import numpy as np

from feedrank.console.editing.yaml_text import flow
from feedrank.console.kernels import require_kernels
from feedrank.console.pages.publish import heading_of
from feedrank.console.sources.catalogue import card_of
from feedrank.console.sources.environment import Environment
from feedrank.ops.explain.blocking import Block, standing_of
from feedrank.ops.goals import GroupStanding, notable_groups, progress_in
from feedrank.ops.releases.fleet import unused
from feedrank.ops.releases.publishing import has_refused
from feedrank.ops.review.live_data import LiveCatalogue
from feedrank.rules import Rules
from feedrank.service import Service
from feedrank.state.pacing.progress import Progress
from feedrank.state.releases import Release
from feedrank.state.worker_registry import Registration

_MOST_GROUPS = 5


class Item(msgspec.Struct):
    id: str


def state(environment: Environment) -> dict[str, Any]:
    """Every page asks for this every few seconds."""
    live, files, connection = environment.live(), environment.files, environment.connection
    places = {name: str(path) for name, path in files._asdict().items() if path and not environment.is_demo}
    return {
        "environment": {
            "name": environment.name,
            "is_demo": environment.is_demo,
            "redis": connection and connection.address,
            "namespace": connection and connection.options.namespace,
            "files": places,
        },
        "live": {"stamp": live.stamp, "text": live.text, "tests": live.tests},
        "release": live.release and heading_of(live.release),
    }


def workers(environment: Environment) -> dict[str, Any]:
    fleet, follows_file = environment.fleet(), environment.files.rules is not None
    live = fleet.publisher.live
    return {
        "number": live and live.number,
        "unused": unused(fleet.store, fleet.namespace),
        "workers": [
            msgspec.structs.asdict(each) | {"state": _state_of(each, live, follows_file)}
            for each in fleet.registry.present()
        ],
    }


def _state_of(worker: Registration, live: Release | None, follows_file: bool) -> str:
    if (worker.file is not None) != follows_file:
        return "elsewhere"
    if live is None or worker.version == live.version:
        return "loaded"
    return "refused" if has_refused(worker, live) or (follows_file and worker.problem) else "loading"


def schedule_and_goals(environment: Environment) -> dict[str, Any]:
    rules, now = environment.live().rules, time.time()
    return {
        "expired": [
            {"name": rule.name, "type": rule.type, "ended": rule.ends}
            for rule in rules.all_rules()
            if rule.ends is not None and rule.ends <= now
        ],
        "goals": [
            _goal(environment, each) for each in progress_in(environment.store, environment.keys, rules, now)
        ],
    }


def _goal(environment: Environment, progress: Progress) -> dict[str, Any]:
    rule, period = progress.goal.rule, progress.goal.period
    figures = progress.owed, progress.allowed, progress.delivered, progress.forecast
    groups = notable_groups(environment.store, environment.keys, progress, _MOST_GROUPS)
    return {
        "name": rule.name,
        "per": rule.per,
        "ends": min(period.end, rule.ends or math.inf),
        "requests": float(progress.goal.traffic.requests),
        "is_behind": progress.is_falling_behind,
        "group_count": len(progress.groups),
        "total": GroupStanding("all", *(float(np.sum(each)) for each in figures))._asdict(),
        "groups": [each._asdict() for each in groups],
    }


def blocked(environment: Environment, item: Item) -> dict[str, Any]:
    rules, catalogue = environment.live().rules, environment.catalogue
    require_kernels([rules])
    withdrawal, blocks = standing_of(Service(LiveCatalogue(catalogue), rules), item.id, time.time())
    (fields,) = catalogue.fields_of([item.id])
    return {
        "item": card_of(item.id, fields),
        "in_catalogue": bool(fields),
        "withdrawal": withdrawal,
        "blocks": [
            {"rule": each.rule.name, "state": each.state, "where": _where(each, rules)} for each in blocks
        ],
    }


def _where(block: Block, rules: Rules) -> list[str]:
    """What narrows the block, in the words of the file. Nothing does if it holds everywhere."""
    parts = [f"on the surface {block.layer[1]}"] if block.layer[:1] == ("surfaces",) else []
    parts += [f"in the experiment {each.label}" for each in rules.variants if each.path == block.layer]
    typed = rules.document.typed(block.path)
    if block.rule.when:
        lacking = ", or that do not say" if block.rule.fails_closed else ""
        parts.append(f"for requests with {flow(typed['when'])}{lacking}")
    if block.depends:
        parts.append(f"where {flow(typed['where'])} holds for the user and the request")
    return parts + [
        f"{key} {flow(typed[key]).strip('"')}" for key in ("from", "until", "days", "hours") if key in typed
    ]
