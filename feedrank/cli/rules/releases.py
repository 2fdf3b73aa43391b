"""`feedrank rules publish`, `rollback` and `history`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
lazy import getpass
lazy import socket

import typer

from feedrank.cli.options.connections import Namespace, RedisUrl, connected_store, store_settings
from feedrank.cli.rules.test import run_test_files
from feedrank.cli.views.terminal import fail, printable
lazy from feedrank.cli.views.releases import describe, report_workers, show_changes, show_history
lazy from feedrank.ops.releases.publishing import NotPublished, Publisher
lazy from feedrank.ops.rule_tests.files import tests_beside
lazy from feedrank.rules import RulesError, parse_rules
lazy from feedrank.rules.loader import read_text
lazy from feedrank.state.keys import Keys
lazy from feedrank.state.releases import Release, Releases
lazy from feedrank.state.worker_registry import WorkerRegistry

Author = Annotated[
    str | None, typer.Option(help="Who you are.", envvar="FEEDRANK_AUTHOR", show_default="login@host")
]
Note = Annotated[str, typer.Option("--message", "-m", help="Why, for the history.")]
Replaces = Annotated[
    int | None, typer.Option(help="Go on only if this is the live release (0 for none).", min=0, metavar="N")
]
# Longer than a dead worker stays on the registry, so that only a live one can be reported as late.
Wait = Annotated[float, typer.Option(help="Seconds to wait for the workers to load it.", min=0)]
_WAIT_SECONDS = 20


def publish(
    file: Annotated[Path, typer.Argument(help="The rules file.")],
    author: Author = None,
    note: Note = "",
    replaces: Replaces = None,
    skip_tests: Annotated[bool, typer.Option("--skip-tests", help="Leave FILE's tests unrun.")] = False,
    wait: Wait = _WAIT_SECONDS,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """Check and test a file, then make it live on every worker that runs without --rules."""
    author = author or _login()
    with _fleet(redis_url, namespace, replaces) as (_, publisher, registry):
        text, live = read_text(file), publisher.live
        rules = parse_rules(text, str(file))
        if not skip_tests and tests_beside(file).exists():
            run_test_files([tests_beside(file)], rules)
        if live and live.text == text:
            typer.echo(f"already live: {describe(live)}")
        else:
            show_changes(live, text)
            if live and live.author != author and replaces is None:
                _confirm_replacing(live)
            live = publisher.publish(text, author, note)
            typer.echo(f"published {describe(live)}")
        report_workers(registry, live, wait)


def rollback(
    number: Annotated[
        int | None, typer.Argument(help="The release to go back to.", show_default="the one before", min=1)
    ] = None,
    author: Author = None,
    note: Note = "",
    replaces: Replaces = None,
    wait: Wait = _WAIT_SECONDS,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """Publish earlier rules again. Each rollback goes one further back."""
    with _fleet(redis_url, namespace, replaces) as (_, publisher, registry):
        target = publisher.previous() if number is None else publisher.release(number)
        show_changes(publisher.live, target.text)
        live = publisher.publish(target.text, author or _login(), note, target.restores or target.number)
        typer.echo(f"published {describe(live)}")
        report_workers(registry, live, wait)


def history(
    show: Annotated[
        str | None, typer.Option(help="Print only the file of this release.", metavar="N|live")
    ] = None,
    last: Annotated[int, typer.Option(help="How many releases to list.", min=1)] = 10,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """List what the workers serve, and who published what and when."""
    with _fleet(redis_url, namespace, writes=False) as (releases, publisher, registry):
        if show is None:
            show_history(releases.history(releases.head()), registry.present(), last)
            return
        if show == "live":
            text = publisher.live_text
        elif show.isdecimal():
            text = publisher.release(int(show)).text
        else:
            fail("--show: expected a release's number, or live", status=2)
        typer.echo("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text, nl=False)


@contextmanager
def _fleet(
    redis_url: str | None, namespace: str | None, replaces: int | None = None, writes: bool = True
) -> Iterator[tuple[Releases, Publisher, WorkerRegistry]]:
    settings = store_settings(redis_url, namespace)
    with connected_store(settings, writes=writes) as store:
        releases = Releases(store, keys := Keys(settings.namespace))
        publisher = Publisher(releases)
        if replaces not in (None, live.number if (live := publisher.live) else 0):
            fail(f"nothing was changed: the live one is {describe(live) if live else 'the packaged default'}")
        try:
            yield releases, publisher, WorkerRegistry(store, keys)
        except (RulesError, NotPublished) as error:
            fail(str(error))


def _confirm_replacing(live: Release) -> None:
    """The file may be a copy from before that person's change, and would silently undo it."""
    whose = printable(f"release {live.number} is by {live.author}")
    if not sys.stdin.isatty():
        fail(
            f"not published: {whose}. If the changes above keep their work, add --replaces {live.number}.\n"
            f"To start from their file: feedrank rules history --show {live.number}"
        )
    if not typer.confirm(f"The live {whose}. Replace it, with the changes above?", err=True):
        fail("not published")


def _login() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except KeyError, OSError:  # a container's user may have no name
        fail("say who you are, with --author or FEEDRANK_AUTHOR", status=2)
