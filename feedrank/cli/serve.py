"""`feedrank serve`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.connections import Namespace, read_settings, service_options, setting
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.views.terminal import fail
lazy from feedrank.api import process
lazy from feedrank.api.access import allowed_address, listen
lazy from feedrank.api.settings import ServeSettings
lazy from feedrank.api.supervisor import supervise
lazy from feedrank.worker.health.logs import log_to_stderr
lazy from feedrank.worker.process import EXPLAINED
lazy from feedrank.worker.signals import exit_on_stop_signals

log = logging.getLogger(__name__)


def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs FEEDRANK_SERVE_TOKEN.", envvar="FEEDRANK_SERVE_HOST")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(help="0 is any free one.", envvar="FEEDRANK_SERVE_PORT", min=0, max=65535)
    ] = 8080,
    rules: Annotated[
        Path | None, setting("The rules file.", "the published rules, else the packaged ones")
    ] = None,
    mapping: Annotated[Path | None, setting("Your own field names, in YAML.")] = None,
    redis_url: Annotated[str | None, setting("Where state is kept.", "in memory")] = None,
    namespace: Namespace = None,
    processes: Annotated[int | None, setting("Processes that share the port; needs Redis.", "1")] = None,
    cache_mb: Annotated[int | None, setting("Memory for cached items, in MiB.", "1024")] = None,
    max_batch: Annotated[int | None, setting("The most messages handled together.", "256")] = None,
    max_queue: Annotated[int | None, setting("The most calls that wait; more get a 503.", "1024")] = None,
    watchdog: Annotated[float | None, setting("Exit if a batch takes this many seconds.", "120")] = None,
    keep_sample: Annotated[
        bool | None, setting("Keep a few requests in Redis, with no ids, to try rules on.", "on")
    ] = None,
    intents: IntentsOption = None,
) -> None:
    """Serve slates over HTTP. Each option is also a variable, such as FEEDRANK_REDIS_URL."""
    exit_on_stop_signals()
    flags = {name: value for name, value in context.params.items() if name not in ("host", "port")}
    settings = read_settings(ServeSettings, **flags)
    log_to_stderr()
    try:
        address = allowed_address(host, port, settings.serve_token)
        process.check(settings)
        # Not shared even with --processes, so that a port which another server has is refused.
        with listen(address) as listener:
            address = address._replace(port=listener.getsockname()[1])
            log.info("listening at %s; /docs describes the calls", address.url)
            start = process.Start(settings, service_options(settings), address)
            if settings.processes == 1:
                raise typer.Exit(process.serve(start, listener))
        raise typer.Exit(supervise(start))
    except EXPLAINED as error:
        fail(str(error))
