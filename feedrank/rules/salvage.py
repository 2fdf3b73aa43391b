"""What is left of a file without its unreadable parts, so that one run can report its contradictions too."""

from collections.abc import Iterable
from copy import copy
from typing import Any

from feedrank.rules.layers import Layer
from feedrank.rules.problems import Finding, KeyPath, closest
from feedrank.rules.scalars import MAX_SIZE


class Salvage:
    """Unreadable parts give way to stand-ins that contradict nothing and keep every path in place."""

    def __init__(self, data: dict[str, Any], unreadable: Iterable[KeyPath]) -> None:
        self.data = dict(data)
        self._copied: set[KeyPath] = set()
        self._rules: set[KeyPath] = set()
        self._keys: set[str | int] = set()
        for path in dict.fromkeys(map(_part, unreadable)):
            self._replace(path)

    def trusts(self, finding: Finding) -> bool:
        """False where a stand-in may be the cause."""
        part = _part(finding.path)
        if part in self._rules:
            return False
        return part[-1] not in self._keys and not (finding.path[-1] == "name" and "rules" in self._keys)

    def _replace(self, path: KeyPath) -> None:
        holder: Any = self.data
        for depth, step in enumerate(path[:-1], 1):
            if path[:depth] not in self._copied:  # aliases share one value between several paths
                self._copied.add(path[:depth])
                holder[step] = copy(holder[step])
            holder = holder[step]
        self._stand_in(holder, path)

    def _stand_in(self, holder: Any, path: KeyPath) -> None:
        key = path[-1]
        if isinstance(key, int) and path[-2] == "rules":
            self._rules.add(path)
            name = holder[key].get("name") if isinstance(holder[key], dict) else None
            holder[key] = {
                "name": name if isinstance(name, str) and name.strip() else str(path),
                "enabled": "no",
            }
        elif isinstance(key, int):
            holder[key] = {"name": str(path), "share": "0"}
        elif _is_experiment_key(path) and key in ("name", "share"):
            holder[key] = str(path) if key == "name" else "0"
        elif path[0] == "surfaces" and len(path) == 2:
            holder[key] = None
        else:
            holder.pop(key, None)
            meant = closest(key, Layer.keys()) or key
            self._keys.add(meant)
            if _is_experiment_key(path):  # it may have been meant as share or variants
                self._keys.add("share")
            if meant == "size" and not _is_experiment_key(path):
                holder["size"] = str(MAX_SIZE)


def _layer_depth(path: KeyPath) -> int:
    if path[0] == "experiments":
        return 5 if path[2:3] == ("variants",) and len(path) > 3 else 3
    return 2 if path[0] == "surfaces" else 0


def _is_experiment_key(path: KeyPath) -> bool:
    return path[0] == "experiments" and len(path) == _layer_depth(path)


def _part(path: KeyPath) -> KeyPath:
    """The rule, block or key that the path leads into."""
    layer_depth = _layer_depth(path)
    in_rules = path[layer_depth : layer_depth + 1] == ("rules",)
    return path[: layer_depth + (2 if in_rules else 1)]
