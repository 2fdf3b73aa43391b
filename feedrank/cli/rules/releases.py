"""`feedrank rules publish`, `rollback`, `revert` and `history`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated
lazy import getpass
lazy import socket

import typer

from feedrank.cli.options.connections import Namespace, RedisUrl, connected_store, store_settings
from feedrank.cli.options.inputs import Events, Items, MappingOption, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.rules.guard import SampleRequests, Strict, ask
from feedrank.cli.rules.test import report_tests
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.review import show_verdict
from feedrank.cli.views.terminal import fail, printable
lazy from feedrank.cli.views.releases import describe, report_workers, show_changes, show_history
lazy from feedrank.ops.releases.fleet import Fleet
lazy from feedrank.ops.releases.publishing import Draft, NotPublished, Publisher
lazy from feedrank.ops.review.live_data import LiveData
lazy from feedrank.ops.review.review import Data
lazy from feedrank.ops.rule_tests.files import run_test_text, tests_beside
lazy from feedrank.rules import RulesError, parse_rules
lazy from feedrank.rules.lists import write_lists
lazy from feedrank.rules.loader import read_text
lazy from feedrank.state.redis import RedisStore
lazy from feedrank.state.releases import Release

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


Yes = Annotated[bool, typer.Option("--yes", help="Go on where it would ask.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and publish nothing.")]
SkipTests = Annotated[bool, typer.Option("--skip-tests", help="Leave the rules' tests unrun.")]


@dataclass
class _Choices:
    """The options that every way to publish has."""

    author: str | None
    note: str
    replaces: int | None
    yes: bool
    dry_run: bool
    strict: bool
    requests: Path | None
    items: Path | None
    events: Path | None
    wait: float
    redis_url: str | None
    namespace: str | None
    skip_tests: bool = True

    @classmethod
    def given_in(cls, context: typer.Context) -> _Choices:
        given = {name: value for name, value in context.params.items() if name in cls.__annotations__}
        for name in ("requests", "items", "events"):
            given[name] = given[name] and Path(given[name])
        return cls(**given)


def publish(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The rules file.")],
    author: Author = None,
    note: Note = "",
    replaces: Replaces = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    strict: Strict = False,
    skip_tests: SkipTests = False,
    requests: SampleRequests = None,
    items: Items = None,
    events: Events = None,
    wait: Wait = _WAIT_SECONDS,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
    mapping: MappingOption = None,
    intents: IntentsOption = None,
) -> None:
    """Check, test and try a file, then make it live on every worker that runs without --rules."""

    def draft_of(publisher: Publisher) -> Draft:
        text, beside = read_text(file), tests_beside(file)
        stored = publisher.live.tests if publisher.live else None
        tests = read_text(beside) if beside.exists() else stored
        return Draft(text, parse_rules(text, str(file)), tests, f"{socket.gethostname()}:{file.resolve()}")

    _release(context, draft_of, str(tests_beside(file)) if tests_beside(file).exists() else None)


def rollback(
    context: typer.Context,
    number: Annotated[
        int | None, typer.Argument(help="The release to go back to.", show_default="the one before", min=1)
    ] = None,
    author: Author = None,
    note: Note = "",
    replaces: Replaces = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    strict: Strict = False,
    requests: SampleRequests = None,
    items: Items = None,
    events: Events = None,
    wait: Wait = _WAIT_SECONDS,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
    mapping: MappingOption = None,
    intents: IntentsOption = None,
) -> None:
    """Publish earlier rules again, whole. Each rollback goes one further back."""
    _release(
        context, lambda live: live.restoring(live.previous() if number is None else live.release(number))
    )


def revert(
    context: typer.Context,
    number: Annotated[int, typer.Argument(help="The release whose change to undo.", min=1)],
    author: Author = None,
    note: Note = "",
    replaces: Replaces = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    strict: Strict = False,
    skip_tests: SkipTests = False,
    requests: SampleRequests = None,
    items: Items = None,
    events: Events = None,
    wait: Wait = _WAIT_SECONDS,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
    mapping: MappingOption = None,
    intents: IntentsOption = None,
) -> None:
    """Undo one release's change, and keep those that came after it."""
    context.params["note"] = note or f"Revert release {number}"
    _release(context, lambda publisher: publisher.reverting(publisher.release(number)))


