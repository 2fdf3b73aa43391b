"""`feedrank compare`."""

from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.inputs import Events, Items, Requests, reading
from feedrank.cli.options.lab import AsJson, FirstPages, Html, Truth
from feedrank.cli.options.outputs import refuse_overwriting
from feedrank.cli.views.terminal import fail
lazy from feedrank.cli.views.lab import present, traffic_in
lazy from feedrank.lab.evaluation import Evaluation, Named
lazy from feedrank.lab.replay.traffic import Files
lazy from feedrank.lab.tuning.editing import RulesText
lazy from feedrank.lab.tuning.frontier import frontier_around


def compare(
    requests: Requests,
    rules: Annotated[list[Path], typer.Option(help="Give it twice: today's rules, then the new ones.")],
    items: Items = None,
    events: Events = None,
    truth: Truth = None,
    first_pages: FirstPages = False,
    as_json: AsJson = False,
    html: Html = None,
) -> None:
    """Show what a change of rules would do to recorded requests, and who would win and lose."""
    if len(rules) != 2:
        fail("give --rules twice: today's rules, then the new ones", status=2)
    files = Files(requests, items, events, truth)
    refuse_overwriting([*files, *rules], [html])
    with reading(*files) as refusals:
        old, new = map(RulesText.read, rules)
        names = [path.name for path in rules] if rules[0].name != rules[1].name else ["before", "after"]
        with traffic_in(files, first_pages, refusals) as traffic:
            report = Evaluation(traffic, [Named(names[0], old.rules), Named(names[1], new.rules)]).report()
            report.frontier = frontier_around(traffic, new, report) if html else None
        present(report, "compare", as_json, html)
