"""`feedrank state`: the data in Redis as a whole."""

from contextlib import closing
from typing import Annotated

import typer

from feedrank.cli.options.connections import Namespace, RedisUrl, connected_store, store_settings
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail
from feedrank.ops.wording import counted
lazy from feedrank.state.format_version import FORMAT_VERSION, OtherFormat, format_key
lazy from feedrank.state.integrity import PARTS, Integrity, loss_in_words, lost_parts
lazy from feedrank.state.migration.migrate import Migration, UnreadableKey
lazy from feedrank.state.store import StoreUnavailable

app = typer.Typer(help="Look after the data in Redis.", no_args_is_help=True)


@app.command()
def migrate(redis_url: RedisUrl = None, namespace: Namespace = None) -> None:
    """Convert what an earlier release stored. Stop its workers first. If it is cut short, run it again."""
    settings = store_settings(redis_url, namespace)
    data = f"the data under {settings.namespace}:"
    try:
        with closing(settings.open_store()) as store:
            migration = Migration(store, settings.namespace, settings.retention)
            if not migration.begin():
                # A typo in the namespace must not look like a finished upgrade.
                is_empty = store.read([format_key(settings.namespace)]) == [None]
                typer.echo(
                    f"nothing is stored in the namespace {settings.namespace}"
                    if is_empty
                    else f"{data} already has format {FORMAT_VERSION}"
                )
                return
            count = sum(1 for _ in show_progress(migration, "keys", logs=True))
    except (OtherFormat, StoreUnavailable, UnreadableKey) as error:
        fail(str(error))
    typer.echo(f"went through {counted(count, 'key')}; {data} now has format {FORMAT_VERSION}")


@app.command("accept-loss")
def accept_loss(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """Let workers serve again without the takedowns, mutes and history that were lost."""
    settings = store_settings(redis_url, namespace)
    with connected_store(settings, writes=False) as store:
        integrity = Integrity(store, settings.namespace)
        is_new = store.read([integrity.key]) == [None]
        conditions = {} if is_new else integrity.read()
        if len(conditions) == len(PARTS) and not lost_parts(conditions):
            typer.echo(f"nothing is lost in the namespace {settings.namespace}")
            return
        typer.echo(
            loss_in_words(conditions) or f"no worker has seen the namespace {settings.namespace} as it is now"
        )
        question = "Serve on, though items that were taken down, muted or dismissed may be shown again?"
        if not (yes or typer.confirm(question)):
            fail("nothing was changed")
        integrity.declare_whole()
    typer.echo("accepted; workers serve again within a second")
