"""Prints the lab's tables."""

import sys

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from feedrank.cli.views.terminal import printable
from feedrank.lab.report.tables import Table

_WIDTH_OF_A_FILE, _WIDEST_HEADING = 160, 22


def print_table(table: Table) -> None:
    """Prints nothing for a table without rows."""
    if not table.rows:
        return
    grid = Grid(box=None, pad_edge=False, header_style="bold")
    for number, column in enumerate(table.columns):
        if number < table.text_columns:
            grid.add_column(_text(column), overflow="fold")
        else:  # a number is never wrapped or cut
            width = max(len(column[:_WIDEST_HEADING]), *(len(row[number]) for row in table.rows))
            grid.add_column(_text(column), justify="right", overflow="fold", width=width, no_wrap=True)
    for row in table.rows:
        grid.add_row(*map(_text, row))
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _WIDTH_OF_A_FILE)
    console.print()
    console.print(_text(table.title), style="bold underline")
    console.print(grid)
    if table.note:
        console.print(_text(table.note), style="dim")


def _text(text: str) -> Text:
    return Text(printable(text))