def history(
    show: Annotated[
        str | None, typer.Option(help="Print only the file of this release.", metavar="N|live")
    ] = None,
    lists_to: Annotated[
        Path | None, typer.Option(help="With --show, save its list files in this folder.", file_okay=False)
    ] = None,
    last: Annotated[int, typer.Option(help="How many releases to list.", min=1)] = 10,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """List what the workers serve, and who published what and when."""
    with _fleet(redis_url, namespace) as fleet:
        publisher = fleet.publisher
        if show is None:
            show_history(publisher.history(), fleet.registry.present(), last)
            return
        if not (show == "live" or show.isdecimal()):
            fail("--show: expected a release's number, or live", status=2)
        release = publisher.live if show == "live" else publisher.release(int(show))
        if lists_to:
            write_lists(publisher.rules_of(release).list_files, lists_to)
        text = release.text if release else publisher.live_text
        typer.echo("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text, nl=False)


@contextmanager
def _fleet(redis_url: str | None, namespace: str | None) -> Iterator[Fleet]:
    settings = store_settings(redis_url, namespace)
    with connected_store(settings, writes=False) as store:
        try:
            yield Fleet(store, settings.namespace)
        except (RulesError, NotPublished, OSError) as error:
            fail(str(error))


def _release(
    context: typer.Context, draft_of: Callable[[Publisher], Draft], tests_name: str | None = None
) -> None:
    chosen = _Choices.given_in(context)
    author = chosen.author or _login()
    with _fleet(chosen.redis_url, chosen.namespace) as fleet:
        publisher, live = fleet.publisher, fleet.publisher.live
        if chosen.replaces not in (None, live.number if live else 0):
            fail(f"nothing was changed: the live one is {describe(live) if live else 'the packaged default'}")
        draft = draft_of(publisher)
        if draft.tests and not chosen.skip_tests:
            report_tests(
                [partial(run_test_text, draft.tests, tests_name or "the live release's tests", draft.rules)]
            )
        if live and fleet.already_serves(draft):
            typer.echo(f"already live: {describe(live)}")
        elif not _is_cleared(draft, author, fleet, chosen):
            typer.echo("nothing was published, since this is a dry run")
            return
        else:
            live = fleet.publish(draft, author, chosen.note)
            typer.echo(f"published {describe(live)}")
        report_workers(fleet.registry, live, 0 if chosen.dry_run else chosen.wait)


def _is_cleared(draft: Draft, author: str, fleet: Fleet, chosen: _Choices) -> bool:
    """False for a dry run. Ends the command with status 1 if the release must not go live."""
    live, store = fleet.publisher.live, fleet.store
    show_changes(live, fleet.publisher.next_release(draft, author)[0])
    assert isinstance(store, RedisStore)
    data = Data(chosen.requests, chosen.items, chosen.events, LiveData(store, fleet.keys))
    with reading(chosen.requests, chosen.items, chosen.events) as refusals:
        verdict, stale = fleet.clear(
            draft, author, data, refusals, show_progress, chosen.replaces is not None
        )
        show_verdict(verdict)
        refusals.count = 0  # they are listed, and a bad line in a sample is no reason to hold a takedown up
    if live and stale:
        _refuse_stale_copy(live, stale.likeness)
    faults, questions = verdict.faults, verdict.questions
    if faults and chosen.strict:
        fail(f"not published: {', '.join(faults)}")
    if questions and chosen.dry_run:
        typer.echo(printable(f"it would need a yes: {'; '.join(questions)}"))
    elif questions and not chosen.yes:
        ask(questions)
    return not chosen.dry_run


def _refuse_stale_copy(live: Release, likeness: str) -> None:
    fail(
        f"not published: the live release {live.number} is by {live.author}, and the file {likeness}.\n"
        f"Start from the live one: feedrank rules history --show {live.number}\n"
        f"Or, if the changes above are all meant, add --replaces {live.number}"
    )


def _login() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except KeyError, OSError:  # a container's user may have no name
        fail("say who you are, with --author or FEEDRANK_AUTHOR", status=2)
