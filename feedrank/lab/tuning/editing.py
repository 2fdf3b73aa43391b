"""Changes settings in a rules file, and keeps its comments and the spelling of its values."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.resolver import VersionedResolver

from feedrank.lab.report.findings import Settings
from feedrank.rules import parse_rules
from feedrank.rules.lists import ListSource
from feedrank.rules.loader import default_text, read_text
from feedrank.rules.model.blocks import METHOD_KEYS
from feedrank.rules.problems import KeyPath
from feedrank.selection.methods import spec_of

METHOD, STRENGTH, WINDOW = "diversity.method", "diversity.strength", "diversity.window"
MAX_LOSS = "diversity.max_loss"


class _AsTyped(VersionedResolver):
    """Reads numbers, dates and switches as text, so that `0123` is written back as `0123`."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        is_plain_value = kind is ScalarNode and not str(tag).endswith((":null", ":merge"))
        return self.DEFAULT_SCALAR_TAG if is_plain_value else tag


class _SpellingNull(RoundTripRepresenter):
    """ruamel.yaml would write nothing for it."""


_SpellingNull.add_representer(
    type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
)


class RulesText:
    """Raises RulesError."""

    def __init__(self, text: str, name: str, lists: ListSource | None = None) -> None:
        self.text, self.name, self.rules = text, name, parse_rules(text, name, lists)

    @classmethod
    def read(cls, path: Path | None) -> RulesText:
        """None gives the packaged default."""
        if path is None:
            return cls(default_text(), "default.yaml")
        return cls(read_text(path), str(path))

    def edited(self, settings: Settings, layer: KeyPath = ()) -> RulesText:
        """Only the layer at that path changes, which by default is the base. Others may inherit from it."""
        if not settings:
            return self
        yaml, written = _yaml(), io.StringIO()
        document = yaml.load(self.text)
        for path, value in (settings | _unfit_keys(settings)).items():
            _set(document, [*layer, *path.split(".")], value)
        yaml.dump(document, written)
        return RulesText(written.getvalue(), self.name, self.rules.list_files.__getitem__)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Resolver, yaml.Representer, yaml.preserve_quotes, yaml.width = _AsTyped, _SpellingNull, True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _unfit_keys(settings: Settings) -> Settings:
    kept = spec_of(str(settings[METHOD])).keys if METHOD in settings else METHOD_KEYS
    unfit = [key for key in METHOD_KEYS if key not in kept] + ["max_loss"] * (
        settings.get(STRENGTH) is not None
    )
    return {f"diversity.{key}": None for key in unfit}


def _set(block: Any, path: list[str | int], value: str | float | None) -> None:
    key, *rest = path
    if rest:
        if isinstance(block, dict) and not isinstance(block.get(key), dict | list):
            if value is None:
                return
            block[key] = CommentedMap()
            block[key].fa.set_flow_style()
        _set(block[key], rest, value)
    elif value is not None:
        block[key] = value if isinstance(value, str) else f"{value:g}"
    elif key in block:
        _remove(block, key)


def _remove(block: Any, key: str | int) -> None:
    """The comments on the lines after a key hang on that key, so they move to the one before it."""
    keys, comment = list(block), (block.ca.items.get(key) or [None] * 3)[2]
    del block[key]
    if comment and block:
        slot = block.ca.items.setdefault(keys[keys.index(key) - 1], [None] * 4)
        if slot[2]:
            slot[2].value += comment.value.removeprefix("\n")
        else:
            slot[2] = comment
