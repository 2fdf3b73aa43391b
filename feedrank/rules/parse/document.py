"""A rules file as plain data, with the place of every value. Scalars are the text as typed, or None."""

from dataclasses import dataclass, field
from typing import Any

from feedrank.rules.problems import Finding, KeyPath, Problem

MAX_BYTES = 1 << 20
MAX_DEPTH = 20

type Place = tuple[int, int]


@dataclass(slots=True)
class Node:
    """`weight` is about the bytes that the value takes once its aliases are written out."""

    value: Any
    place: Place | None = None
    weight: int = 0
    children: dict[str | int, Node] | None = None
    key_places: dict[str, Place | None] | None = None
    text_column: int | None = None  # where a value's text starts, if it stands on its line just as it is read


@dataclass
class ParsedFile:
    """`problems` did not stop the reading, as a repeated key does not. `blanks` have nothing typed at all."""

    source: str
    root: Node
    problems: list[Problem] = field(default_factory=list)
    blanks: list[KeyPath] = field(default_factory=list)

    def locate(self, finding: Finding, place: Place | None = None) -> Problem:
        place = place or self._place(finding.path, finding.on_key)
        line, column = place or (None, None)
        if finding.offset is not None and (start := self._text_column(finding.path)):
            column = start + finding.offset
        rule = self._rule_name(finding.path)
        source = self.source
        if place is None and rule is None and len(finding.path) > 1:
            source += f" ({'.'.join(map(str, finding.path[:-1]))})"
        related = None if finding.related is None else self._place(finding.related, on_key=False)
        cause = finding.cause if related is None else f"{finding.cause} (see line {related[0]})"
        return Problem(source, line, column, rule, cause, finding.fix)

    def typed(self, path: KeyPath) -> Any:
        """None if the path leads nowhere."""
        value = self.root.value
        try:
            for step in path:
                value = value[step]
        except LookupError, TypeError:
            return None
        return value

    def _text_column(self, path: KeyPath) -> int | None:
        node = self.root
        for step in path:
            node = (node.children or {}).get(step, Node(None))
        return node.text_column

    def _place(self, path: KeyPath, on_key: bool) -> Place | None:
        """A path that leads nowhere, as for a missing key, gives the place of the enclosing block."""
        node, key_place = self.root, None
        for step in path:
            if node.children is None or step not in node.children:
                return node.place
            key_place = (node.key_places or {}).get(str(step))
            node = node.children[step]
        # An empty value has no place of its own, and a block's would be a line below its key.
        return key_place if key_place and (on_key or not isinstance(node.value, str)) else node.place

    def _rule_name(self, path: KeyPath) -> str | None:
        value = self.root.value
        for previous, step in zip((None, *path), path, strict=False):
            try:
                value = value[step]
            except LookupError, TypeError:
                return None
            if previous == "rules" and isinstance(step, int):
                name = value.get("name") if isinstance(value, dict) else None
                return name if isinstance(name, str) else f"#{step + 1}"
        return None
