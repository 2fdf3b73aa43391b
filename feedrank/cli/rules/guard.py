"""What `rules check` and every kind of publishing do before rules may go live."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.inputs import Refusals
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.review import show_verdict
from feedrank.cli.views.terminal import fail, printable
lazy from feedrank.ops.releases.publishing import Publisher
lazy from feedrank.ops.review.guards import Verdict, judge
lazy from feedrank.ops.review.review import Data
lazy from feedrank.rules import Rules

SampleRequests = Annotated[
    Path | None,
    typer.Option(
        help="Requests to try the rules on.",
        exists=True,
        allow_dash=True,
        show_default="the workers' sample",
    ),
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit 1 for any warning, or if a slate is emptied.")]


def review(
    rules: Rules, publisher: Publisher | None, data: Data, refusals: Refusals, probes: bool
) -> Verdict:
    """Prints what the rules would change: in the live ones, or with no publisher in the default ones."""
    verdict = judge(rules, publisher, data, refusals, show_progress, probes)
    show_verdict(verdict)
    return verdict


def ask(questions: list[str]) -> None:
    """Ends the command with status 1 unless someone at a terminal says yes."""
    reasons = printable("; ".join(questions))
    if not sys.stdin.isatty():
        fail(f"not published: {reasons}. If that is meant, add --yes")
    if not typer.confirm(f"Careful: {reasons}. Publish all the same?", err=True):
        fail("not published")
