"""Limits on a change, such as `ndcg >= -1%`."""

import re
from typing import Literal, NamedTuple

from feedrank.lab.metrics.intervals import FEWEST_USERS, Estimate
from feedrank.lab.metrics.measures import MEASURES
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.lab.report.findings import Contrast, GuardrailResult
from feedrank.rules.problems import suggestion

_FORM = re.compile(r"\s*([\w-]+)\s*(>=|<=)\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*(%?)\s*")
_ROUNDING = 1e-9


class Guardrail(NamedTuple):
    text: str
    measure: str
    sign: int  # 1 for a least value, and -1 for a most
    limit: float
    is_relative: bool


def read_measure(name: str) -> str:
    """Raises ValueError."""
    if (meant := name.casefold().replace("-", "_")) not in MEASURES:
        raise ValueError(f"{name!r} is not a measure: {suggestion(meant, list(MEASURES))}")
    return meant


def read_guardrail(text: str) -> Guardrail:
    """Raises ValueError."""
    if not (match := _FORM.fullmatch(text)):
        raise ValueError(f"{text!r} is not a limit on a change: write it in quotes, like 'ndcg >= -1%'")
    name, operator, number, percent = match.groups()
    measure = read_measure(name)
    is_relative = bool(percent) and not MEASURES[measure].is_share
    limit = float(number) / (100 if percent else 1)
    return Guardrail(text.strip(), measure, 1 if operator == ">=" else -1, limit, is_relative)


def likely_range(contrast: Contrast, measure: str, change: Estimate) -> tuple[float, float] | None:
    """The interval. Where there is none because enough users all agree, the value itself."""
    if change.low is not None and change.high is not None:
        return change.low, change.high
    is_settled = not contrast.changed_slates or contrast.users_measured.get(measure, 0) >= FEWEST_USERS
    return (change.value, change.value) if is_settled else None


def check(guardrail: Guardrail, contrast: Contrast, variant: str | None) -> GuardrailResult:
    """Raises CannotMeasure."""
    text, measure, sign, limit, is_relative = guardrail
    if measure not in contrast.differences:
        raise CannotMeasure(f"--require {text!r} needs {MEASURES[measure].needs}")
    change = (contrast.relative if is_relative else contrast.differences).get(measure)
    if change is None:
        raise CannotMeasure(f"--require {text!r}: it is 0 before the change, so give the limit without %")

    def is_kept(value: float) -> bool:
        return sign * (value - limit) >= -_ROUNDING

    status: Literal["met", "broken", "unproven"] = "broken"
    if is_kept(change.value):
        ends = likely_range(contrast, measure, change)
        status = "met" if ends and all(map(is_kept, ends)) else "unproven"
    return GuardrailResult(text, measure, variant, is_relative, change, status)
