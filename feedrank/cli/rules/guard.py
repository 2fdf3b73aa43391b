"""What `rules check` and every kind of publishing do before rules may go live."""

import sys
import time
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from feedrank.cli.options.inputs import Refusals
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.review import show_first_publish, show_impact, show_lifted, show_warnings
from feedrank.cli.views.terminal import fail, printable
from feedrank.cli.views.wording import counted
lazy from feedrank.cli.views.rules import show_effects
lazy from feedrank.ops.releases.publishing import Publisher
lazy from feedrank.ops.review.differences import only_takes_items_down
lazy from feedrank.ops.review.review import Data, Review
lazy from feedrank.rules import Rules, RulesError, load_rules

SampleRequests = Annotated[
    Path | None,
    typer.Option(
        help="Requests to try the rules on.",
        exists=True,
        dir_okay=False,
        allow_dash=True,
        show_default="the workers' sample",
    ),
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit 1 for any warning, or if a slate is emptied.")]


class Verdict(NamedTuple):
    faults: list[str]  # what `--strict` fails on
    questions: list[str]  # what needs a yes


def review(
    rules: Rules, publisher: Publisher | None, data: Data, refusals: Refusals, probes: bool
) -> Verdict:
    """Prints what the rules would change: in the live ones, or with no publisher in the default ones."""
    live, questions = publisher.live if publisher else None, []
    try:
        old = publisher.rules_of(live) if publisher else load_rules(None)
    except RulesError:  # rules that this feedrank cannot read must still be replaceable
        old, live = load_rules(None), None
        questions.append("the live rules cannot be read, so it may lift their exclusions")
    found = Review(rules, old, data, refusals, show_progress, probes)
    impact, warnings, lifted = found.impact, found.warnings(), old.exclusions_lost_in(rules, time.time())
    if probes and found.effects.requests:
        show_effects(found.effects)
    if publisher and not publisher.live:
        show_first_publish(old, rules)
    show_impact(impact, f"release {live.number}" if live else "the packaged default")
    show_lifted(old, rules, lifted, impact)
    show_warnings(warnings)
    emptied, shortened = (counted(count, "slate") for count in (impact.total.emptied, impact.total.shortened))
    faults = [counted(len(warnings), "warning")] if warnings else []
    if impact.total.emptied:
        faults.append(f"{emptied} emptied")
    if lifted:
        questions.append(f"it lifts all or part of the exclusion {', '.join(lifted)}")
    if impact.empties_many and not only_takes_items_down(old, rules):
        questions.append(f"it empties {emptied}")
    if impact.shortens_many and not only_takes_items_down(old, rules):
        questions.append(f"it shortens {shortened}")
    if fresh := found.new_warnings() if live and warnings else warnings:
        questions.append(f"it has {counted(len(fresh), 'new warning')}")
    return Verdict(faults, questions)


def ask(questions: list[str]) -> None:
    """Ends the command with status 1 unless someone at a terminal says yes."""
    reasons = printable("; ".join(questions))
    if not sys.stdin.isatty():
        fail(f"not published: {reasons}. If that is meant, add --yes")
    if not typer.confirm(f"Careful: {reasons}. Publish all the same?", err=True):
        fail("not published")
