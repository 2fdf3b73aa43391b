"""`feedrank rules`: commands for the person who edits the rules."""

from collections import Counter
from pathlib import Path
from typing import Annotated
lazy import json

import typer

from feedrank.cli import rules_releases
from feedrank.cli.inputs import Events, Items, reading
from feedrank.cli.rules_test import is_test_file, run_tests
from feedrank.cli.terminal import fail, printable
from feedrank.cli.wording import counted
lazy from feedrank.cli.rules_survey import Survey
lazy from feedrank.rules import Policy, Problem, Rules, RulesError
lazy from feedrank.rules.document import Document
lazy from feedrank.rules.experiments import shares_of
lazy from feedrank.rules.loader import parse_document, read_text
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
            survey = Survey(rules, refusals)
            if items:
                survey.load(items)
            if requests:
                survey.replay(requests, events)
                survey.show_effects()
            _warn(survey.warnings(document), strict)


def _checked(files: list[Path]) -> list[tuple[Rules, Document]]:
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
            for line in (f"{file}: ok, version {rules.digest}", *_summary(rules)):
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
for command in (rules_releases.publish, rules_releases.rollback, rules_releases.history):
    app.command()(command)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a rules file, for completion in editors."""
    typer.echo(json.dumps(json_schema(), indent=2))


def _summary(rules: Rules) -> list[str]:
    lines = [f"  base: {_describe(rules.resolve())}"]
    lines += [f"  surface {name}: {_describe(rules.resolve(name))}" for name in rules.surfaces]
    shares, asked = shares_of(rules.experiments), {each.name: each.share for each in rules.experiments}
    for label, _, _ in rules.variants:
        share = f"{shares[label] * 100:g}%"
        if shares[label] < (asked.get(label) or 0) - 1e-9:
            share = f"only {share}, since the other experiments have the rest"
        lines.append(f"  experiment {label} ({share}): {_describe(rules.resolve(None, (label,)))}")
    return lines


def _describe(policy: Policy) -> str:
    parts = [f"size {policy.size}"]
    if policy.diversity:
        parts.append(f"{policy.diversity.method} {policy.diversity.strength:g}")
    parts += [block for block in ("novelty", "freshness", "exploration") if getattr(policy, block)]
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(r.type for r in policy.rules).items())
    return f"{', '.join(parts)}; rules: {kinds or 'none'}"
