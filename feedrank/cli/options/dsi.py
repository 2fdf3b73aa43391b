"""What the `feedrank dsi` commands share: options, and the check for the extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
lazy from transformers.utils.logging import disable_progress_bar

from feedrank.cli.options.inputs import Refusals, reading
from feedrank.cli.options.outputs import refuse_overwriting, writable
from feedrank.cli.views.terminal import fail
from feedrank.dsi.errors import DsiError
lazy from feedrank.formats.writing import UnwritableFile

EXTRA = ("torch", "transformers", "tokenizers", "safetensors", "rapidfuzz", "scipy")
_PAIRS = 'Lines like {"query": "...", "document_id": "a"}.'


def _json_lines(path: Path | None) -> Path | None:
    if path is not None and not path.name.lower().endswith((".jsonl", ".jsonl.gz")):
        raise typer.BadParameter("the name must end in .jsonl or .jsonl.gz")
    return writable(path)


def _input(help: str) -> typer.models.ArgumentInfo:
    return typer.models.ArgumentInfo(default=..., help=help, exists=True, dir_okay=False, allow_dash=True)


Documents = Annotated[Path, _input('Lines like {"id": "a", "text": "..."}, with any other item fields.')]
Queries = Annotated[Path, _input('Lines like {"query": "..."}, with any other request fields.')]
HeldOutPairs = Annotated[Path, _input(f"{_PAIRS} Keep them out of training.")]
Pairs = Annotated[Path | None, typer.Option(help=_PAIRS, exists=True, dir_okay=False, allow_dash=True)]
IndexFile = Annotated[Path, typer.Argument(help="From `feedrank dsi train`.", exists=True, dir_okay=False)]
Out = Annotated[Path, typer.Option(help="The safetensors file to write.", dir_okay=False, callback=writable)]
ItemsOut = Annotated[
    Path | None,
    typer.Option(help="Write the items for the reranker to this file.", dir_okay=False, callback=_json_lines),
]
Device = Annotated[str, typer.Option(help="A PyTorch device, such as cpu, cuda or mps.")]


@contextmanager
def running(*inputs: Path | None, outputs: tuple[Path | None, ...] = ()) -> Iterator[Refusals]:
    """Like `reading`, after checking that the extra is installed and that no input would be overwritten."""
    if not all(map(find_spec, EXTRA)):
        fail("feedrank dsi needs the dsi extra: run pip install '.[dsi]' in feedrank's folder")
    refuse_overwriting(inputs, outputs)
    disable_progress_bar()
    with reading(*inputs) as refusals:
        try:
            yield refusals
        except (DsiError, UnwritableFile) as error:
            fail(str(error))
