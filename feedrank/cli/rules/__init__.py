"""`feedrank rules`: commands for the person who edits the rules."""

from pathlib import Path
from typing import Annotated
lazy import json

import typer

from feedrank.cli.options.inputs import Events, Items, reading
from feedrank.cli.rules import releases
from feedrank.cli.rules.test import run_tests
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail, printable
from feedrank.cli.views.wording import counted
lazy from feedrank.cli.views.rules import show_effects, summary
lazy from feedrank.ops.rule_tests.files import is_test_file
lazy from feedrank.ops.survey import Survey
lazy from feedrank.rules import Problem, Rules, RulesError
lazy from feedrank.rules.loader import parse_document, read_text
lazy from feedrank.rules.parse.document import ParsedFile
lazy from feedrank.rules.schema import json_schema
lazy from feedrank.rules.validation import validate

app = typer.Typer(help="Check, test, publish and roll back rules.", no_args_is_help=True)

SampleRequests = Annotated[
    Path | None,
    typer.Option(help="Requests to try the rules on.", exists=True, dir_okay=False, allow_dash=True),
]


@app.command()
def check(
    files: Annotated[list[Path], typer.Argument(help="Rules files, in YAML.")],
    requests: SampleRequests = None,
    items: Items = None,
    events: Events = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 for a field that the data lacks.")] = False,
) -> None:
    """Print every problem and exit 1, or print what the rules do. With data, also how often each acts."""
    if events and not requests:
        fail("--events needs --requests", status=2)
    if (requests or items) and len(files) > 1:
        fail("with --requests or --items, give one rules file", status=2)
    checked = _checked([file for file in files if not is_test_file(file)] or files)
    if requests or items:
        ((rules, document),) = checked
        with reading(requests, items, events) as refusals:
            survey = Survey(rules, items, events, refusals, show_progress)
            if requests:
                survey.serve(requests)
                show_effects(survey.effects)
            _warn(survey.warnings(document), strict)


def _checked(files: list[Path]) -> list[tuple[Rules, ParsedFile]]:
    checked = []
    problems: list[Problem] = []
    for file in files:
        try:
            document = parse_document(read_text(file), str(file))
            rules = Rules(validate(document))
        except RulesError as error:
            problems += error.problems
        else:
            checked.append((rules, document))
            for line in (f"{file}: ok, version {rules.digest}", *summary(rules)):
                typer.echo(printable(line))
    if problems:
        fail("\n".join([*map(str, problems), counted(len(problems), "problem")]))
    return checked


def _warn(warnings: list[Problem], strict: bool) -> None:
    for warning in warnings:
        typer.secho(f"warning: {warning}", fg="yellow")
    if warnings and strict:
        fail(counted(len(warnings), "warning"))


app.command("test")(run_tests)
for command in (releases.publish, releases.rollback, releases.history):
    app.command()(command)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a rules file, for completion in editors."""
    typer.echo(json.dumps(json_schema(), indent=2))
