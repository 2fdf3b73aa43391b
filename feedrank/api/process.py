"""A server as a whole process: the checks before it starts, rules, the store, signals and the watchdog."""

import logging
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from prometheus_client import disable_created_metrics, generate_latest

from feedrank.api.access import Address
from feedrank.api.batch_loop import BatchLoop
from feedrank.api.routes import Health, Routes
from feedrank.api.server import http_thread
from feedrank.api.settings import ServeSettings
from feedrank.formats.mapping import load_mapping
from feedrank.ops.releases.following import RulesFollower
from feedrank.rules import Rules
from feedrank.service import Options, Service
from feedrank.service.other_methods import compiling_other_methods
from feedrank.state.format_version import refuse_other_format
from feedrank.state.memory import MemoryStore
from feedrank.state.store import Store
from feedrank.worker.health.endpoints import Collector
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.status import Status
from feedrank.worker.health.tracing import tracing_if_asked_for
from feedrank.worker.process import refuse_eviction, report_rules, rules_follower, run_until_stopped

log = logging.getLogger(__name__)

# From one process's readiness and metrics, to those that its endpoints give.
type Expose = Callable[[Callable[[], str | None], Collector], Health]


class Start(NamedTuple):
    settings: ServeSettings
    options: Options
    address: Address


class _Status(Status):
    @property
    def not_ready(self) -> str | None:
        return super().not_ready if self.serving.is_set() else "starting"


def new_service(store: Store, rules: Rules, start: Start) -> Service:
    """The one place where the server's Service is made, in each process."""
    return Service(store, rules, start.options)


def check(settings: ServeSettings) -> None:
    """Whatever a wrong address or file would break, before it can look like an outage. Raises `EXPLAINED`."""
    load_mapping(settings.mapping)
    if spans := tracing_if_asked_for():
        spans.close()
    with closing(_open_store(settings)) as store:
        RulesFollower(store, settings.rules, settings.namespace).first_rules()
    if settings.uses_redis:
        with closing(settings.open_store()) as redis:
            refuse_other_format(redis, settings.namespace)
            refuse_eviction(redis)


def own_health(not_ready: Callable[[], str | None], metrics: Collector) -> Health:
    return Health(not_ready, partial(generate_latest, metrics))


def serve(start: Start, listener: socket.socket, expose: Expose = own_health) -> int:
    """Blocks until a signal or a fault, and returns the exit status. Raises `EXPLAINED` while starting."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    settings, metrics, status = start.settings, Metrics(), _Status()
    metrics.ready.set_function(lambda: status.not_ready is None)
    metrics.stalled.set_function(lambda: status.stalled_seconds)
    with ExitStack() as stack:
        if spans := tracing_if_asked_for():
            stack.callback(spans.close)
        # The rules have a connection of their own, so that looking for new ones never delays a batch.
        store, rules_store = (stack.enter_context(closing(_open_store(settings))) for _ in range(2))
        follower = rules_follower(rules_store, settings.rules, settings.namespace, metrics)
        service = new_service(store, follower.first_rules(), start)
        report_rules(metrics, service.rules, follower.origin)
        loop = BatchLoop(service, load_mapping(settings.mapping), settings, status, metrics)
        health = expose(lambda: status.not_ready, metrics.registry)
        routes = Routes(loop.jobs, settings, status, metrics, health, spans)
        is_done = stack.enter_context(http_thread(routes, listener, status.stopping))
        service.warm_up()  # calls wait meanwhile, and probes are answered
        with follower.following(service), compiling_other_methods():

            def run() -> None:
                place = "in Redis" if settings.uses_redis else "in memory, until this process ends"
                log.info("serving requests at %s, with state %s", start.address.url, place)
                loop.run(is_done)

            return run_until_stopped(run, status, settings.watchdog, kafka_is_whole=lambda: True)


def _open_store(settings: ServeSettings) -> Store:
    return settings.open_store() if settings.uses_redis else MemoryStore()
