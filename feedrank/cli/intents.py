"""`feedrank intents`: learn from a click log which topics a query is after."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
lazy import msgspec

from feedrank.cli.options.inputs import Items, MappingOption, Refusals, reading
from feedrank.cli.options.lab import AsJson
from feedrank.cli.options.outputs import refuse_overwriting, writable
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail, printable
from feedrank.intents.errors import IntentsError
from feedrank.ops.wording import counted
lazy from feedrank.cli.views.tables import print_table
lazy from feedrank.formats.writing import UnwritableFile
lazy from feedrank.intents import evaluation, training
lazy from feedrank.intents.clicks import Clicks, TopicNames, read_clicks, read_topics
lazy from feedrank.intents.storage import load_with_items, save_model
lazy from feedrank.lab.report.tables import Table

app = typer.Typer(help="Learn from clicks which topics a query is after.", no_args_is_help=True)

ClicksFile = Annotated[
    Path, typer.Argument(help='Lines like {"query": "apple", "item_id": "a"}.', exists=True, allow_dash=True)
]


@app.command()
def train(
    clicks: ClicksFile,
    items: Annotated[Path, typer.Option(help="Items, with their topics.", exists=True, allow_dash=True)],
    out: Annotated[Path, typer.Option(help="The model to write.", dir_okay=False, callback=writable)],
    mapping: MappingOption = None,
) -> None:
    """Train a model for --intents (an extra). Running workers switch to it once it is written."""
    if not find_spec("sklearn"):
        fail("training needs the intents extra: run pip install '.[intents]' in feedrank's folder")
    refuse_overwriting((clicks, items, mapping), (out,))
    with _running(clicks, items) as refusals:
        topics = read_topics(items, refusals, show_progress, TopicNames())
        read = _noted(read_clicks(clicks, topics.__contains__, refusals, show_progress))
        model, item_topics = training.train(read, topics, partial(show_progress, logs=True))
        save_model(model, item_topics, out)
        learnt = f"{counted(read.counts.total(), 'click')}, {counted(len(model.topics), 'topic')}"
        typer.echo(printable(f"{out}: {learnt}"), err=True)
        typer.echo("serve it with --intents, and the method proportional, calibrated or xquad", err=True)


@app.command()
def evaluate(
    model: Annotated[
        Path, typer.Argument(help="From `feedrank intents train`.", exists=True, dir_okay=False)
    ],
    clicks: ClicksFile,
    items: Items = None,
    mapping: MappingOption = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model on clicks that it was not trained on. Give --items for items that are newer than it."""
    with _running(clicks, items) as refusals:
        loaded, stored = load_with_items(model)
        newer = read_topics(items, refusals, show_progress, TopicNames(loaded.topics)) if items else {}
        known = evaluation.KnownItems(loaded, stored, newer)
        read = _noted(read_clicks(clicks, known.has_topics, refusals, show_progress))
        scores = evaluation.evaluate(loaded, read, known, show_progress)
        if as_json:
            typer.echo(msgspec.json.format(msgspec.json.encode(scores | {"left_out": read.left_out.total()})))
        else:
            print_table(_table(scores))


@contextmanager
def _running(*inputs: Path | None) -> Iterator[Refusals]:
    with reading(*inputs) as refusals:
        try:
            yield refusals
        except (IntentsError, UnwritableFile) as error:
            fail(str(error))


def _noted(clicks: Clicks) -> Clicks:
    if clicks.left_out:
        typer.echo(f"lines left out: {clicks.left_out_in_words()}", err=True)
    return clicks


def _table(scores: dict[str, evaluation.Scores]) -> Table:
    rows = [
        [
            group,
            *(f"{count:,}" for count in (each.queries, each.clicks)),
            *(f"{loss:.3f}" for loss in (each.log_loss, each.prior_log_loss)),
            *(f"{share:.1%}" for share in (each.top_topic_expected, each.top_topic_clicked)),
        ]
        for group, each in scores.items()
    ]
    columns = ["queries", "distinct", "clicks", "log loss", "the prior's", "top topic, expected", "clicked"]
    note = "Lower log loss is better. The last two columns agree if the model is calibrated."
    return Table("Topics of clicks, foretold from their queries", columns, rows, note)
