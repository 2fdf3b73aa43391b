"""`feedrank load`."""

from collections import Counter

import typer

from feedrank.cli.options.connections import Namespace, RedisUrl, connected_service, store_settings
from feedrank.cli.options.inputs import Events, Items, MappingOption, reading
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail
from feedrank.ops.wording import counted
lazy from feedrank.ops.loading import apply_all, load_items, read_events
lazy from feedrank.state.integrity import Integrity, loss_in_words, lost_parts


def load(
    items: Items = None,
    events: Events = None,
    mapping: MappingOption = None,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """Load items and events into Redis. An older value never replaces a newer one."""
    if not items and not events:
        fail("nothing to load: give --items, --events or both", status=2)
    settings = store_settings(redis_url, namespace)
    with connected_service(settings) as service, reading(items, events) as refusals:
        integrity = Integrity(service.store, settings.namespace)
        was_lost = lost_parts(integrity.read())
        if items:
            finish = integrity.rebuilding("items")
            tally = Counter[bool]()
            loaded = load_items(
                service, items, refusals, show_progress, lambda u: tally.update([u.is_outdated])
            )
            typer.echo(f"loaded {loaded:,} items")
            if loaded:
                finish()
            if outdated := tally[True]:
                rows = counted(outdated, "row")
                typer.echo(f"{rows} had older values than those stored, and the newer ones stay", err=True)
        if events:
            finish = integrity.rebuilding("events")
            read = show_progress(read_events(events, refusals), "events")
            loaded = apply_all(read, service.apply_events, refusals)
            typer.echo(f"loaded {loaded:,} events")
            if loaded:
                finish()
        if loss := loss_in_words(integrity.read()):
            typer.echo(f"workers still hold, since {loss}", err=True)
        elif was_lost:
            typer.echo("the state is rebuilt, and workers serve again")
