"""The options that `evaluate`, `compare`, `tune` and `experiments report` share."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from feedrank.cli.options.outputs import writable


def _drawable(path: Path | None) -> Path | None:
    if path is not None and not (find_spec("plotly") and find_spec("jinja2")):
        raise typer.BadParameter(
            "it needs the report extra: run pip install '.[report]' in feedrank's folder"
        )
    return writable(path)


def input_file(help: str) -> Any:
    return typer.Option(help=help, exists=True, allow_dash=True)


Truth = Annotated[
    Path | None,
    input_file('What each request should have shown, as lines like {"request_id": "r1", "relevant": ["a"]}.'),
]
FirstPages = Annotated[
    bool, typer.Option("--first-pages", help="Measure first pages only. Later pages are still replayed.")
]
Cutoff = Annotated[
    int | None,
    typer.Option(
        "--k",
        help="Measure the top K of every slate.",
        min=1,
        max=500,
        show_default="the size in the first rules",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")]
Html = Annotated[
    Path | None,
    typer.Option(
        help="Also write the report, with charts, to this file.", dir_okay=False, callback=_drawable
    ),
]
