"""Users' scorers, which their packages register as entry points. docs/python.md has the contract."""

from collections.abc import Callable
from functools import cache
from typing import Any
lazy from importlib.metadata import entry_points

from feedrank.rules.model.scalars import read_text
from feedrank.rules.problems import Mistake, quoted, suggestion

GROUP = "feedrank.scorers"


@cache
def scorer_named(name: str) -> Callable[[Any, Any], Any]:
    """Raises Mistake."""
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        fix = suggestion(name, sorted(installed.names)) if installed else "install the package that has it"
        raise Mistake(f"no scorer named {quoted(name)} is installed", fix)
    try:
        scorer: Callable[[Any, Any], Any] = installed[name].load()
    except Exception as error:
        raise Mistake(f"{quoted(name)} cannot be loaded ({error!r})", "repair its package") from error
    return scorer


def fields_of(name: str | None) -> tuple[str, ...]:
    """The item fields that a scorer says it reads."""
    fields = () if name is None else getattr(scorer_named(name), "fields", ())
    return (fields,) if isinstance(fields, str) else tuple(fields)


def read_scorer(value: object) -> str:
    scorer_named(name := read_text(value).strip())
    return name
