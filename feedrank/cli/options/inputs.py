"""What the commands that read files share: their options, and the report of refused input."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.views.terminal import fail, printable
lazy from feedrank.cli.views.compile_notice import announcing_compilation
lazy from feedrank.formats.files import STANDARD_INPUT, Line, UnreadableFile
lazy from feedrank.formats.mapping import load_mapping, mapping_of_files
lazy from feedrank.formats.mapping_file import IGNORED
lazy from feedrank.messages import BadInput
lazy from feedrank.messages.errors import UnknownEventType
lazy from feedrank.ops.errors import Ambiguous, NotFound
lazy from feedrank.rules import RulesError
lazy from feedrank.rules.problems import shortened
lazy from feedrank.state.store import StoreUnavailable

_FORMS = "CSV, JSON Lines, Parquet or a folder of them; - is standard input"
_MOST_REPORTED, _MOST_TYPES_NAMED = 50, 20

Requests = Annotated[Path, typer.Argument(help=f"Requests, as {_FORMS}.", exists=True, allow_dash=True)]
Items = Annotated[Path | None, typer.Option(help=f"Items, as {_FORMS}.", exists=True, allow_dash=True)]
Events = Annotated[Path | None, typer.Option(help=f"Events, as {_FORMS}.", exists=True, allow_dash=True)]
RulesFile = Annotated[
    Path | None,
    typer.Option(help="The rules file.", envvar="FEEDRANK_RULES", show_default="the packaged rules"),
]


def _use_mapping(context: typer.Context, path: Path | None) -> Path | None:
    if path is not None:
        try:
            context.with_resource(mapping_of_files.set(load_mapping(path)))
        except RulesError as error:
            fail(str(error))
    return path


# Taking this option is enough: it holds for every file that the command reads.
MappingOption = Annotated[
    Path | None,
    typer.Option(
        "--mapping", help="Your own field names, in YAML.", envvar="FEEDRANK_MAPPING", callback=_use_mapping
    ),
]


class Refusals:
    """Call it with each line that is refused."""

    def __init__(self) -> None:
        self.count, self.unknown_types = 0, Counter[str]()

    def __call__(self, line: Line, refusal: BadInput) -> None:
        if isinstance(refusal, UnknownEventType):
            is_named = refusal.name in self.unknown_types or len(self.unknown_types) < _MOST_TYPES_NAMED
            self.unknown_types[shortened(refusal.name) if is_named else "others"] += 1
            return
        self.count += 1
        if self.count <= _MOST_REPORTED:
            typer.echo(printable(f"{line.place}: {refusal}"), err=True)


@contextmanager
def reading(*paths: Path | None) -> Iterator[Refusals]:
    """Ends the command with status 1 if any input was refused, and with one line if it could not go on."""
    if paths.count(STANDARD_INPUT) > 1:
        fail("only one of the files can be standard input", status=2)
    refusals = Refusals()
    try:
        with announcing_compilation() if sys.stderr.isatty() else nullcontext():
            yield refusals
    except (RulesError, UnreadableFile, StoreUnavailable, NotFound) as error:
        fail(str(error), status=2 if isinstance(error, Ambiguous) else 1)
    del refusals.unknown_types[IGNORED]
    if unknown := refusals.unknown_types.most_common():
        listed, example = (
            ", ".join(f"{name} ({count:,})" for name, count in unknown),
            f"{unknown[0][0]}: impression",
        )
        typer.echo(printable(f"skipped events of unknown types: {listed}"), err=True)
        typer.echo(
            printable(f"a --mapping can name them, like events: {{types: {{{example}}}}}, or ignore"),
            err=True,
        )
    if refusals.count:
        unlisted = f" (the first {_MOST_REPORTED} are listed)" if refusals.count > _MOST_REPORTED else ""
        fail(f"{refusals.count:,} refused{unlisted}; the rest went through")
