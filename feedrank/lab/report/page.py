"""The report as one HTML file that needs no network. This module needs the `report` extra."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from feedrank.lab.report import views, wording
from feedrank.lab.report.charts import Figure, charts
from feedrank.lab.report.findings import Report
from feedrank.lab.report.tables import Table


def render(report: Report, title: str) -> str:
    return render_page(
        title, wording.headline(report), charts(report), views.tables(report, is_wide=True), report
    )


def render_page(
    title: str,
    headline: list[list[str]],
    figures: dict[str, Figure],
    tables: list[Table],
    report: Report | None = None,
) -> str:
    """A `report` adds who wins and loses, and the most changed slates."""
    loader = PackageLoader("feedrank.lab.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("page.html").render(
        title=title,
        report=report,
        headline=headline,
        charts=figures,
        tables=tables,
        movers=views.movers_tables(report) if report else [],
        plotly=get_plotlyjs(),
    )
