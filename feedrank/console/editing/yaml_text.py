"""Adds and removes the entries of a list in YAML as text, so that every other character stays as it is."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ruamel.yaml import events

from feedrank.console.errors import Refused
from feedrank.rules import RulesError
from feedrank.rules.loader import parse_document
from feedrank.rules.parse.syntax import parse_events

_PLAIN = re.compile(r"(?!(?i:null)$)(?:\w|-\d)(?:[\w .%/+-]*[\w%])?")
_END_MARK = re.compile(r"^\.\.\.[ \t]*(#.*)?$", re.MULTILINE)


def flow(value: object) -> str:
    """On one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if _PLAIN.fullmatch(text := str(value)):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in quoted)


def block(entry: Mapping[str, Any]) -> list[str]:
    """A line for each key, and for each map in a list."""
    lines = []
    for key, value in entry.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            lines += [f"{key}:", *(f"  - {flow(each)}" for each in value)]
        else:
            lines.append(f"{key}: {flow(value)}")
    return lines


def appended(text: str, key: str, entry: Mapping[str, Any], as_block: bool = False) -> str:
    """With `entry` at the end of the list under a top-level key. Raises RulesError and Refused."""
    text = text if text.endswith("\n") or not text else f"{text}\n"
    before, added = _read(text) or {}, _read(flow(entry))
    with suppress(RulesError):
        new = _inserted(text, key, flow(entry), block(entry) if as_block else [flow(entry)])
        if isinstance(before, dict) and _read(new) == {**before, key: [*(before.get(key) or ()), added]}:
            return new
    raise Refused(f"Nothing can be added to `{key}` as it is written. Add this by hand: {flow(entry)}")


def removed(text: str, key: str, index: int) -> str:
    """Without one entry of a block list, and empty if that was its last. Raises RulesError and Refused."""
    before, depth, entries = _read(text), 0, list[list[Any]]()
    for event in _find(text, key)[2][1:-1]:
        if not depth:
            entries.append([])
        entries[-1].append(event)
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
    if 0 <= index < len(entries) and isinstance(before[key], list):
        start = text.rfind("\n", 0, entries[index][0].start_mark.index) + 1
        new = text[:start] + text[_end_of_lines(f"{text}\n", entries[index]) :]
        rest = [each for at, each in enumerate(before[key]) if at != index]
        with suppress(RulesError):
            if _read(new) == {**before, key: rest or None}:
                return new if rest else ""
    raise Refused(f"That entry cannot be taken out of `{key}` as it is written. Remove it by hand.")


def _end_of_lines(text: str, node: list[Any]) -> int:
    """To the parser a block ends where the next one starts, which is past the comments of that one."""
    last = next(each for each in reversed(node) if each.end_mark.index > each.start_mark.index)
    return text.index("\n", last.end_mark.index - 1) + 1


def _read(text: str) -> Any:
    return parse_document(text, "the draft").root.value


def _inserted(text: str, key: str, one_line: str, lines: list[str]) -> str:
    root, named, value = _find(text, key)
    if value and isinstance(value[0], events.SequenceStartEvent) and value[0].flow_style:
        at = value[-2].end_mark.index
        return f"{text[:at]}{', ' * (len(value) > 2)}{one_line}{text[at:]}"
    if root and root.flow_style and not named:
        at = root.end_mark.index
        return f"{text[:at]}{key}: [{one_line}], {text[at:]}"
    margin = root.start_mark.column if root else 0
    if not named:
        at = mark.start() if (mark := _END_MARK.search(text)) else len(text)
        return f"{text[:at]}{' ' * margin}{key}:\n{_entry(lines, margin + 2)}{text[at:]}"
    if isinstance(value[0], events.SequenceStartEvent):
        at = _end_of_lines(text, value)
        dash = re.compile(r"^( *)-\s", re.MULTILINE).search(text, named.end_mark.index)
        return f"{text[:at]}{_entry(lines, len(dash[1]) if dash else margin + 2)}{text[at:]}"
    if getattr(value[0], "value", ""):  # a typed null
        text = text[: value[0].start_mark.index].rstrip(" ") + text[value[0].end_mark.index :]
    at = text.index("\n", named.end_mark.index) + 1
    return f"{text[:at]}{_entry(lines, margin + 2)}{text[at:]}"


def _entry(lines: list[str], margin: int) -> str:
    return "".join(f"{' ' * margin}{'  ' if at else '- '}{line}\n" for at, line in enumerate(lines))


def _find(text: str, key: str) -> tuple[Any, Any, list[Any]]:
    """The parser's events: (the start of the file's map, the key, all of its value)."""
    root, depth, nodes = None, 0, list[list[Any]]()
    for event in parse_events(text, "the draft"):
        depth -= isinstance(event, events.CollectionEndEvent)
        if depth == 0 and isinstance(event, events.MappingStartEvent):
            root = event
        elif depth == 1 and isinstance(event, events.NodeEvent):
            nodes.append([event])
        elif depth:
            nodes[-1].append(event)
        depth += isinstance(event, events.CollectionStartEvent)
    for (named, *_), value in zip(nodes[::2], nodes[1::2], strict=False):
        if getattr(named, "value", None) == key:
            return root, named, value
    return root, None, []
