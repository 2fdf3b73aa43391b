"""`feedrank dsi`: a search index that is trained, and that feeds the reranker."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
lazy import msgspec

from feedrank.cli.options import dsi as shared
from feedrank.cli.options.dsi import running
from feedrank.cli.options.lab import AsJson
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail, printable
from feedrank.dsi.errors import DsiError
from feedrank.dsi.settings import (
    DEFAULT_CANDIDATES,
    DEFAULT_ENCODER,
    FEWEST_STEPS,
    USUAL_EPOCHS,
    TrainingSettings,
)
from feedrank.ops.wording import counted
lazy from feedrank.cli.views.tables import print_table
lazy from feedrank.dsi import data, report, training
lazy from feedrank.dsi.data import read_queries
lazy from feedrank.dsi.encoder import device_named, pretrained_encoder
lazy from feedrank.dsi.export import request_for, write_items
lazy from feedrank.dsi.index import Index
lazy from feedrank.dsi.storage import load_index, save_index
lazy from feedrank.messages import BadInput

app = typer.Typer(help="Train and search an index that feeds the reranker (an extra).", no_args_is_help=True)

_log_progress = partial(show_progress, logs=True)  # training can take hours

Candidates = Annotated[int, typer.Option(help="Documents to retrieve for each query.", min=1, max=10_000)]


@app.command()
def train(
    documents: shared.Documents,
    out: shared.Out,
    pairs: shared.Pairs = None,
    items_out: shared.ItemsOut = None,
    encoder: Annotated[str, typer.Option(help="A Hugging Face model's name, or a folder.")] = DEFAULT_ENCODER,
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Train the encoder too.")] = False,
    alpha: Annotated[
        float, typer.Option(help="Relevance's weight; the rest is diversity's.")
    ] = TrainingSettings.alpha,
    top_k: Annotated[
        int, typer.Option(help="How many top documents are pushed apart.")
    ] = TrainingSettings.top_k,
    seed: Annotated[int, typer.Option(help="Fixes all that is random.")] = TrainingSettings.seed,
    epochs: Annotated[
        int | None,
        typer.Option(
            help="Passes over the documents and pairs.",
            show_default=f"{USUAL_EPOCHS}, or enough for {FEWEST_STEPS} steps",
        ),
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Examples in a step.")] = TrainingSettings.batch_size,
    learning_rate: Annotated[
        float, typer.Option(help="Of the linear layer.")
    ] = TrainingSettings.learning_rate,
    random_start: Annotated[bool, typer.Option("--random-start", help="Start from random rows.")] = False,
    device: shared.Device = "cpu",
) -> None:
    """Train an index on documents, and on queries that they answer."""
    try:
        settings = TrainingSettings(
            alpha, top_k, seed, epochs, batch_size, learning_rate, fine_tune, random_start
        )
    except DsiError as error:
        fail(f"--{error}", status=2)
    with running(documents, pairs, Path(encoder), outputs=(out, items_out)) as refusals:
        read = data.read_documents(documents, refusals)
        lessons = data.read_pairs(pairs, read, refusals) if pairs else []
        loaded = pretrained_encoder(encoder, device_named(device))
        _save(training.train(loaded, read, lessons, settings, _log_progress), out, items_out)


@app.command()
def add(
    index: shared.IndexFile,
    documents: shared.Documents,
    out: shared.Out,
    pairs: shared.Pairs = None,
    items_out: shared.ItemsOut = None,
    device: shared.Device = "cpu",
) -> None:
    """Add documents to an index. Pairs may name old documents too. The encoder stays as it is."""
    with running(index, documents, pairs, outputs=(out, items_out)) as refusals:
        loaded = _load(index, device)
        read = data.read_documents(documents, refusals, loaded.documents)
        lessons = data.read_pairs(pairs, loaded.documents + read, refusals) if pairs else []
        _save(training.extend(loaded, read, lessons, _log_progress), out, items_out)


@app.command()
def search(
    index: shared.IndexFile,
    queries: shared.Queries,
    items_out: shared.ItemsOut = None,
    candidates: Candidates = DEFAULT_CANDIDATES,
    device: shared.Device = "cpu",
) -> None:
    """Print a request for each query. Without --items-out, each candidate carries its item's fields."""
    with running(index, queries, outputs=(items_out,)) as refusals:
        loaded = _load(index, device)
        if items_out:
            write_items(loaded, items_out)
        lines = read_queries(queries, refusals)
        for line, query in lines if sys.stdout.isatty() else show_progress(lines, "queries"):
            try:
                typer.echo(
                    request_for(loaded, query, line.number, candidates, inline=not items_out), nl=False
                )
            except BadInput as refusal:
                refusals(line, refusal)


@app.command()
def evaluate(
    index: shared.IndexFile,
    pairs: shared.HeldOutPairs,
    method: Annotated[Literal["none", "mmr", "dpp"], typer.Option(help="Rerank with this first.")] = "none",
    strength: Annotated[float | None, typer.Option(help="Of the method.", show_default="0.3")] = None,
    candidates: Candidates = DEFAULT_CANDIDATES,
    as_json: AsJson = False,
    device: shared.Device = "cpu",
) -> None:
    """Measure the relevance and the variety of each query's top ten, or of fewer --candidates."""
    if strength is not None and (method == "none" or not 0 <= strength <= 1):
        fail("--strength is from 0 to 1, and needs --method mmr or dpp", status=2)
    with running(pairs) as refusals:
        loaded, strength = _load(index, device), 0.3 if strength is None else strength
        held_out = data.read_pairs(pairs, loaded.documents, refusals)
        measured = report.evaluate(loaded, held_out, candidates, method, strength, _log_progress)
        if as_json:
            typer.echo(msgspec.json.format(msgspec.json.encode(measured)))
        else:
            print_table(report.report_table(measured))


def _load(path: Path, device: str) -> Index:
    return load_index(path, device_named(device))


def _save(index: Index, out: Path, items: Path | None) -> None:
    save_index(index, out)
    if items:
        write_items(index, items)
    typer.echo(printable(f"{out}: {counted(len(index.documents), 'document')}"), err=True)
