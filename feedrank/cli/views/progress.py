"""Progress on stderr, for every command."""

from collections.abc import Iterable, Iterator, Sized

import typer
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


def show_progress[Step](steps: Iterable[Step], what: str, logs: bool = False) -> Iterator[Step]:
    """A count on a terminal, with a bar if the steps have a length. Elsewhere, `logs` gives each quarter."""
    console, total = Console(stderr=True), len(steps) if isinstance(steps, Sized) else None
    text = TextColumn("{task.completed:,} {task.description}")
    columns = BarColumn() if total else SpinnerColumn(), text, TimeElapsedColumn()
    is_shown = console.is_terminal
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not is_shown
    ) as bar:
        task = bar.add_task(what, total=total)
        for done, step in enumerate(steps, 1):
            yield step
            if is_shown:
                bar.advance(task)
            elif logs and total and 4 * done // total > 4 * (done - 1) // total:
                typer.echo(f"{what}: {done / total:.0%}", err=True)
