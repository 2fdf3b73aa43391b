"""`feedrank demo`."""

from pathlib import Path
from typing import Annotated, Any
lazy import gzip
lazy import json

import typer
lazy from rich.console import Console

from feedrank import sample
from feedrank.cli.views.terminal import fail
lazy from feedrank.cli.views.compile_notice import announcing_compilation
lazy from feedrank.cli.views.demo import DemoView
lazy from feedrank.rules import RulesError, load_rules
lazy from feedrank.worker import WorkerError
lazy from feedrank.worker.embedded import pipeline

REQUEST_ID = "r273-0"
PAGES = (1, 2)


def demo(
    rules: Annotated[
        Path | None, typer.Option(help="Try a rules file of your own.", show_default="the sample's rules")
    ] = None,
) -> None:
    """Run the whole pipeline on a small sample, with no Kafka or Redis to install."""
    items = _read(sample.ITEMS)
    [visit] = [request for request in _read(sample.REQUESTS) if request["request_id"] == REQUEST_ID]
    user, start = visit["user_id"], visit["time"]
    events = [event for event in _read(sample.EVENTS) if event["user_id"] == user and event["time"] < start]
    view = DemoView(Console(), items)
    try:
        chosen = load_rules(rules or sample.RULES)
        typer.echo("Starting a worker on an embedded Kafka broker and an in-memory store.", err=True)
        with announcing_compilation(), pipeline(chosen, items, events) as caller:
            view.introduce(visit, events)
            for page in PAGES:
                slate = caller.ask(visit | {"request_id": f"page-{page}", "page": page, "explain": True})
                view.show_page(page, slate)
    except (RulesError, WorkerError) as error:
        fail(str(error))
    view.sign_off(rules or sample.RULES)


def _read(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]
