"""`feedrank load`."""

import typer

from feedrank.cli.connections import Namespace, RedisUrl, connected_service, store_settings
from feedrank.cli.inputs import Events, Items, reading, with_progress
from feedrank.cli.terminal import fail
lazy from feedrank.service.loading import load_events, load_items


def load(
    items: Items = None, events: Events = None, redis_url: RedisUrl = None, namespace: Namespace = None
) -> None:
    """Load items and events into Redis. Loading a file again changes nothing."""
    if not items and not events:
        fail("nothing to load: give --items, --events or both", status=2)
    with (
        connected_service(store_settings(redis_url, namespace)) as service,
        reading(items, events) as refusals,
    ):
        for path, loader, what in ((items, load_items, "items"), (events, load_events, "events")):
            if path:
                count = sum(with_progress(loader(service, path, refusals), what, counts=True))
                typer.echo(f"loaded {count:,} {what}")
