"""`feedrank rules pace`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.connections import Namespace, RedisUrl, connected_store, store_settings
from feedrank.cli.options.moments import read_moment
from feedrank.cli.views.terminal import fail
lazy from feedrank.cli.views.goals import show_goals
lazy from feedrank.ops.goals import notable_groups, progress_in
lazy from feedrank.ops.releases.publishing import Publisher
lazy from feedrank.rules import RulesError, load_rules
lazy from feedrank.state.keys import Keys
lazy from feedrank.state.releases import Releases


def pace(
    rules: Annotated[
        Path | None,
        typer.Option(
            help="The workers' file, if they follow one.",
            envvar="FEEDRANK_RULES",
            show_default="the published rules",
        ),
    ] = None,
    groups: Annotated[int, typer.Option(help="How many groups to list for each goal.", min=0)] = 5,
    at: Annotated[str | None, typer.Option(help="A time in the period to show.", metavar="TIME")] = None,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """List each goal with what it owes, has delivered and is forecast to deliver."""
    settings = store_settings(redis_url, namespace)
    with connected_store(settings, writes=False) as store:
        keys = Keys(settings.namespace)
        try:
            publisher = Publisher(Releases(store, keys))
            loaded = load_rules(rules) if rules else publisher.rules_of(publisher.live)
        except RulesError as error:
            fail(str(error))
        goals = progress_in(store, keys, loaded, time.time() if at is None else read_moment(at, loaded))
        show_goals([(each, notable_groups(store, keys, each, groups)) for each in goals])
