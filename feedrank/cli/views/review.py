"""How a change of rules is told in plain words."""

from collections.abc import Sequence

import typer

from feedrank.cli.views.terminal import printable
from feedrank.ops.wording import counted
lazy from feedrank.cli.views.rules import show_effects
lazy from feedrank.ops.review.guards import Verdict
lazy from feedrank.ops.review.impact import Changes, Impact
lazy from feedrank.rules import Problem

_MOST_LISTED = 10


def show_verdict(verdict: Verdict) -> None:
    if verdict.review.effects.requests:
        show_effects(verdict.review.effects)
    if parts := ", ".join(verdict.dropped):
        typer.secho(f"a file replaces the default rules whole, so this removes: {parts}", fg="yellow")
    _show_impact(verdict.review.impact, verdict.baseline)
    _show_lifted(verdict.lifted, verdict.visible_again)
    show_warnings(verdict.warnings)


def show_warnings(warnings: Sequence[Problem]) -> None:
    for warning in warnings:
        typer.secho(f"warning: {warning}", fg="yellow")


def _show_impact(impact: Impact, baseline: str) -> None:
    total = impact.total
    if not total.requests:
        return
    typer.echo(f"Against {baseline}, on {counted(total.requests, 'request')}: {_in_words(total)}")
    for (key, value), changes in impact.worst_hit(_MOST_LISTED):
        typer.echo(
            printable(f"  {key} {value}, {counted(changes.requests, 'request')}: {_in_words(changes)}")
        )


def _show_lifted(lifted: list[str], items: list[str]) -> None:
    if lifted:
        typer.secho(printable(f"exclusions removed or changed: {', '.join(lifted)}"), fg="yellow")
    if items:
        more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
        typer.secho(printable(f"visible again: {', '.join(items[:_MOST_LISTED])}{more}"), fg="yellow")


def _in_words(changes: Changes) -> str:
    if not changes.changed:
        return "no slate changes"
    changed = counted(changes.changed, "slate")
    return f"{changed} changed, {changes.shortened:,} shortened, {changes.emptied:,} emptied"
