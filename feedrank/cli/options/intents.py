"""`--intents`, for every command that serves requests."""

from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.views.terminal import fail
from feedrank.intents.errors import IntentsError
lazy from feedrank.intents.watching import WatchedModel
lazy from feedrank.service.options import default_intents


def _use_model(context: typer.Context, path: Path | None) -> None:
    if path is not None:
        try:
            context.with_resource(default_intents(WatchedModel(path)))
        except IntentsError as error:
            fail(str(error))


# Taking this option is enough: the model is in all the Options that the command makes, on any thread.
# The parameter itself stays None.
IntentsOption = Annotated[
    Path | None,
    typer.Option(
        "--intents",
        help="A model from `feedrank intents train`, for requests that have a query.",
        envvar="FEEDRANK_INTENTS",
        callback=_use_model,
        expose_value=False,
    ),
]
