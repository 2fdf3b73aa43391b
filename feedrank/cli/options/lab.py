"""The options that `evaluate`, `compare` and `tune` share."""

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
    return typer.Option(help=help, exists=True, dir_okay=False, allow_dash=True)


Truth = Annotated[
    Path | None,
    input_file('What each request should have shown, as lines like {"request_id": "r1", "relevant": ["a"]}.'),
]
FirstPages = Annotated[
    bool, typer.Option("--first-pages", help="Measure first pages only. Later pages are still replayed.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")]
Html = Annotated[
    Path | None,
    typer.Option(
        help="Also write the report, with charts, to this file.", dir_okay=False, callback=_drawable
    ),
]
