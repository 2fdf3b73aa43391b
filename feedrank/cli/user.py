"""`feedrank user`: see or erase what Redis holds about one person."""

import time
from typing import Annotated
lazy import json

import typer

from feedrank.cli.options.connections import Namespace, RedisUrl, connected_users, store_settings
from feedrank.cli.views.terminal import fail, printable
lazy from feedrank.messages.owner import owner_of
lazy from feedrank.ops.users.report import report_on
lazy from feedrank.state.users.erasure import forget as erase

app = typer.Typer(help="Show or erase what is stored about a user.", no_args_is_help=True)

UserId = Annotated[str, typer.Argument(metavar="ID", help="The user_id, as requests and events give it.")]
IsSession = Annotated[
    bool, typer.Option("--session", help="ID is the session_id of a visitor who had no user_id.")
]


@app.command()
def show(
    user_id: UserId,
    session: IsSession = False,
    item: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Name this item wherever only its hash is stored. May be repeated."),
    ] = None,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """Print the user's choices, history and sessions, as JSON."""
    owner, settings = _owner(user_id, session), store_settings(redis_url, namespace)
    with connected_users(settings, writes=False) as users:
        report = report_on(users, owner, time.time(), item or ())
    if report is None:
        fail(_nothing_stored(owner, settings.namespace))
    typer.echo(json.dumps(report, indent=2))


@app.command()
def forget(
    user_id: UserId, session: IsSession = False, redis_url: RedisUrl = None, namespace: Namespace = None
) -> None:
    """Erase the user from Redis, for good. Kafka's topics, recordings and backups are not reached."""
    owner, settings = _owner(user_id, session), store_settings(redis_url, namespace)
    with connected_users(settings) as users:
        now = time.time()
        was_known = erase(users, users.keys.user(owner), now, now, everything=True)
    # A typo in the id or the namespace must not look like an erasure.
    outcome = f"erased {owner}" if was_known else _nothing_stored(owner, settings.namespace)
    typer.echo(printable(f"{outcome}; events from before now will be ignored"))


def _owner(identifier: str, is_session: bool) -> str:
    owner = owner_of(None, identifier) if is_session else owner_of(identifier, None)
    if owner is None or owner != owner.encode(errors="replace").decode():
        fail("ID: expected UTF-8 text that is not empty", status=2)
    return owner


def _nothing_stored(owner: str, namespace: str) -> str:
    return f"nothing is stored for {owner} in the namespace {namespace}"
