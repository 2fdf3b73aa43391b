"""How a change of rules is told in plain words."""

from collections.abc import Sequence

import typer

from feedrank.cli.views.terminal import printable
from feedrank.cli.views.wording import counted
lazy from feedrank.ops.review.differences import dropped_parts, released_ids
lazy from feedrank.ops.review.impact import Changes, Impact
lazy from feedrank.rules import Problem, Rules

_MOST_LISTED = 10


def show_warnings(warnings: Sequence[Problem]) -> None:
    for warning in warnings:
        typer.secho(f"warning: {warning}", fg="yellow")


def show_impact(impact: Impact, baseline: str) -> None:
    total = impact.total
    if not total.requests:
        return
    typer.echo(f"Against {baseline}, on {counted(total.requests, 'request')}: {_in_words(total)}")
    groups = sorted((each for each in impact.groups() if each[1].changed), key=lambda each: _harm(each[1]))
    surfaces = [each for each in groups if each[0][0] == "surface"]
    contexts = [each for each in groups if each not in surfaces and each[1] != total]
    for (key, value), changes in surfaces + contexts[:_MOST_LISTED]:
        typer.echo(
            printable(f"  {key} {value}, {counted(changes.requests, 'request')}: {_in_words(changes)}")
        )


def show_lifted(old: Rules, new: Rules, lifted: list[str], impact: Impact) -> None:
    if lifted:
        typer.secho(printable(f"exclusions removed or changed: {', '.join(lifted)}"), fg="yellow")
        seen = [item for item, _ in impact.visible_again.most_common()]
        if items := list(dict.fromkeys((*seen, *released_ids(old, new, lifted)))):
            more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
            typer.secho(printable(f"visible again: {', '.join(items[:_MOST_LISTED])}{more}"), fg="yellow")


def show_first_publish(default: Rules, new: Rules) -> None:
    if parts := dropped_parts(default, new):
        typer.secho(
            f"a file replaces the default rules whole, so this removes: {', '.join(parts)}", fg="yellow"
        )


def _in_words(changes: Changes) -> str:
    if not changes.changed:
        return "no slate changes"
    changed = counted(changes.changed, "slate")
    return f"{changed} changed, {changes.shortened:,} shortened, {changes.emptied:,} emptied"


def _harm(changes: Changes) -> list[float]:
    """Sorts the worst-hit group first."""
    return [-count / changes.requests for count in (changes.emptied, changes.shortened, changes.changed)]
