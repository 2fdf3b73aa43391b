"""What applies to one request: the layers of a file, merged."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from feedrank.rules.model.base import Model
from feedrank.rules.model.blocks import METHOD_KEYS, Diversity, Exploration, Freshness, Novelty, Scores
from feedrank.rules.model.layers import Layer
from feedrank.rules.model.rule_types.rule import Rule, Switch
from feedrank.selection.methods import spec_of


class Policy(BaseModel):
    """A block that is None is off, and `rules` holds only those switched on, in order of priority.

    Positions and minimums may exceed `size`: a surface inherits them, and a request may bring its own size.
    """

    model_config = ConfigDict(frozen=True)

    size: int = 10
    feed: str | None = None
    scores: Scores = Scores()
    diversity: Diversity | None = None
    novelty: Novelty | None = None
    freshness: Freshness | None = None
    exploration: Exploration | None = None
    rules: tuple[Rule, ...] = ()


def merge(layers: Sequence[Layer]) -> Policy:
    """Later layers win. Any layers of a checked file can be merged, so this never raises."""
    rules = tuple(rule.model_copy(update={"enabled": True}) for _, _, rule in rules_in_force(layers))
    return merge_blocks(layers).model_copy(update={"rules": rules})


def merge_blocks(layers: Sequence[Layer]) -> Policy:
    settings: dict[str, Any] = {}
    for layer in layers:
        for key in layer.model_fields_set & (Policy.model_fields.keys() - {"rules"}):
            settings[key] = _overlaid(settings.get(key), getattr(layer, key))
        if settings.get("diversity"):
            settings["diversity"] = _fitted_to_method(settings["diversity"])
    if settings.get("exploration") and not settings["exploration"].positions:
        del settings["exploration"]
    given = {key: value for key, value in settings.items() if value is not None}
    return Policy().model_copy(update=given)


def _overlaid(inherited: object, override: object) -> object:
    if not (isinstance(inherited, Model) and isinstance(override, Model)):
        return override
    changes = {
        key: _overlaid(getattr(inherited, key), getattr(override, key)) for key in override.model_fields_set
    }
    if "strength" in changes:  # it takes the place of an inherited budget
        changes.setdefault("max_loss", None)
    return inherited.model_copy(update=changes)


def _fitted_to_method(diversity: Diversity) -> Diversity:
    given = diversity.model_fields_set.intersection(METHOD_KEYS)
    unfit = [key for key in given if key not in spec_of(diversity.method).keys]
    return diversity.model_copy(update={key: Diversity.model_fields[key].default for key in unfit})


def rules_in_force(layers: Sequence[Layer]) -> list[tuple[int, int, Rule]]:
    """Each rule that ends up switched on, after the index of its layer and its index in that layer."""
    latest: dict[str, tuple[int, int, Rule]] = {}
    enabled: dict[str, bool] = {}
    for depth, layer in enumerate(layers):
        for index, entry in enumerate(layer.rules):
            name = entry.name.casefold()
            enabled[name] = entry.enabled
            if not isinstance(entry, Switch):
                latest[name] = depth, index, entry
    return [found for name, found in latest.items() if enabled[name]]
