"""`feedrank tune`."""

import contextlib
from pathlib import Path
from typing import Annotated, Literal

import typer

from feedrank.cli.options.inputs import Events, Items, MappingOption, Requests, RulesFile, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.options.lab import AsJson, Cutoff, FirstPages, Html, Truth
from feedrank.cli.options.outputs import refuse_overwriting, writable
from feedrank.selection.methods import METHODS
lazy from feedrank.cli.views.lab import present, traffic_in, write
lazy from feedrank.lab.replay.traffic import Files
lazy from feedrank.lab.tuning.editing import RulesText
lazy from feedrank.lab.tuning.search import Goal
lazy from feedrank.lab.tuning.tune import tune_rules


def _share(text: str) -> float:
    """A bare 1 is refused, since it could mean 1% or everything."""
    with contextlib.suppress(ValueError):
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
        if 0 <= share < 1:
            return share
    raise typer.BadParameter(f"{text!r} is not a share under 100%: write it like 1% or 0.01")


def _method(name: str) -> str:
    if name.lower() not in METHODS:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(METHODS)}")
    return name.lower()


MaxLoss = Annotated[
    float, typer.Option(help="The relevance to give up at most.", parser=_share, metavar="SHARE")
]
Against = Annotated[
    Literal["ranker", "rules"], typer.Option(help="Count the loss from the ranker's order, or from --rules.")
]
Target = Annotated[
    Literal[
        "least_distance", "mean_distance", "aspect_coverage", "alpha_ndcg", "intent_distance", "repeat_rate"
    ],
    typer.Option("--goal", help="The measure to improve.", metavar="MEASURE"),
]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        help="Try only this method. Repeatable.",
        parser=_method,
        metavar="NAME",
        show_default="all but facility",
    ),
]
Surface = Annotated[
    str | None, typer.Option(help="Tune this surface of the rules.", metavar="NAME", show_default="the base")
]
Output = Annotated[
    Path, typer.Option(help="Where to write the tuned rules.", dir_okay=False, callback=writable)
]


def tune(
    requests: Requests,
    rules: RulesFile = None,
    items: Items = None,
    events: Events = None,
    truth: Truth = None,
    max_loss: MaxLoss = "1%",  # type: ignore[assignment]  # Typer parses the default too
    against: Against = "ranker",
    measure: Target = "least_distance",
    method: Methods = None,
    surface: Surface = None,
    output: Output = Path("tuned.yaml"),
    mapping: MappingOption = None,
    cutoff: Cutoff = None,
    first_pages: FirstPages = False,
    as_json: AsJson = False,
    html: Html = None,
    intents: IntentsOption = None,
) -> None:
    """Find the most diversity within a relevance budget, check it on held-back users, and write the rules."""
    files = Files(requests, items, events, truth)
    refuse_overwriting([*files, rules], [output, html])
    goal = Goal(measure, max_loss, against == "rules", list(dict.fromkeys(method or ())), surface)
    with reading(*files) as refusals:
        source = RulesText.read(rules)
        with traffic_in(files, first_pages, cutoff, refusals) as traffic:
            tuned, report = tune_rules(traffic, source, goal, str(output))
        write(output, tuned.text)
        present(report, "tune", as_json, html)
