"""The requests to choose from, and the two slates of one."""

import time
from contextlib import suppress

import msgspec

from feedrank.console.jobs import Job
from feedrank.console.pages.scene import Scene, Served, served_by_both
from feedrank.console.sources.environment import Environment
from feedrank.messages import BadInput
from feedrank.ops.explain.explanation import Entry
from feedrank.rules.model.rule_types.rule import Rule

_MOST_LISTED, _MOST_OF_HISTORY = 500, 10


def requests(environment: Environment) -> list[Entry]:
    return [
        {
            "key": key,
            "id": str(each.request_id),
            "user": None if each.user_id is None else str(each.user_id),
            "surface": each.surface,
            "page": each.page,
            "time": each.now if environment.files.requests else None,
            "context": {name: _as_text(value) for name, value in each.context.items()},
            "candidates": len(each.candidates.keys),
        }
        for key, each in list(environment.traffic.requests().items())[:_MOST_LISTED]
    ]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def preview(environment: Environment, scene: Scene) -> Entry:
    live, draft = served_by_both(environment, scene)
    rules = draft.service.rules
    return {
        "live": _side(live, draft),
        "draft": _side(draft, live),
        "time": draft.explanation.request.now,
        "variants": [each.label for each in rules.variants],
        "resting": [each.name for each in rules.all_rules() if _rests(each, draft.explanation.request.now)],
        "history": _history(draft),
    }


def _rests(rule: Rule, now: float) -> bool:
    """A rule for next week changes nothing in a request from today, which could pass for a fault."""
    return not rule.is_due(now) and (rule.ends is None or rule.ends > min(now, time.time()))


def _side(served: Served, other: Served) -> Entry:
    slate = served.explanation.slate
    items = [
        served.card(str(item.id))
        | {"position": item.position, "other_position": other.explanation.position_of(str(item.id))}
        | {"rule": (item.explain or {}).get("rule")}
        for item in slate.items
    ]
    return {
        "items": items,
        "unmet": slate.unmet,
        "experiments": slate.experiments,
        "version": slate.rules_version,
    }


def _history(served: Served) -> Entry | None:
    if (user := served.user()) is None:
        return None
    seen = [served.card(each["id"]) for each in user["seen"][:_MOST_OF_HISTORY] if "id" in each]
    choices = {
        name: [each["id"] for each in user[name] if each["in_force"]]
        for name in ("follows", "mutes", "muted_topics")
    }
    return {"seen": seen, "seen_count": len(user["seen"]), **choices}


def next_change(environment: Environment, scene: Scene, job: Job) -> Entry:
    """The next listed request whose slate the draft changes."""
    keys, live = list(environment.traffic.requests())[:_MOST_LISTED], environment.live()
    job.await_kernels(live.rules, live.draft(scene.text))
    after = keys.index(scene.request) + 1 if scene.request in keys else 0
    for key in job.progress(keys[after:] + keys[:after], "requests"):
        with suppress(BadInput):
            old, new = served_by_both(environment, msgspec.structs.replace(scene, request=key, user=""))
            if old.explanation.ids != new.explanation.ids:
                return {"key": key}
    return {"key": None}
