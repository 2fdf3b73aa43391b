"""What the lab's commands do around their work: read the traffic, and present the report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import typer

from feedrank.cli.options.inputs import Refusals
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.tables import print_table
from feedrank.cli.views.terminal import fail, printable
from feedrank.lab.experiments import views as experiment_views
from feedrank.lab.experiments.findings import ExperimentsReport
from feedrank.lab.replay.traffic import CannotMeasure, Files, Traffic
from feedrank.lab.report import views, wording
from feedrank.lab.report.findings import Report
lazy from feedrank.lab.report.page import render, render_page

_SLATES_PRINTED = 3


@contextmanager
def traffic_in(files: Files, first_pages: bool, cutoff: int | None, refusals: Refusals) -> Iterator[Traffic]:
    try:
        with Traffic(files, refusals, first_pages, show_progress, cutoff) as traffic:
            yield traffic
    except CannotMeasure as error:
        fail(str(error))


def present(report: Report, command: str, as_json: bool, html: Path | None) -> None:
    if html:  # first, since a closed pipe ends the command
        write(html, render(report, f"feedrank {command}"))
    if as_json:
        _print_json(report)
    else:
        _print(report, with_changes=command == "compare")


def present_experiments(report: ExperimentsReport, as_json: bool, html: Path | None) -> None:
    headline, tables = experiment_views.headline(report), experiment_views.tables(report)
    if html:
        write(
            html,
            render_page("feedrank experiments report", headline, experiment_views.charts(report), tables),
        )
    if as_json:
        _print_json(report)
        return
    _print_paragraphs(headline)
    for table in tables:
        print_table(table)


def _print_json(report: object) -> None:
    typer.echo(msgspec.json.format(msgspec.json.encode(report)).decode())


def _print_paragraphs(paragraphs: list[list[str]]) -> None:
    typer.echo("\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs))


def write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        fail(f"{path}: cannot be written ({error.strerror})")


def _print(report: Report, with_changes: bool) -> None:
    _print_paragraphs(wording.headline(report))
    for table in views.tables(report, is_wide=False):
        print_table(table)
    if with_changes:
        slates = (views.slates_table(report, each) for each in report.changes.most_changed[:_SLATES_PRINTED])
        for table in (*views.movers_tables(report), *slates):
            print_table(table)
