"""How releases and the workers that serve them are shown."""

from itertools import pairwise

import typer

from feedrank.cli.views.terminal import fail, printable
from feedrank.cli.views.wording import moment
from feedrank.ops.releases.publishing import changes, wait_for_workers
from feedrank.ops.wording import counted
from feedrank.state.releases import Release
from feedrank.state.worker_registry import Registration, WorkerRegistry

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def describe(release: Release) -> str:
    text = f"release {release.number}, version {release.version}, by {release.author}, {moment(release.time)}"
    text += f", back to release {release.restores}" if release.restores else ""
    return printable(text + (f": {release.note}" if release.note else ""))


def show_changes(live: Release | None, new: Release) -> None:
    typer.echo(
        f"changes from {describe(live) if live else 'the packaged default, which this replaces whole'}"
    )
    _show_diff(live, new)


def show_history(releases: list[Release], workers: list[Registration], last: int) -> None:
    """`releases` are newest first."""
    _show_workers(workers, releases[0] if releases else None)
    if not releases:
        typer.echo("no rules have been published")
    for release, before in list(pairwise([*releases, None]))[:last]:
        assert release is not None
        typer.secho(f"\n{describe(release)}{' (live)' if release is releases[0] else ''}", bold=True)
        if release.number == 1 or (before and before.number == release.number - 1):
            _show_diff(before, release)


def report_workers(registry: WorkerRegistry, release: Release, seconds: float) -> None:
    """Waits until each has loaded or refused it. Ends the command with status 1 unless all loaded it."""
    workers = wait_for_workers(registry, release, seconds)
    _show_workers(workers, release)
    behind = [worker for worker in workers if worker.file is None and worker.version != release.version]
    if behind and seconds:
        fail(f"release {release.number} is published, but not loaded by {counted(len(behind), 'worker')}")


def _show_diff(old: Release | None, new: Release) -> None:
    for name, digest in new.lists.items():
        if old and old.lists.get(name, digest) != digest:
            typer.secho(printable(f"  the list {name} has other values"), fg="cyan")
    for line in changes(old, new.text):
        typer.secho(f"  {printable(line)}", fg=_COLOURS.get(line[0]))


def _show_workers(workers: list[Registration], live: Release | None) -> None:
    if not workers:
        typer.echo("no worker is running")
    elif live:
        loaded = sum(worker.file is None and worker.version == live.version for worker in workers)
        typer.echo(f"loaded by {loaded} of {counted(len(workers), 'worker')}")
    for worker in workers:
        source = "" if worker.file is None else f", follows {worker.file} and not the published rules"
        problem = "" if worker.problem is None else f", refused {worker.problem}"
        typer.echo(printable(f"  {worker.worker}: version {worker.version}{source}{problem}"))
