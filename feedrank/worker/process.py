"""A worker as a whole process: the checks before it starts, signals, rules, the store and the watchdog."""

import gc
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from prometheus_client import disable_created_metrics

from feedrank.engine.rulebook import Rulebook
from feedrank.formats.registry.errors import RegistryError
from feedrank.ops.releases.following import RulesFollower
from feedrank.rules import Rules, RulesError
from feedrank.service import Options, Service
from feedrank.service.other_methods import compiling_other_methods
from feedrank.state.format_version import OtherFormat, refuse_other_format
from feedrank.state.redis import RedisStore
from feedrank.state.store import Store, StoreUnavailable
from feedrank.worker.errors import WorkerError
from feedrank.worker.health.endpoints import Collector
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.health.tracing import tracing_if_asked_for
from feedrank.worker.health.watchdog import watchdog
from feedrank.worker.kafka.topics import AnswerTopics, kafka_is_whole, prepare_topics
from feedrank.worker.settings import WorkerSettings
from feedrank.worker.signals import on_stop_signals
from feedrank.worker.slate_size_guard import slate_limit
from feedrank.worker.steps import OnStep, unwatched
lazy from feedrank.worker.runner import Worker

log = logging.getLogger(__name__)

# Each has one line for the operator as its text, or one for each problem in a rules file.
EXPLAINED = (OtherFormat, RegistryError, RulesError, StoreUnavailable, WorkerError)
# Makes readiness and metrics known outside the process, for as long as it is entered.
type Expose = Callable[[Callable[[], str | None], Collector], AbstractContextManager[None]]


class Start(NamedTuple):
    settings: WorkerSettings
    options: Options
    methods: list[str]  # those that the rules use
    answer_topics: AnswerTopics
    on_step: OnStep = unwatched


def check(settings: WorkerSettings, options: Options) -> Start:
    """Whatever a wrong address or file would break, before it can look like an outage. Raises `EXPLAINED`."""
    with closing(settings.open_reader()) as reader:
        if reader.registry:
            reader.registry.check()
    if tracing := tracing_if_asked_for():
        tracing.close()
    with closing(settings.open_store()) as store:
        rules = RulesFollower(store, settings.rules, settings.namespace).first_rules()
        refuse_other_format(store, settings.namespace)
        refuse_eviction(store)
    answer_topics = prepare_topics(settings)
    options = replace(options, max_slate_bytes=slate_limit(answer_topics.limits))
    return Start(settings, options, list(Rulebook(rules).methods), answer_topics)


def refuse_eviction(store: RedisStore) -> None:
    try:
        policies = store.eviction_policies()
    except StoreUnavailable as error:
        log.warning("cannot check that maxmemory-policy is noeviction; allow the command INFO. %s", error)
        return
    for server, policy in policies.items():
        raise WorkerError(
            f"Redis at {server} has maxmemory-policy {policy}, so it would drop takedowns or mutes when it is"
            " full; set maxmemory-policy noeviction"
        )


def serve(start: Start, expose: Expose) -> int:
    """Blocks until a signal or a fault, and returns the exit status. Raises `EXPLAINED` while starting."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    settings, metrics, tracing = start.settings, Metrics(), tracing_if_asked_for()
    # The rules have a connection of their own, so that looking for new ones never delays a batch.
    with (
        closing(settings.open_store()) as store,
        closing(settings.open_store()) as rules_store,
        closing(tracing) if tracing else nullcontext(),
    ):
        follower = rules_follower(rules_store, settings.rules, settings.namespace, metrics)
        service = Service(store, follower.first_rules(), start.options)
        worker = Worker(service, settings, metrics, start.answer_topics, start.on_step, tracing)
        with expose(lambda: worker.status.not_ready, metrics.registry):
            report_rules(metrics, service.rules, follower.origin)
            service.warm_up()
            with follower.following(service), compiling_other_methods():
                return run_until_stopped(
                    worker.run, worker.status, settings.watchdog, partial(kafka_is_whole, settings)
                )


def run_until_stopped(
    run: Callable[[], None], status: Status, watchdog_seconds: float, kafka_is_whole: Callable[[], bool]
) -> int:
    """Returns the exit status."""
    # Numba and Faust leave a great many objects, and a collection that walks them stalls a whole batch.
    gc.freeze()
    on_stop_signals(status.stopping.set)
    try:
        with watchdog(status, watchdog_seconds, kafka_is_whole):
            run()
    except EXPLAINED as error:
        log.critical("%s", error)
        return 1
    except Exception:
        log.critical("stopping after an internal error", exc_info=True)
        return 1
    log.info("stopped")
    return 0


def rules_follower(store: Store, path: Path | None, namespace: str, metrics: Metrics) -> RulesFollower:
    def on_failure(problem: str) -> None:
        metrics.reload_failures.inc()
        metrics.rules_refused.set(1)
        log.error("keeping the last good rules: %s", problem)

    return RulesFollower(store, path, namespace, partial(report_rules, metrics), on_failure)


def report_rules(metrics: Metrics, rules: Rules, origin: str) -> None:
    metrics.show_rules(rules.digest)
    log.info("using rules %s: %s", rules.digest, origin)
