"""`feedrank compile`."""

from contextlib import suppress
from typing import Annotated

import typer

from feedrank.cli.views.terminal import printable
lazy from feedrank.jit.cache import cache_folder
lazy from feedrank.jit.cpu import compile_portably
lazy from feedrank.selection.methods import METHODS
lazy from feedrank.service.other_methods import mark_of_all_methods
lazy from feedrank.service.warm_up import compile_kernels


def compile_all(
    portable: Annotated[
        bool, typer.Option("--portable", help="For an image that will run on other CPUs than this one.")
    ] = False,
) -> None:
    """Compile the kernels of every diversity method now, instead of on first use."""
    if portable:
        compile_portably()

    for method in METHODS:
        typer.echo(f"compiling {method}", err=True)
        compile_kernels([method])
    with suppress(OSError):
        mark_of_all_methods().touch()
    typer.echo(printable(f"the kernels are in {cache_folder()}"))
