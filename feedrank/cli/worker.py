"""`feedrank worker`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.connections import (
    Brokers,
    Namespace,
    RedisUrl,
    SchemaRegistry,
    TopicPrefix,
    read_settings,
    service_options,
    setting,
)
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.views.terminal import fail
lazy from feedrank.worker import WorkerSettings, process
lazy from feedrank.worker.health.endpoints import endpoints
lazy from feedrank.worker.health.logs import log_to_stderr
lazy from feedrank.worker.signals import exit_on_stop_signals
lazy from feedrank.worker.supervisor import supervise


def worker(
    context: typer.Context,
    rules: Annotated[
        Path | None, setting("The rules file.", "the published rules, else the packaged ones")
    ] = None,
    mapping: Annotated[Path | None, setting("A file that maps your field names to feedrank's.")] = None,
    brokers: Brokers = None,
    schema_registry: SchemaRegistry = None,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
    topic_prefix: TopicPrefix = None,
    reply_topics: Annotated[str | None, setting("Other topics that a request may name, with commas.")] = None,
    group: Annotated[str | None, setting("The consumer group.", "feedrank")] = None,
    format: Annotated[str | None, setting("msgpack or json, where no header says.", "msgpack")] = None,
    session_timeout: Annotated[
        float | None, setting("Seconds until a silent worker is replaced.", "10")
    ] = None,
    create_topics: Annotated[
        bool | None, typer.Option("--create-topics", help="Create the topics that are missing.")
    ] = None,
    partitions: Annotated[int | None, setting("Partitions of each created topic.", "6")] = None,
    cache_mb: Annotated[int | None, setting("Memory for cached items, in MiB.", "1024")] = None,
    max_batch: Annotated[int | None, setting("The most messages handled together.", "256")] = None,
    fetch_wait: Annotated[float | None, setting("Seconds that an idle fetch stays open.", "0.1")] = None,
    processes: Annotated[int | None, setting("Worker processes on this host.", "1")] = None,
    on_store_outage: Annotated[
        str | None, setting("hold, or degrade: serve without mutes or history.", "hold")
    ] = None,
    catch_up: Annotated[
        float | None, setting("Most seconds that requests wait for a whole backlog.", "60")
    ] = None,
    max_request_age: Annotated[
        float | None, setting("Seconds after which a request has expired.", "the slate lifetime")
    ] = None,
    watchdog: Annotated[
        float | None, setting("Exit after this many seconds of lag without progress.", "120")
    ] = None,
    keep_sample: Annotated[
        bool | None, setting("Keep a few requests, with no ids, to try rules on.", "on")
    ] = None,
    http_host: Annotated[str | None, setting("Where health and metrics listen.", "127.0.0.1")] = None,
    http_port: Annotated[int | None, setting("Their port.", "any free port")] = None,
    intents: IntentsOption = None,
) -> None:
    """Serve slates from Kafka. Each option is also a variable, such as FEEDRANK_BROKERS."""
    exit_on_stop_signals()
    settings = read_settings(WorkerSettings, **context.params)
    log_to_stderr()
    run = process.serve if settings.processes == 1 else supervise
    try:
        start = process.check(settings, service_options(settings))
        start = start._replace(on_step=context.obj or start.on_step)  # a test's, if it runs this command
        raise typer.Exit(run(start, partial(endpoints, settings.http_host, settings.http_port)))
    except process.EXPLAINED as error:
        fail(str(error))
