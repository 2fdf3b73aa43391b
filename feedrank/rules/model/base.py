"""The base of every block in a rules file, and how pydantic's errors become findings."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails

from feedrank.rules.problems import Finding, KeyPath, Mistake, closest, quoted, shortened, suggestion

# Words that other tools use, too far from ours for a spelling match to find.
_SYNONYMS = {
    "limit": "max",
    "maximum": "max",
    "minimum": "min",
    "start": "from",
    "starts": "from",
    "end": "until",
    "ends": "until",
    "to": "until",
    "id": "item",
    "item_id": "item",
    "by": "per",
    "group_by": "per",
    "if": "when",
    "filter": "where",
    "match": "where",
    "boost": "factor",
    "weight": "factor",
    "slot": "position",
    "algorithm": "method",
    "strategy": "method",
    "ids": "items",
    "threshold": "similarity",
    "distance": "gap",
    "weekdays": "days",
    "time": "hours",
}


class _UnknownKey(NamedTuple):
    fix: str


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def keys(cls) -> dict[str, str]:
        """Each key as typed, with the attribute that holds it."""
        return {field.alias or name: name for name, field in cls.model_fields.items()}

    @classmethod
    def from_word(cls, word: str) -> dict[str, str] | None:
        """The block that a single word stands for, where there is such a shorthand."""
        return None

    @model_validator(mode="before")
    @classmethod
    def _advise_on_keys(cls, data: Any) -> Any:
        # Pydantic's error for an unknown key carries its value but not its model, so the advice rides there.
        block = (cls.from_word(data) or data) if isinstance(data, str) else data
        known = list(cls.keys())
        if not isinstance(block, dict):
            raise Mistake(
                f"expected a block of keys, not {quoted(data)}",
                f"write key: value pairs, from {', '.join(known)}",
            )
        return {
            key: value if key in known else _UnknownKey(key_advice(key, value, known))
            for key, value in block.items()
        }


def key_advice(key: str, value: object, known: list[str]) -> str:
    if value is None and key.isdigit():
        return "a comma starts a new key, so write decimals with a point (0.3) and lists in brackets ([3, 7])"
    if glued := re.fullmatch(r"(.+?)[:=](.*)", key, re.DOTALL):
        return f"write a colon and a space after the key, like {shortened(f'{glued[1]}: {glued[2]}')}"
    if key == "lambda" and "strength" in known:
        return "write strength, which is 1 minus lambda"
    synonym = _SYNONYMS.get(key.casefold())
    return f"did you mean {synonym}?" if synonym in known else suggestion(key, known)


def refusal(mistakes: Iterable[tuple[KeyPath, Mistake]]) -> ValidationError:
    """Lets one validator report several mistakes, each at its own path below the value."""
    details = [
        InitErrorDetails(type="value_error", loc=path, input=None, ctx={"error": mistake})
        for path, mistake in mistakes
    ]
    return ValidationError.from_exception_data("rules", details)


def findings_of(error: ValidationError) -> Iterator[Finding]:
    errors = error.errors(include_url=False)
    unknown: dict[KeyPath, list[str]] = {}
    for each in errors:
        if each["type"] == "extra_forbidden":
            unknown.setdefault(each["loc"][:-1], []).append(str(each["loc"][-1]))
    for each in errors:
        # A misspelt key is one mistake, not also a missing key.
        if each["type"] != "missing" or not closest(str(each["loc"][-1]), unknown.get(each["loc"][:-1], ())):
            yield _finding(each)


def _finding(error: ErrorDetails) -> Finding:
    path, value = error["loc"], error["input"]
    key = shortened(next((step for step in reversed(path) if isinstance(step, str)), ""))
    label = f"{key}: " if key else ""
    mistake = error.get("ctx", {}).get("error")
    if isinstance(mistake, Mistake):
        return Finding(path, label + mistake.cause, mistake.fix, offset=mistake.offset)
    if isinstance(value, _UnknownKey):
        return Finding(path, f"unknown key {key}", value.fix, on_key=True)
    if error["type"] == "missing":
        return Finding(path, f"{key} is missing", f"add {key}: with its value")
    if error["type"] == "tuple_type":
        return Finding(path, f"{label}expected a list, not {quoted(value)}", 'start each entry with "- "')
    if error["type"] == "dict_type":
        return Finding(
            path, f"{label}expected names, not {quoted(value)}", "write each as name: {...}, no dash"
        )
    return Finding(path, f"{label}{quoted(value)} is not allowed", error["msg"])
