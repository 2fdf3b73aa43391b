"""`feedrank load`."""

from collections.abc import Sequence
from pathlib import Path

import typer

from feedrank.cli.connections import Namespace, RedisUrl, connected_service, store_settings
from feedrank.cli.inputs import Events, Items, Refusals, reading, with_progress
from feedrank.cli.terminal import fail
from feedrank.cli.wording import counted
lazy from feedrank.messages import BadInput, ItemUpdate
lazy from feedrank.service import Service
lazy from feedrank.service.loading import apply_all, read_events, read_items


def load(
    items: Items = None, events: Events = None, redis_url: RedisUrl = None, namespace: Namespace = None
) -> None:
    """Load items and events into Redis. An older value never replaces a newer one."""
    if not items and not events:
        fail("nothing to load: give --items, --events or both", status=2)
    with (
        connected_service(store_settings(redis_url, namespace)) as service,
        reading(items, events) as refusals,
    ):
        if items:
            _load_items(service, items, refusals)
        if events:
            applied = apply_all(read_events(events, refusals), service.apply_events, refusals)
            typer.echo(f"loaded {sum(with_progress(applied, 'events', counts=True)):,} events")


def _load_items(service: Service, path: Path, refusals: Refusals) -> None:
    outdated = 0

    def apply(updates: Sequence[ItemUpdate]) -> list[BadInput | None]:
        nonlocal outdated
        refused = service.apply_items(updates)
        outdated += sum(update.is_outdated for update in updates)
        return refused

    applied = apply_all(read_items(path, refusals), apply, refusals)
    typer.echo(f"loaded {sum(with_progress(applied, 'items', counts=True)):,} items")
    if outdated:
        typer.echo(
            f"{counted(outdated, 'row')} had older values than those stored, and the newer ones stay",
            err=True,
        )
