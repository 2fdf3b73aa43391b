"""The report as one HTML file that needs no network. This module needs the `report` extra."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from feedrank.lab.report import views
from feedrank.lab.report.charts import charts
from feedrank.lab.report.findings import Report


def render(report: Report, title: str) -> str:
    loader = PackageLoader("feedrank.lab.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    off_policy = [views.off_policy_table(report.off_policy)] if report.off_policy else []
    return environment.get_template("page.html").render(
        title=title,
        report=report,
        headline=views.headline(report),
        charts=charts(report),
        tables=[views.measures_table(report, with_intervals=True), views.rules_table(report), *off_policy],
        movers=views.movers_tables(report),
        plotly=get_plotlyjs(),
    )
