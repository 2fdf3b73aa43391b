"""What a draft does over the whole sample."""

from dataclasses import asdict
from typing import Any

from feedrank.console.jobs import Job
from feedrank.console.pages.editor import Texts
from feedrank.console.pages.measures import Measures
from feedrank.console.sources.environment import Environment
from feedrank.formats.files import Line
from feedrank.messages import BadInput
from feedrank.ops.review.impact import Impact
from feedrank.ops.review.review import Review
from feedrank.rules import Rules

_MOST_CONTEXTS = 10


def impact(environment: Environment, draft: Texts, job: Job) -> dict[str, Any]:
    live, measures = environment.live(), Measures(environment.catalogue)
    rules = live.draft(draft.text)
    get_ready(environment, job, rules, live.rules)
    review = Review(rules, live.rules, environment.data, ignore_refusal, job.progress, True, measures)
    effects = [
        {"name": name, **asdict(effect), "cost": measures.cost_of(name)}
        for name, effect in review.effects.by_rule.items()
    ]
    return {**changes_in(review.impact), **measures.summary(), "rules": effects}


def get_ready(environment: Environment, job: Job, *versions: Rules) -> None:
    job.await_kernels(*versions)
    if environment.traffic.count:
        job.totals["requests"] = environment.traffic.count


def ignore_refusal(_line: Line, _refusal: BadInput) -> None:
    """The files' bad lines were listed when the console started."""


def changes_in(found: Impact) -> dict[str, Any]:
    groups = [
        {"key": key, "value": value, **asdict(each)} for (key, value), each in found.worst_hit(_MOST_CONTEXTS)
    ]
    return {"total": asdict(found.total), "groups": groups}
