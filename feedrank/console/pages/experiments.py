"""How the live experiments are doing, as `feedrank experiments report` has it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import msgspec

from feedrank.console.errors import Refused
from feedrank.console.jobs import Job
from feedrank.console.pages.impact import ignore_refusal
from feedrank.console.sources.environment import Environment
from feedrank.formats.registry.errors import RegistryError
from feedrank.lab.experiments import views
from feedrank.lab.experiments.analysis import DECIDERS, report_experiments
from feedrank.lab.experiments.log import Log, log_in_files, log_in_topics
from feedrank.lab.replay.catalogue import Catalogue
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.messages import BadInput
from feedrank.ops.recording.recording import ReceivedMessage
from feedrank.ops.replay import Replay
from feedrank.rules import Rules
from feedrank.rules.model.dates import read_period
from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.cluster import connected
from feedrank.worker.kafka.past import slates_and_events

_DEMO_NOTE = "The sample's users acted before any experiment began, so no variant can win here."


class Question(msgspec.Struct):
    by: str = "click"
    start: str = ""  # a date


def choices(environment: Environment) -> dict[str, Any]:
    names = [each.name for each in environment.live().rules.experiments]
    return {"deciders": DECIDERS, "has_any": bool(names or environment.files.slates)}


def report(environment: Environment, asked: Question, job: Job) -> dict[str, Any]:
    if asked.by not in DECIDERS:
        raise Refused(f"Decide by one of {', '.join(DECIDERS)}.")
    rules, items = environment.live().rules, environment.catalogue
    since = read_period(asked.start, rules.timezone or UTC).start if asked.start else None
    try:
        with _log(environment, rules, since or 0, job) as log:
            shown = Log(job.progress(log.slates, "slates"), job.progress(log.events, "events"))
            found = report_experiments(
                shown, rules, Catalogue(items.store, items.keys, None), asked.by, since
            )
    except CannotMeasure as error:
        return {"lack": str(error)}
    except (RegistryError, WorkerError) as error:
        raise Refused(str(error)) from None
    *verdicts, notes = views.headline(found)
    tables = [each._asdict() for each in views.tables(found)]
    return {"verdicts": verdicts, "tables": tables, "notes": notes + [_DEMO_NOTE] * environment.is_demo}


@contextmanager
def _log(environment: Environment, rules: Rules, since: float, job: Job) -> Iterator[Log]:
    files = environment.files
    if files.slates and files.events:
        yield log_in_files(files.slates, files.events, files.requests, ignore_refusal)
    elif environment.kafka:
        with connected(environment.kafka) as cluster:
            yield log_in_topics(*slates_and_events(cluster, since))
    elif environment.is_demo and files.requests:
        job.await_kernels(rules)
        replay = Replay(rules, files.items, files.events, ignore_refusal)
        slates = (
            ReceivedMessage(None, answer.packed, "msgpack", turn.request.now)
            for turn, answer in replay.answers(files.requests)
            if not (isinstance(answer, BadInput) or isinstance(turn.request, BadInput))
        )
        yield log_in_topics(slates, ())._replace(events=[(each, each.time) for _, each in replay.events])
    else:
        raise CannotMeasure("the console has no served slates: start it with --slates and --events")
