"""`feedrank rules`: commands for the person who edits the rules."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated
lazy import json

import typer

from feedrank.cli.options.connections import Namespace, connected_store, store_settings
from feedrank.cli.options.inputs import Events, Items, MappingOption, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.rules import releases
from feedrank.cli.rules.guard import SampleRequests, Strict, review
from feedrank.cli.rules.pace import pace
from feedrank.cli.rules.test import run_tests
from feedrank.cli.views.review import show_warnings
from feedrank.cli.views.terminal import fail, printable
from feedrank.ops.wording import counted
lazy from feedrank.cli.views.rules import summary
lazy from feedrank.ops.releases.fleet import unused
lazy from feedrank.ops.releases.publishing import Publisher
lazy from feedrank.ops.review.live_data import LiveData
lazy from feedrank.ops.review.review import Data
lazy from feedrank.ops.review.suspects import in_file_order, suspects
lazy from feedrank.ops.rule_tests.files import is_test_file
lazy from feedrank.rules import Problem, Rules, RulesError, load_rules
lazy from feedrank.rules.schema import json_schema
lazy from feedrank.state.keys import Keys
lazy from feedrank.state.releases import Releases

app = typer.Typer(help="Check, test, publish and roll back rules.", no_args_is_help=True)


@app.command()
def check(
    files: Annotated[list[Path], typer.Argument(help="Rules files, in YAML.")],
    requests: SampleRequests = None,
    items: Items = None,
    events: Events = None,
    mapping: MappingOption = None,
    strict: Strict = False,
    redis_url: Annotated[
        str | None, typer.Option(help="Check against the live catalogue, rules and requests.")
    ] = None,
    namespace: Namespace = None,
    intents: IntentsOption = None,
) -> None:
    """Print every problem, or what the rules do and what looks suspect. With data, what they change."""
    if events and not requests:
        fail("--events needs --requests", status=2)
    if (requests or items) and len(files) > 1:
        fail("with --requests or --items, give one rules file", status=2)
    checked, faults = _checked([file for file in files if not is_test_file(file)] or files), []
    is_live = bool(redis_url or namespace or os.environ.get("FEEDRANK_REDIS_URL"))
    if not (is_live or requests or items):
        warnings = [each for rules in checked for each in in_file_order(suspects(rules, time.time()))]
        show_warnings(warnings)
        faults = [counted(len(warnings), "warning")] * bool(warnings)
    else:
        with ExitStack() as stack:
            publisher = live = None
            if is_live:
                settings = store_settings(redis_url, namespace)
                store = stack.enter_context(connected_store(settings, writes=False))
                keys = Keys(settings.namespace)
                publisher, live = Publisher(Releases(store, keys)), LiveData(store, keys)
                if warning := unused(store, settings.namespace):
                    typer.secho(f"warning: {warning}", fg="yellow")
                    faults.append("an unused namespace")
            refusals = stack.enter_context(reading(requests, items, events))
            for rules in checked:
                faults += review(rules, publisher, Data(requests, items, events, live), refusals, True).faults
    if faults and strict:
        fail(", ".join(faults))


def _checked(files: list[Path]) -> list[Rules]:
    checked = []
    problems: list[Problem] = []
    for file in files:
        try:
            checked.append(rules := load_rules(file))
        except RulesError as error:
            problems += error.problems
        else:
            for line in (f"{file}: ok, version {rules.digest}", *summary(rules)):
                typer.echo(printable(line))
    if problems:
        fail("\n".join([*map(str, problems), counted(len(problems), "problem")]))
    return checked


app.command("test")(run_tests)
app.command()(pace)
for command in (releases.publish, releases.rollback, releases.revert, releases.history):
    app.command()(command)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a rules file, for completion in editors."""
    typer.echo(json.dumps(json_schema(), indent=2))
