"""Results as rows of plain text, for a terminal or a page to lay out."""

from collections.abc import Sequence
from typing import NamedTuple

from feedrank.lab.metrics.intervals import Estimate

NOT_DEFINED = "-"


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1  # the first columns hold words, and the rest numbers


def figure(estimate: Estimate | float | None, style: str = ".4f") -> str:
    """`style` is a format specification."""
    if estimate is None:
        return NOT_DEFINED
    return format(estimate.value if isinstance(estimate, Estimate) else estimate, _without_minus_zero(style))


def with_interval(estimate: Estimate | None, style: str = ".4f") -> str:
    if estimate is None or estimate.low is None:
        return figure(estimate, style)
    return f"{figure(estimate, style)} [{figure(estimate.low, style)}, {figure(estimate.high, style)}]"


def _without_minus_zero(style: str) -> str:
    return style.replace(".", "z.")
