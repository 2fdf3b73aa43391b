"""YAML text into a ParsedFile.

Built from parser events, as a YAML loader would turn `0123` into a number and expand aliases without bound.
"""

from collections.abc import Iterator
from typing import Any, NoReturn

from ruamel.yaml import events

from feedrank.rules.parse.document import MAX_BYTES, MAX_DEPTH, Node, ParsedFile, Place
from feedrank.rules.parse.syntax import parse_events
from feedrank.rules.parse.typos import scalar_typo
from feedrank.rules.problems import Finding, KeyPath, Problem, RulesError, shortened

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_TEXT_TAG = "tag:yaml.org,2002:str"


def read_yaml(text: str, source: str) -> ParsedFile:
    """Raises RulesError if the text is not one YAML document within the limits."""
    return _Builder(parse_events(text, source), source).document()


def _place(event: Any) -> Place:
    return event.start_mark.line + 1, event.start_mark.column + 1


class _Builder:
    def __init__(self, stream: Iterator[Any], source: str) -> None:
        self._events = stream
        self._source = source
        self._anchors: dict[str, Node] = {}
        self._weight = 0
        self._blanks: list[KeyPath] = []
        self._findings: list[tuple[Finding, Place | None]] = []

    def document(self) -> ParsedFile:
        root = Node(None)
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                node = self._node(event, ())
                if node.value is not None and root.value is not None:
                    self._stop(event, "a second document starts here", "remove the --- or ... line above")
                root = root if node.value is None else node
        document = ParsedFile(self._source, root, blanks=self._blanks)
        document.problems = [document.locate(finding, place) for finding, place in self._findings]
        return document

    def _node(self, event: Any, path: KeyPath) -> Node:
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        if len(path) > MAX_DEPTH:
            self._stop(event, f"nested deeper than the limit of {MAX_DEPTH}", "look for unclosed brackets")
        if event.tag is not None and event.tag != _TEXT_TAG:
            fix = "put the value in quotes, or write {not: value} for its opposite"
            self._note(path, _place(event), "a value cannot start with !", fix)
        before = self._weight
        if isinstance(event, events.ScalarEvent):
            node = self._scalar(event, path)
        elif isinstance(event, events.SequenceStartEvent):
            node = self._sequence(event, path)
        else:
            node = self._mapping(event, path)
        self._weigh(event, 1)
        node.weight = self._weight - before
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            name = shortened(event.anchor)
            self._stop(event, f"*{name} refers to nothing", f"mark a value above with &{name}, or use quotes")
        node = self._anchors[event.anchor]
        self._weigh(event, node.weight)
        return node

    def _scalar(self, event: Any, path: KeyPath) -> Node:
        text, plain = event.value, not event.style and event.tag is None
        if plain and not text:
            self._blanks.append(path)
        elif mistake := scalar_typo(text, path, plain, wrapped=event.end_mark.line > event.start_mark.line):
            self._note(path, _place(event), mistake.cause, mistake.fix)
        self._weight += len(text.encode(errors="replace"))
        node = Node(None if plain and text in _NULLS else text, _place(event))
        if event.end_mark.line == event.start_mark.line:
            node.text_column = _place(event)[1] + bool(event.style)
        return node

    def _sequence(self, start: Any, path: KeyPath) -> Node:
        children: dict[str | int, Node] = {}
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            children[len(children)] = self._node(event, (*path, len(children)))
        return Node([child.value for child in children.values()], _place(start), children=children)

    def _mapping(self, start: Any, path: KeyPath) -> Node:
        children: dict[str | int, Node] = {}
        places: dict[str, Place | None] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            key = self._node(event, (*path, "")).value
            if not isinstance(key, str):
                self._stop(event, "a key must be a word", "look for a missing key, or doubled braces")
            child = self._node(next(self._events), (*path, key))
            if key in children:
                cause = f"{shortened(key)} is given twice, first on line {(places[key] or (0, 0))[0]}"
                self._note((*path, key), _place(event), cause, 'join the two, or start a new rule with "- "')
            else:
                children[key], places[key] = child, _place(event)
        if "<<" in children:
            self._inherit(start, children, places)
        return Node({key: child.value for key, child in children.items()}, _place(start), 0, children, places)

    def _inherit(self, start: Any, children: dict[str | int, Node], places: dict[str, Place | None]) -> None:
        """The merge key: `<<: *other` supplies the keys that the block does not give itself."""
        merged = children.pop("<<")
        for parent in (merged.children or {}).values() if isinstance(merged.value, list) else [merged]:
            if parent.children is None or parent.key_places is None:
                self._stop(start, "<< takes a block of keys", "write <<: *name, where &name marks a block")
            for key in parent.children:
                children.setdefault(key, parent.children[key])
                places.setdefault(str(key), parent.key_places[str(key)])

    def _weigh(self, event: Any, weight: int) -> None:
        self._weight += weight
        if self._weight > MAX_BYTES:
            self._stop(
                event, "over the limit of 1 MB once aliases are expanded", "repeat long lists less often"
            )

    def _note(self, path: KeyPath, place: Place, cause: str, fix: str) -> None:
        self._findings.append((Finding(path, cause, fix), place))

    def _stop(self, event: Any, cause: str, fix: str) -> NoReturn:
        raise RulesError([Problem(self._source, *_place(event), None, cause, fix)])
