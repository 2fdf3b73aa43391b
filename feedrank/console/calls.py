"""The calls that the page makes. Each is a POST of JSON to api/NAME."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec

from feedrank.console.access import Access, Forbidden
from feedrank.console.jobs import Jobs
from feedrank.console.pages import editor, experiments, impact, live, preview, publish, why
from feedrank.console.pages.scene import Scene
from feedrank.console.sources.environment import Environment


class Call(NamedTuple):
    answer: Callable[[Any, str | None], object]  # takes the body, and the author whom the proxy names
    body: type = dict


class _JobId(msgspec.Struct):
    job: str


def calls(environment: Environment, access: Access) -> dict[str, Call]:
    jobs = Jobs()

    def plain(function: Callable[[Environment], object]) -> Call:
        return Call(lambda _body, _author: function(environment))

    def taking(body: type, function: Callable[[Environment, Any], object]) -> Call:
        return Call(lambda given, _author: function(environment, given), body)

    def slow(body: type, function: Callable[..., object]) -> Call:
        return Call(lambda given, _author: jobs.start(partial(function, environment, given)), body)

    def state(_: object, author: str | None) -> object:
        who = {
            "author": author or access.author,
            "is_signed_in": bool(author),
            "is_read_only": access.is_read_only,
        }
        return live.state(environment) | who

    def job(asked: _JobId, _: str | None) -> object:
        found = jobs.get(asked.job)
        is_running = found.is_running  # read first, so that a job that ends just now has its result
        if found.error:
            raise found.error
        return {"is_running": is_running, "step": found.step, "result": found.result}

    def cancel(asked: _JobId, _: str | None) -> object:
        jobs.get(asked.job).is_cancelled = True
        return {}

    def release(consent: publish.Consent, author: str | None) -> object:
        if access.is_read_only:
            raise Forbidden("This console is read-only.")
        return publish.publish(environment, consent, jobs.get(consent.job), author or consent.author)

    return {
        "state": Call(state),
        "vocabulary": plain(editor.vocabulary),
        "check": taking(editor.Texts, editor.check),
        "form": taking(editor.Filled, editor.fill_in),
        "remove-test": taking(editor.Removal, editor.remove_test),
        "combine": taking(editor.Versions, editor.combine),
        "requests": plain(preview.requests),
        "preview": taking(Scene, preview.preview),
        "next-change": slow(Scene, preview.next_change),
        "why": taking(Scene, why.why),
        "capture": taking(Scene, why.capture),
        "search": taking(why.Search, why.search),
        "impact": slow(editor.Texts, impact.impact),
        "review": slow(publish.Change, publish.review),
        "job": Call(job, _JobId),
        "cancel": Call(cancel, _JobId),
        "publish": Call(release, publish.Consent),
        "history": plain(publish.history),
        "experiment-choices": plain(experiments.choices),
        "experiments": slow(experiments.Question, experiments.report),
        "workers": plain(live.workers),
        "goals": plain(live.schedule_and_goals),
        "blocked": taking(live.Item, live.blocked),
    }
