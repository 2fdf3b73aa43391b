"""A short name for what a file means, whatever its comments, spelling and order of keys.

Dashboards and published releases know rules by this name. So a key that is added to the language must leave
the name of a file that does not use it as it was.
"""

import hashlib
import json
import unicodedata
from collections.abc import Iterator

from pydantic import BaseModel

from feedrank.rules.model.layers import Experiment, Layer, RulesFile
from feedrank.rules.model.policy import merge
from feedrank.rules.model.rule_types.pace import Over
from feedrank.rules.model.rule_types.quota import Share
from feedrank.rules.model.schedule import Days, Hours
from feedrank.rules.model.terms import ID_FIELDS, Condition, Operation, Term
from feedrank.rules.readings import readings_of

_ADDED_KEYS = ("scorer", "feed", "formula", "vector", "days", "hours", "count", "items", "every", "max_loss")


def digest_of(file: RulesFile) -> str:
    meaning = {
        "base": _canonical(merge([file])),
        "surfaces": {name.casefold(): _override(layer) for name, layer in file.surfaces.items()},
        "experiments": list(map(_experiment, file.experiments)),
    }
    if dormant := _dormant(file):
        meaning["dormant"] = dormant
    if file.timezone and any(map(_may_read_zoneless_times, _conditions(file))):
        meaning["timezone"] = str(file.timezone)
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:6]


def _experiment(experiment: Experiment) -> list[object]:
    variants = [[each.name, each.share, _override(each.changes)] for each in experiment.variants]
    return [experiment.name, experiment.share, _override(experiment.changes), *sorted(variants)]


def _override(layer: Layer) -> object:
    """In an override, a key set to its default differs from one left out, which is inherited."""
    blocks = {key: _canonical(getattr(layer, key), given_only=True) for key in layer.model_fields_set}
    return {**blocks, "rules": _canonical(layer.rules)}


def _dormant(file: RulesFile) -> list[object]:
    """What is off in the base, and yet counts once a surface or an experiment switches it on."""
    overrides = [layer for path, layer in file.layers() if path]
    woken = {entry.name.casefold() for layer in overrides for entry in layer.rules if entry.enabled}
    found: list[object] = [
        [place, _canonical(rule)]
        for place, rule in enumerate(file.rules)
        if not rule.enabled and rule.name.casefold() in woken
    ]
    if file.exploration and not file.exploration.positions and any(layer.exploration for layer in overrides):
        found.append(_canonical(file.exploration))
    return found


def _conditions(file: RulesFile) -> Iterator[Condition]:
    return (reading.condition for _, layer in file.layers() for reading in readings_of(layer))


def _may_read_zoneless_times(condition: Condition) -> bool:
    """Apart from `published_at` against a fixed bound, for which files have been named without their zone."""
    if condition.op == "number":
        return True
    if condition.context is not None:
        return condition.operator.compares
    return condition.compares_times and condition.field != "published_at"


def _canonical(value: object, given_only: bool = False) -> object:
    if isinstance(value, BaseModel):
        known = value.model_fields_set if given_only else type(value).model_fields
        keys = [key for key in known if given_only or key not in _ADDED_KEYS or getattr(value, key)]
        return {key: _canonical(getattr(value, key), given_only) for key in keys}
    if isinstance(value, Condition | Operation):
        return _spelled(value)
    if isinstance(value, Days | Hours | Share | Over):
        return list(map(str, vars(value).values()))
    if not isinstance(value, tuple):
        return value
    if all(isinstance(each, Condition | Operation) for each in value):
        return sorted(map(_spelled, value))
    return [_canonical(each) for each in value]


def _spelled(condition: Term) -> str:
    if isinstance(condition, Operation):
        operands = [hashlib.sha256(_spelled(each).encode()).hexdigest() for each in condition.operands]
        return json.dumps(
            [
                condition.op,
                condition.constant,
                sorted(operands) if condition.op in ("and", "or") else operands,
            ]
        )
    values = set(condition.values)
    if condition.field not in ID_FIELDS:
        values = {unicodedata.normalize("NFC", value.casefold()) for value in values}
    spelled = [condition.field, condition.op, sorted(values), condition.bound, condition.context]
    if condition.bound_excess:
        spelled.append(condition.bound_excess)
    if condition.compares_times and condition.field != "published_at":
        spelled.append("time")
    spelled += [mark for mark in ("is_from_now", "is_strict", "is_of_request") if getattr(condition, mark)]
    return json.dumps(spelled)
