"""`feedrank evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.inputs import Events, Items, MappingOption, Requests, RulesFile, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.options.lab import AsJson, Cutoff, FirstPages, Html, Truth, input_file
from feedrank.cli.options.outputs import refuse_overwriting
lazy from feedrank.cli.views.lab import present, traffic_in
lazy from feedrank.lab.evaluation import Evaluation, Named
lazy from feedrank.lab.metrics.off_policy import estimate
lazy from feedrank.lab.replay.traffic import Files
lazy from feedrank.lab.tuning.editing import RulesText
lazy from feedrank.lab.tuning.frontier import frontier_around

Slates = Annotated[
    Path | None,
    input_file("The slates that were served. Adds an estimate of exploration's click rate under --rules."),
]
ClickMinutes = Annotated[
    int, typer.Option(help="With --slates: how long after a request a click still counts for it.", min=1)
]


def evaluate(
    requests: Requests,
    rules: RulesFile = None,
    items: Items = None,
    events: Events = None,
    truth: Truth = None,
    slates: Slates = None,
    click_minutes: ClickMinutes = 30,
    mapping: MappingOption = None,
    cutoff: Cutoff = None,
    first_pages: FirstPages = False,
    as_json: AsJson = False,
    html: Html = None,
    intents: IntentsOption = None,
) -> None:
    """Measure relevance, diversity and each rule's cost on recorded requests, beside the ranker's order."""
    files = Files(requests, items, events, truth, slates)
    refuse_overwriting([*files, rules], [html])
    with reading(*files) as refusals:
        source = RulesText.read(rules)
        with traffic_in(files, first_pages, cutoff, refusals) as traffic:
            off_policy = estimate(traffic, source.rules, 60 * click_minutes) if slates else None
            report = Evaluation(traffic, [Named("reranked", source.rules)]).report()
            report.off_policy = off_policy
            report.frontier = frontier_around(traffic, source, report) if html else None
        present(report, "evaluate", as_json, html)
