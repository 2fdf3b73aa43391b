"""`feedrank explain`."""

import sys
from typing import Annotated

import typer

from feedrank.cli.options.inputs import Events, Items, MappingOption, Requests, RulesFile, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.options.moments import read_moment
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail
lazy from feedrank.cli.views.explain import ExplainView, to_json
lazy from feedrank.messages import BadInput
lazy from feedrank.ops.explain.explanation import explain_slate
lazy from feedrank.ops.explain.finding import find_request, replay_up_to
lazy from feedrank.ops.replay import Replay
lazy from feedrank.rules import load_rules


def explain(
    requests: Requests,
    request_id: Annotated[
        str | None,
        typer.Option("--request", help="The request_id.", show_default="the only one", metavar="ID"),
    ] = None,
    item: Annotated[str | None, typer.Option(help="Say what became of this item.", metavar="ID")] = None,
    at: Annotated[
        str | None, typer.Option(help="As if the request came then, like '2027-01-05 09:00'.", metavar="TIME")
    ] = None,
    line: Annotated[
        int | None, typer.Option(help="The request's line, where several have one id.", min=1)
    ] = None,
    rules: RulesFile = None,
    items: Items = None,
    events: Events = None,
    mapping: MappingOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the explained slate as JSON.")] = False,
    intents: IntentsOption = None,
) -> None:
    """Show why each item of a slate is where it is, and why the others are absent."""
    with reading(requests, items, events) as refusals:
        loaded = load_rules(rules)
        time = None if at is None else read_moment(at, loaded)
        found = find_request(requests, request_id, line, show_progress)
        replay = Replay(loaded, items, events, refusals, show_progress)
        try:
            explanation = explain_slate(replay.service, replay_up_to(replay, found, time))
            if as_json:
                sys.stdout.buffer.write(to_json(explanation, item) + b"\n")
            else:
                ExplainView(explanation, loaded.timezone).show(item)
        except BadInput as refusal:
            fail(f"{found.line.place}: {refusal}")
