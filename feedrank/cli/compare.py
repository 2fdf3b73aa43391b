"""`feedrank compare`."""

from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.inputs import Events, Items, MappingOption, Requests, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.options.lab import AsJson, Cutoff, FirstPages, Html, Truth
from feedrank.cli.options.outputs import refuse_overwriting
from feedrank.cli.views.terminal import fail
lazy from feedrank.cli.views.lab import present, traffic_in
lazy from feedrank.lab.decision.guardrails import read_guardrail, read_measure
lazy from feedrank.lab.decision.needs import check_comparison
lazy from feedrank.lab.decision.verdict import decide
lazy from feedrank.lab.evaluation import Evaluation, Named
lazy from feedrank.lab.replay.traffic import Files
lazy from feedrank.lab.tuning.editing import RulesText
lazy from feedrank.lab.tuning.frontier import frontier_around

_BROKEN, _UNPROVEN = 1, 3

Requirements = Annotated[
    list[str] | None,
    typer.Option(
        help="Like 'ndcg >= -1%'. Exits 1 if it is broken, and 3 if it is unproven. Repeatable.",
        metavar="LIMIT",
    ),
]
By = Annotated[
    str | None,
    typer.Option(
        help="The measure that decides the verdict.",
        metavar="MEASURE",
        show_default="ndcg, or score_retained without truth",
    ),
]


def compare(
    requests: Requests,
    rules: Annotated[list[Path], typer.Option(help="Give it twice: today's rules, then the new ones.")],
    items: Items = None,
    events: Events = None,
    truth: Truth = None,
    require: Requirements = None,
    by: By = None,
    mapping: MappingOption = None,
    cutoff: Cutoff = None,
    first_pages: FirstPages = False,
    as_json: AsJson = False,
    html: Html = None,
    intents: IntentsOption = None,
) -> None:
    """Say whether new rules are better or worse on recorded requests, and who would win and lose."""
    if len(rules) != 2:
        fail("give --rules twice: today's rules, then the new ones", status=2)
    try:
        guardrails, by = list(map(read_guardrail, require or ())), by and read_measure(by)
    except ValueError as error:
        fail(str(error), status=2)
    files = Files(requests, items, events, truth)
    refuse_overwriting([*files, *rules], [html])
    with reading(*files) as refusals:
        old, new = map(RulesText.read, rules)
        names = [path.name for path in rules] if rules[0].name != rules[1].name else ["before", "after"]
        with traffic_in(files, first_pages, cutoff, refusals) as traffic:
            notes = check_comparison(old.rules, new.rules, traffic.inventory)
            report = Evaluation(traffic, [Named(names[0], old.rules), Named(names[1], new.rules)]).report()
            report.notes += notes
            report.decision = decide(report, old.rules, new.rules, by, guardrails)
            report.frontier = frontier_around(traffic, new, report) if html else None
        present(report, "compare", as_json, html)
    statuses = {each.status for each in report.decision.guardrails}
    if statuses - {"met"}:
        raise typer.Exit(_BROKEN if "broken" in statuses else _UNPROVEN)
